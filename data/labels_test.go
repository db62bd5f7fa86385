package data

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
)

func TestNumberedFolders(t *testing.T) {
	dot := blank(t, 1, 1)
	dir := tree{"2/a.png": dot, "10/a.png": dot, "1/a.png": dot}.folder(t)
	set := open(t, dir, Options{Labels: Labels{ClassOrder: "numeric"}})
	same(t, "numeric", []any{set.Classes, set.Test.Labels, len(set.Warnings)}, []any{[]string{"1", "2", "10"}, []int{0, 2, 1}, 0})
	set = open(t, dir, Options{Labels: Labels{ClassOrder: "alphabetical", LabelOffset: 1}})
	same(t, "offset", []any{set.Classes[1:], set.Test.Labels, len(set.Warnings)}, []any{[]string{"1", "10", "2"}, []int{1, 2, 3}, 0})
	_, err := Open(t.Context(), dir, Options{Labels: Labels{LabelOffset: -1}})
	testkit.Refused(t, err, "would make negative")
}

func TestADanglingLinkIsNamed(t *testing.T) {
	for _, link := range []string{"c", "a/lost.png"} {
		dir := tree{"a/1.png": blank(t, 1, 1), "b/1.png": blank(t, 1, 1)}.folder(t)
		testkit.OK(t, os.Symlink("/nowhere/at/all", filepath.Join(dir, link)))
		_, err := Open(t.Context(), dir, Options{})
		testkit.Refused(t, err, link, "dangles", "/nowhere/at/all")
	}
}

func TestSplitsUnderOtherNames(t *testing.T) {
	dot := blank(t, 1, 1)
	pair := func(first, second string) *Set {
		return open(t, tree{first + "/a/1.png": dot, first + "/a/2.png": dot, first + "/b/1.png": dot, second + "/a/1.png": dot, second + "/b/1.png": dot}.folder(t), Options{})
	}
	for _, names := range [][2]string{{"seg_train", "seg_test"}, {"seg_train/seg_train", "seg_test/seg_test"}, {"TrainImages", "ValImages"}} {
		set := pair(names[0], names[1])
		same(t, names[0], []any{set.Classes, set.Train.Len(), set.Test.Len()}, []any{[]string{"a", "b"}, 3, 2})
	}
	same(t, "a warning", strings.Contains(pair("first", "second").Warnings[0], "same subfolders"), true)
}
