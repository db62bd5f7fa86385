package jpeg

import (
	"bytes"
	"encoding/json"
	"errors"
	"image"
	gojpeg "image/jpeg"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
)

// pillow returns JPEG files of every layout, with the red, green and blue planes that Pillow reads from them.
func pillow(t testing.TB) (cases map[string]struct{ File, RGB []byte }) {
	content, err := os.ReadFile("../picture/testdata/pillow.json")
	if err := errors.Join(err, json.Unmarshal(content, &cases)); err != nil {
		t.Fatal(err)
	}
	for name, c := range cases {
		if !bytes.HasPrefix(c.File, []byte(Signature)) {
			delete(cases, name)
		}
	}
	if len(cases) < 20 {
		t.Fatalf("only %d JPEG files", len(cases))
	}
	return cases
}

func TestEveryValueEqualsPillows(t *testing.T) {
	for name, c := range pillow(t) {
		h, unread := ReadHeader(c.File)
		planes, err := Decode(c.File)
		if h.Components == 1 {
			planes = bytes.Repeat(planes, 3)
		}
		if err := errors.Join(unread, err); err != nil || !bytes.Equal(planes, c.RGB) || 3*h.Height*h.Width != len(c.RGB) {
			t.Errorf("%s, of %+v, differs from Pillow's image: %v", name, h, err)
		}
	}
}

// Sizes that are no multiple of a block test the edges. Two inverse DCTs may round one level apart.
func TestGreyImagesOfAnySizeAgreeWithGosDecoder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 60 {
		im := image.NewGray(image.Rect(0, 0, 1+random.IntN(40), 1+random.IntN(40)))
		for i := range im.Pix {
			im.Pix[i] = uint8(random.IntN(256))
		}
		var file bytes.Buffer
		if err := gojpeg.Encode(&file, im, &gojpeg.Options{Quality: 1 + random.IntN(100)}); err != nil {
			t.Fatal(err)
		}
		got, err := Decode(file.Bytes())
		want, other := gojpeg.Decode(&file)
		if err := errors.Join(err, other); err != nil || len(got) != len(im.Pix) {
			t.Fatalf("%v: %d values, %v", im.Rect, len(got), err)
		}
		for i, v := range got {
			if w := want.(*image.Gray).GrayAt(i%im.Rect.Dx(), i/im.Rect.Dx()).Y; math.Abs(float64(v)-float64(w)) > 1 {
				t.Fatalf("%v: value %d is %d, and Go reads %d", im.Rect, i, v, w)
			}
		}
	}
}

func TestATruncatedFileNeverGivesOtherPixels(t *testing.T) {
	for _, name := range []string{"4:2:0.jpg", "progressive.jpg", "restarts.jpg"} {
		c := pillow(t)[name]
		for end := len(Signature); end < len(c.File); end++ {
			if planes, err := Decode(c.File[:end]); err == nil && !bytes.Equal(planes, c.RGB) {
				t.Fatalf("%s, cut to %d of %d bytes, gives another image", name, end, len(c.File))
			}
		}
		if _, err := ReadHeader(c.File[:20]); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%s: a cut header gives %v", name, err)
		}
	}
}

func TestRareKindsAreRefused(t *testing.T) {
	file := pillow(t)["4:4:4.jpg"].File
	frame := bytes.Index(file, []byte{0xff, 0xc0})
	for name, edit := range map[string][2]int{"lossless": {1, 0xc3}, "arithmetic": {1, 0xc9}, "12-bit": {4, 12}} {
		edited := slices.Clone(file)
		edited[frame+edit[0]] = byte(edit[1])
		if _, err := Decode(edited); !errors.Is(err, ErrUnsupported) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestMetadataHoldsTheEXIFSegment(t *testing.T) {
	cases := pillow(t)
	if got := Metadata(cases["rotated-6.jpg"].File); len(got) != 1 || !bytes.HasPrefix(got[0], []byte("Exif\x00\x00")) {
		t.Errorf("got %q", got)
	}
	if got := Metadata(cases["4:4:4.jpg"].File); len(got) != 0 {
		t.Errorf("a plain file has %q", got)
	}
}

func FuzzDecode(f *testing.F) {
	for _, c := range pillow(f) {
		f.Add(c.File)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		h, err := ReadHeader(content)
		if err != nil || h.Height*h.Width > 1<<16 {
			return
		}
		if planes, err := Decode(content); err == nil && len(planes) != min(h.Components, 3)*h.Height*h.Width {
			t.Errorf("%d values for %+v", len(planes), h)
		}
	})
}
