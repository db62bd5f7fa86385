package data

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"image"
	"image/png"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/data/internal/layout"
	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/npz"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/internal/testkit"
)

// A tree is the content of files by name. A name that ends in a slash is a folder.
type tree map[string][]byte

// layouts returns the sets that testdata/make.py wrote, by names such as grey/idx.
func layouts(t testing.TB) map[string]tree {
	files, err := layout.ListArchive(t.Context(), layout.DiskFile("", "testdata/formats.tar.gz"))
	testkit.OK(t, err)
	all := map[string]tree{}
	for _, f := range files {
		parts := strings.SplitN(f.Name, "/", 3)
		layout := parts[0] + "/" + parts[1]
		if all[layout] == nil {
			all[layout] = tree{}
		}
		all[layout][parts[len(parts)-1]], _ = f.Load()
	}
	return all
}

// with returns a copy that has more files, or lacks those whose content is nil.
func (files tree) with(more tree) tree {
	files = maps.Clone(files)
	maps.Copy(files, more)
	maps.DeleteFunc(files, func(_ string, content []byte) bool { return content == nil })
	return files
}

// moved returns the files whose names begin with from, renamed to begin with to.
func (files tree) moved(from, to string) tree {
	moved := tree{}
	for name, content := range files {
		if rest, ok := strings.CutPrefix(name, from); ok {
			moved[to+rest] = content
		}
	}
	return moved
}

func (files tree) folder(t *testing.T) string {
	root := t.TempDir()
	for name, content := range files {
		testkit.OK(t, os.MkdirAll(filepath.Join(root, filepath.Dir(name)), 0o777))
		if !strings.HasSuffix(name, "/") {
			testkit.OK(t, os.WriteFile(filepath.Join(root, name), content, 0o666))
		}
	}
	return root
}

func (files tree) tar(t testing.TB) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for name, content := range files {
		testkit.OK(t, w.WriteHeader(&tar.Header{Name: "./set/" + name, Size: int64(len(content))}))
		_, err := w.Write(content)
		testkit.OK(t, err)
	}
	testkit.OK(t, w.Close())
	return archive.Bytes()
}

func (files tree) tarGz(t *testing.T) []byte {
	var archive bytes.Buffer
	w := gzip.NewWriter(&archive)
	_, err := w.Write(files.tar(t))
	testkit.OK(t, err)
	testkit.OK(t, w.Close())
	return archive.Bytes()
}

func (files tree) archive(t *testing.T) string {
	return filepath.Join(tree{"set.tar.gz": files.tarGz(t)}.folder(t), "set.tar.gz")
}

// pattern makes the images that testdata/make.py describes.
func pattern(channels, first int, labels ...int) *Images {
	im := &Images{Shape: Shape{channels, 32, 32}, Labels: labels}
	for j := range len(labels) * im.Shape.Size() {
		i, c, y, x := first+j/im.Shape.Size(), j/1024%channels, j/32%32, j%32
		im.Pixels = append(im.Pixels, uint8(7*i+50*c+3*y+x))
	}
	return im
}

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if im, ok := got.(*Images); ok && im != nil {
		got = unnamed(im)
	}
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s: got %.20v, want %.20v", what, brief(got), brief(want))
	}
}

func unnamed(im *Images) *Images {
	copied := *im
	copied.Names = nil
	return &copied
}

func loaded(t *testing.T, im *Images) *Images {
	t.Helper()
	im, err := im.Load(t.Context())
	testkit.OK(t, err)
	return im
}

// readWhole is Open for files that are found already.
func readWhole(ctx context.Context, in *input) (*Set, error) {
	set, err := in.format().read(ctx, in)
	if err == nil {
		err = fault.In("the set", set.finish(in))
	}
	if err == nil {
		err = set.load(ctx)
	}
	return set, err
}

func brief(value any) any {
	if im, ok := value.(*Images); ok && im != nil {
		return []any{im.Shape, im.Labels, im.Pixels[:min(len(im.Pixels), 8)], im.Floats[:min(len(im.Floats), 8)]}
	}
	return value
}

// openNoting is open, and returns what the user is told too.
func openNoting(t *testing.T, source string, opts Options) (*Set, string) {
	t.Helper()
	var notes strings.Builder
	set, err := Open(progress.To(t.Context(), &notes), source, opts)
	testkit.OK(t, err)
	return set, notes.String()
}

func blank(t *testing.T, height, width int) []byte {
	var file bytes.Buffer
	testkit.OK(t, png.Encode(&file, image.NewGray(image.Rect(0, 0, width, height))))
	return file.Bytes()
}

func array(name string, values any, shape ...int) npz.Array {
	return npz.Array{Name: name, Shape: shape, Values: values}
}

func saved(t *testing.T, arrays ...npz.Array) tree {
	var file bytes.Buffer
	testkit.OK(t, npz.Write(&file, arrays...))
	return tree{"a.npz": file.Bytes()}
}

func TestEveryFormatGivesTheSameImages(t *testing.T) {
	strays := tree{".DS_Store": {1}, "README.txt": {1}, "train/ant/._2.png": {1}, "__MACOSX/test/ant/7.png": {1}}
	all := layouts(t)
	same(t, "layouts", len(all), 21)
	for name, files := range all {
		channels := map[byte]int{'c': 3, 'g': 1}[name[0]]
		train, test := pattern(channels, 0, 0, 0, 1, 1, 2, 2), pattern(channels, 6, 0, 1, 2)
		folder, archive := files.folder(t), files.with(strays).archive(t)
		for _, source := range []string{folder, archive} {
			set := open(t, source, Options{})
			same(t, name+" train", set.Train, train)
			same(t, name+" test", set.Test, test)
			if strings.Contains(name, "cifar10-") || strings.HasSuffix(name, "folders") || strings.HasSuffix(name, "parquet") {
				same(t, name+" classes", set.Classes, []string{"Zebra", "ant", "train"})
			}
		}
		small, err := Preprocessing{Height: 12, Width: 12}.apply(test)
		testkit.OK(t, err)
		same(t, name+" resized", open(t, folder, Options{Resize: 12}).Test, loaded(t, small))
		same(t, name+" fingerprint", fingerprint(t, folder), fingerprint(t, archive))
	}
}

func fingerprint(t *testing.T, source string) string {
	t.Helper()
	sum, err := Fingerprint(source)
	testkit.OK(t, err)
	return sum
}

func TestFingerprint(t *testing.T) {
	all := layouts(t)
	files, one := all["grey/folders"], all["grey/keras.npz"]
	seen := map[string]bool{}
	for _, source := range []string{
		"cifar10", "cifar100", files.folder(t), one.folder(t),
		files.with(tree{"Training/Aardvark/": {}}).folder(t),
		files.with(tree{"val/ant/1.PNG": blank(t, 32, 32)}).folder(t),
		files.with(tree{"val/ant/1.PNG": nil, "val/Zebra/1.PNG": files["val/ant/1.PNG"]}).folder(t),
	} {
		same(t, source+" is a repeat", seen[fingerprint(t, source)], false)
		seen[fingerprint(t, source)] = true
	}
	same(t, "another spelling", seen[fingerprint(t, "CIFAR-10")], true)
	same(t, "a renamed file", seen[fingerprint(t, one.moved("keras", "other").folder(t)+"/other.npz")], true)
}

func TestNamesAreGivenOnlyWhenCertain(t *testing.T) {
	all := layouts(t)
	for _, c := range []struct {
		files              tree
		below, name, class string
	}{
		{all["grey/idx"].moved("", "FashionMNIST/raw/"), "", "fashion-mnist", "Trouser"},
		{all["grey/idx"].moved("", "MNIST/raw/").with(all["grey/idx-gz"].moved("", "MNIST/raw/")), "", "mnist", "1"},
		{all["grey/idx"].moved("", "KMNIST/raw/"), "KMNIST", "KMNIST", "1"},
		{all["colour/cifar10-binary"].moved("", "mine/"), "mine", "mine", "ant"},
		{all["colour/cifar10-binary"].with(tree{"batches.meta.txt": nil}), "", "cifar10", "automobile"},
		{all["colour/cifar100-python2"], "", "cifar100", "aquarium_fish"},
		{all["colour/svhn"], "", "svhn", "1"},
	} {
		set := open(t, filepath.Join(c.files.folder(t), c.below), Options{})
		same(t, "name and class", []string{set.Name, set.Classes[1]}, []string{c.name, c.class})
	}
}

func TestRootWithSeveralSets(t *testing.T) {
	all := layouts(t)
	root := all["colour/svhn"].with(all["grey/idx"].moved("", "MNIST/raw/")).with(all["grey/keras.npz"]).with(tree{"figures/a.png": {1}}).folder(t)
	_, err := Open(t.Context(), root, Options{})
	testkit.Refused(t, err, "2 data sets", root+"/MNIST/raw,", root+"/train_32x32.mat")
	set, notes := openNoting(t, root+"/train_32x32.mat", Options{})
	same(t, "one file stands for its set", []any{set.Test.Len(), strings.Contains(notes, "reading them all")}, []any{3, true})
}

func TestANameIsNeverQuietlyAPath(t *testing.T) {
	t.Chdir(layouts(t)["grey/idx"].moved("", datasets.Sample+"/").folder(t))
	set, notes := openNoting(t, datasets.Sample, Options{})
	same(t, "the name", []any{set.Test.Len(), strings.Contains(notes, "./"+datasets.Sample)}, []any{3000, true})
	same(t, "the path", open(t, "./"+datasets.Sample, Options{}).Test.Len(), 3)
}

func TestBareClassFolders(t *testing.T) {
	files := layouts(t)["colour/folders"]
	bare, want := files.moved("train/", "").folder(t), pattern(3, 0, 0, 0, 1, 1, 2, 2)
	set := open(t, bare, Options{})
	same(t, "all for testing", []any{set.Train == nil, unnamed(set.Test), set.Unsplit}, []any{true, want, true})
	set = open(t, bare, Options{Training: true})
	same(t, "held out", []any{set.Train.Len(), set.Test.Len(), set.Unsplit}, []any{5, 1, true})
	same(t, "disjoint", bytes.Contains(set.Train.Pixels, set.Test.Pixels), false)
	set = open(t, files.folder(t)+"/train", Options{})
	same(t, "named train", []any{unnamed(set.Train), set.Test == nil}, []any{want, true})
	same(t, "named test", open(t, files.folder(t)+"/test", Options{Training: true}).Train == nil, true)
}

func TestClassFolderOrderAndLabels(t *testing.T) {
	files, dot := layouts(t)["grey/folders"], blank(t, 1, 1)
	same(t, "a class that the test split lacks", open(t, files.with(tree{"val/ant/1.PNG": nil}).folder(t), Options{}).Test.Labels, []int{0, 2})
	set, _ := openNoting(t, tree{"2/a.png": dot, "10/a.png": dot, "1/a.png": dot}.folder(t), Options{})
	same(t, "numbers", []any{set.Classes, strings.Contains(set.Warnings[0], "1, 10, 2")}, []any{[]string{"1", "10", "2"}, true})

	set, notes := openNoting(t, tree{"a/": {}, "b/1.png": dot, "c/": {}}.folder(t), Options{})
	same(t, "empty classes", []any{set.Test.Labels, len(set.Classes), strings.Contains(notes, "2 of the 3")}, []any{[]int{1}, 3, true})

	// ImageFolder takes a folder's own files before those of the folders in it, and "a" before "a-b".
	nested := tree{"a/z.png": files["Training/Zebra/0.PNG"], "a/b/c.png": files["Training/Zebra/1.PNG"], "a-b/a.png": files["Training/ant/2.PNG"]}
	same(t, "nested", open(t, nested.folder(t), Options{}).Test, pattern(1, 0, 0, 0, 1))

	root := t.TempDir()
	testkit.OK(t, os.Symlink(files.folder(t)+"/val", root+"/test"))
	testkit.OK(t, os.Symlink(root, root+"/circle"))
	same(t, "linked", open(t, root, Options{}).Test, pattern(1, 6, 0, 1, 2))
}

func TestGreyImagesTakeTheModelsChannels(t *testing.T) {
	all := layouts(t)
	plane := pattern(1, 6, 0).Pixels
	same(t, "grey as colour", open(t, all["grey/folders"].folder(t), Options{Channels: 3}).Test.First(1).Pixels, bytes.Repeat(plane, 3))
	same(t, "colour stays", open(t, all["colour/folders"].folder(t), Options{Channels: 1}).Test.Shape.Channels, 3)
	mixed := all["colour/folders"].with(tree{"test/Zebra/0.png": all["grey/folders"]["val/Zebra/0.PNG"]})
	same(t, "grey among colour", open(t, mixed.folder(t), Options{}).Test.First(1).Pixels, bytes.Repeat(plane, 3))

	var black bytes.Buffer
	testkit.OK(t, png.Encode(&black, image.NewNRGBA(image.Rect(0, 0, 2, 2))))
	root := tree{"a/1.png": black.Bytes(), "b/1.png": black.Bytes()}.folder(t)
	same(t, "grey stored as colour", open(t, root, Options{}).Test.Shape.Channels, 3)
	same(t, "for a grey model", open(t, root, Options{Channels: 1}).Test.Shape.Channels, 1)
}

func TestSavedExamplesAreNotRounded(t *testing.T) {
	adversarial := []float32{0.1, 0.2, 0.3, 0.5}
	root := saved(t, array("x", make([]float32, 4), 1, 1, 2, 2), array("x_adv", adversarial, 1, 1, 2, 2), array("y", []int64{42}, 1)).folder(t)
	same(t, "x_adv", open(t, root+"/a.npz", Options{}).Test, &Images{Shape: Shape{1, 2, 2}, Floats: adversarial, Labels: []int{42}})
	own := Options{Preprocessing: Preprocessing{ShortSide: 3, CropHeight: 2, CropWidth: 2}}
	same(t, "not cropped again", open(t, root, own).Test.Floats, adversarial)
	testkit.Near(t, "resized", float64(open(t, root, Options{Resize: 1}).Test.Floats[0]), 0.275, 1e-7)
}

func TestBrokenFilesAreNamed(t *testing.T) {
	for layout, files := range layouts(t) {
		for name, content := range files {
			if strings.HasPrefix(name, "Training") || strings.HasSuffix(name, ".txt") {
				continue
			}
			for cause, broken := range map[string][]byte{
				"cut short": content[:len(content)*4/7],
				"empty":     {},
				"Git LFS":   []byte("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"),
				"HTML":      []byte("<!DOCTYPE html><title>Not found</title>"),
			} {
				t.Run(layout+"/"+name+"/"+cause, func(t *testing.T) {
					in := inMemory(files.with(tree{name: broken}))
					_, err := readWhole(t.Context(), in)
					testkit.Refused(t, err, name+": ", cause)
				})
			}
		}
	}
}

func inMemory(files tree) *input {
	var list []layout.File
	for name, content := range files {
		list = append(list, layout.MemoryFile(name, name, content))
	}
	return &input{Input: slices.Concat(layout.Inputs(".", list))[0]}
}

func TestInterruptIsNoMistake(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	files := layouts(t)["colour/parquet"]
	for _, source := range []string{files.folder(t), files.archive(t), files.folder(t) + "/data/test-00000-of-00001.parquet"} {
		_, err := Open(ctx, source, Options{})
		same(t, source, err, context.Canceled)
	}
}

// FuzzFormats replaces one file of one layout.
func FuzzFormats(f *testing.F) {
	all := layouts(f)
	type target struct{ layout, name string }
	var targets []target
	for _, layout := range slices.Sorted(maps.Keys(all)) {
		for _, name := range slices.Sorted(maps.Keys(all[layout])) {
			if len(all[layout][name]) < 16<<10 && !strings.HasSuffix(layout, "folders") {
				f.Add(uint8(len(targets)), all[layout][name])
				targets = append(targets, target{layout, name})
			}
		}
	}
	f.Fuzz(func(t *testing.T, choice uint8, content []byte) {
		target := targets[int(choice)%len(targets)]
		in := inMemory(all[target.layout].with(tree{target.name: append([]byte{}, content...)}))
		set, err := readWhole(t.Context(), in)
		if err != nil && !fault.Is(err) {
			t.Fatalf("%v is not blamed on the file", err)
		}
		if err != nil {
			return
		}
		for _, im := range []*Images{set.Train, set.Test} {
			if im != nil && (len(im.Pixels)+len(im.Floats) != im.Len()*im.Shape.Size() || slices.Max(im.Labels) >= len(set.Classes)) {
				t.Fatalf("%v with %d classes is inconsistent", brief(im), len(set.Classes))
			}
		}
	})
}

func FuzzArchive(f *testing.F) {
	f.Add(tree{"train/a/1.png": {1}, "train/b/": {}, "../../test_batch": {2}, "x/y/z.jpg": {3}}.tar(f))
	f.Fuzz(func(t *testing.T, content []byte) {
		files, _ := layout.ListArchive(t.Context(), layout.MemoryFile("", "", content))
		for _, in := range slices.Concat(layout.Inputs("root", files)) {
			if !strings.HasPrefix(in.Path, "root") {
				t.Fatalf("%q lies outside the archive", in.Path)
			}
			_, _ = readWhole(t.Context(), &input{Input: in})
		}
	})
}
