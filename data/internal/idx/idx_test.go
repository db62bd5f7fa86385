package idx

import (
	"slices"
	"testing"
)

const example = "\x00\x00\x08\x02\x00\x00\x00\x02\x00\x00\x00\x03abcdef"

func TestRead(t *testing.T) {
	if shape, values, err := Read([]byte(example)); !slices.Equal(shape, []int{2, 3}) || string(values) != "abcdef" {
		t.Fatal(shape, values, err)
	}
	const overflowing = "\x00\x00\x08\x03\x80\x00\x00\x00\x80\x00\x00\x00\x00\x00\x00\x04"
	for _, content := range []string{example[:3], example[:9], example[:17], example + "g", overflowing} {
		if _, _, err := Read([]byte(content)); err == nil {
			t.Errorf("%q was read", content)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte(example))
	f.Fuzz(func(t *testing.T, content []byte) {
		shape, values, err := Read(content)
		size := 1
		for _, length := range shape {
			size *= length
		}
		if err == nil && size != len(values) {
			t.Fatalf("%d values for the shape %v", len(values), shape)
		}
	})
}
