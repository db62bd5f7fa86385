package data

import (
	"regexp"
	"testing"

	"github.com/advgap/advgap/data/internal/layout"
	"github.com/advgap/advgap/internal/testkit"
)

// Each byte of such a file is an image of one pixel, whose label is its last bit.
func init() {
	RegisterFormat(Format{Name: "test-bytes", Version: 1, Single: regexp.MustCompile(`\.bytes$`), Read: func(files map[string][]byte) (*Set, error) {
		images := &Images{Shape: Shape{1, 1, 1}}
		for _, content := range files {
			for _, pixel := range content {
				images.Pixels, images.Labels = append(images.Pixels, pixel), append(images.Labels, int(int8(pixel))%2)
			}
		}
		return &Set{Test: images}, nil
	}})
}

func TestARegisteredFormat(t *testing.T) {
	dir := tree{"inner/a.bytes": {4, 7, 9}}.folder(t)
	set := open(t, dir, Options{Resize: 2})
	same(t, "the set", []any{set.Test.Labels, set.Classes, set.Test.Pixels[4]}, []any{[]int{0, 1, 1}, []string{"0", "1"}, uint8(7)})

	before, err := Fingerprint(dir)
	testkit.OK(t, err)
	f, err := layout.Formats.Find("test-bytes")
	testkit.OK(t, err)
	raised := formats[f]
	raised.version++
	formats[f] = raised
	if after, _ := Fingerprint(dir); after == before {
		t.Error("a new version left the fingerprint as it was")
	}
	_, err = Open(t.Context(), tree{"a.bytes": {255}}.folder(t), Options{})
	testkit.Refused(t, err, "a.bytes", "label -1")
}
