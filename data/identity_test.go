package data

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/testkit"
)

func TestFiles(t *testing.T) {
	files := dots(t, "images/a.png", "images/b.png", "saved/a.png").with(texts("labels.csv", "a.png,0"))
	root, archive := files.folder(t), files.archive(t)
	for source, want := range map[string][]string{
		root: {root + "/images/a.png", root + "/labels.csv"}, archive: {archive}, datasets.Sample: nil,
	} {
		got, err := Files(source)
		same(t, source, []any{got, err}, []any{want, nil})
	}
	same(t, "unlisted images", fingerprint(t, root), fingerprint(t, files.with(tree{"saved/a.png": nil}).folder(t)))
}

// ofBytes is the fingerprint of files whose bytes say all: run folders hold these, so they must not change.
func ofBytes(unsplit bool, files tree) string {
	text := fmt.Appendln(nil, unsplit)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		content := files[name]
		if unsplit && len(files) == 1 {
			name = ""
		}
		text = fmt.Appendf(text, "%q %d\n%s", name, len(content), content)
	}
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

func TestAFingerprintChangesWithWhatTheFilesMean(t *testing.T) {
	images := dots(t, "images/a.png", "images/b.png")
	photo, _, _ := pillow(t, "rotated-6.jpg")
	x, y := array("x", []uint8{7, 9}, 2, 1, 1), array("y", []int64{0, 1}, 2)
	for name, c := range map[string]struct {
		files tree
		holds bool
	}{
		"arrays":             {saved(t, x, y), true},
		"PNG":                {images.with(texts("labels.csv", "a.png,0\nb.png,1")), true},
		"JPEG, named as PNG": {images.with(texts("labels.csv", "a.png,0\nb.png,1")).with(tree{"images/b.png": photo}), false},
		"a column of splits": {images.with(texts("labels.csv", "a.png,0,train\nb.png,1,test")), false},
		"an array of splits": {saved(t, x, y, array("is_train", []int64{0, 1}, 2)), false},
		"parquet":            {tree{"a.parquet": shard(t, parquetRow{photo, 0})}, false},
	} {
		same(t, name, fingerprint(t, c.files.folder(t)) == ofBytes(true, c.files), c.holds)
	}
}

func TestAFingerprintCoversTheFoldersThatGiveLabelsAndSplits(t *testing.T) {
	table := dots(t, "a.png").with(texts("labels.csv", "a.png,0"))
	root := table.moved("", "train/").with(table.moved("", "test/")).folder(t)
	same(t, "a split's folder", fingerprint(t, root+"/train") == fingerprint(t, root+"/test"), false)

	list := dots(t, "b/1.png", "c/1.png").with(texts("ids.txt", "b/1.png\nc/1.png"))
	same(t, "an unlisted class", fingerprint(t, list.folder(t)+"/ids.txt") == fingerprint(t, list.with(tree{"a/": {}}).folder(t)+"/ids.txt"), false)
}

func TestANameStandsForItsPublishedFiles(t *testing.T) {
	all := layouts(t)
	published := tree{"tiny.tar.gz": all["colour/cifar10-binary"].tarGz(t)}
	publish(t, published)
	same(t, "before the download", fingerprint(t, "tiny"), "tiny")

	cache := published.with(all["grey/idx"]).moved("", "tiny/").folder(t)
	t.Setenv("ADVGAP_CACHE", cache)
	set := open(t, "tiny", Options{})
	files, err := Files("tiny")
	same(t, "beside other files", []any{fingerprint(t, "tiny"), set.Test.Shape.Channels, len(set.Warnings), files, err},
		[]any{"tiny", 3, 0, []string{cache + "/tiny/tiny.tar.gz"}, nil})

	testkit.OK(t, os.WriteFile(files[0], all["grey/idx"].tarGz(t), 0o666))
	warnings := open(t, "tiny", Options{}).Warnings
	same(t, "replaced", []any{fingerprint(t, "tiny") == "tiny", strings.Contains(warnings[0], "not the published one")}, []any{false, true})
}
