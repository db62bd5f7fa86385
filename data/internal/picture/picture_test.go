package picture

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"os"
	"strings"
	"testing"
)

type fixture struct {
	File, RGB, Upright []byte
	UprightWidth       int
}

func fixtures(t testing.TB) (cases map[string]fixture) {
	content, err := os.ReadFile("testdata/pillow.json")
	if err != nil || json.Unmarshal(content, &cases) != nil || len(cases) == 0 {
		t.Fatal("cannot read the fixture:", err)
	}
	return cases
}

func TestDecodeAgreesWithPillow(t *testing.T) {
	for name, c := range fixtures(t) {
		p, err := Decode(c.File)
		if err != nil {
			t.Fatal(name, err)
		}
		if name[0] == 'L' || name[0] == '1' {
			p.Planes = bytes.Repeat(p.Planes, 3)
		}
		if len(p.Planes) != len(c.RGB) || p.DeepGrey != strings.HasPrefix(name, "L-16") {
			t.Fatalf("%s: %d values, want %d; DeepGrey is %v", name, len(p.Planes), len(c.RGB), p.DeepGrey)
		}
		for i, got := range p.Planes {
			if got != c.RGB[i] {
				t.Errorf("%s: value %d is %d, want %d", name, i, got, c.RGB[i])
				break
			}
		}
		if header, err := ReadHeader(bytes.NewReader(c.File)); header != p.Header {
			t.Errorf("%s: the header is %v (%v), want %v", name, header, err, p.Header)
		}
		// A file whose first image is whole may be read, as in Pillow.
		for _, end := range []int{len(c.File) / 2, len(c.File) - 20} {
			cut, err := Decode(c.File[:max(end, SignatureSize)])
			if err == nil && !bytes.HasPrefix(c.RGB, cut.Planes) || err != nil && !strings.Contains(err.Error(), "cut short") {
				t.Errorf("%s, cut short at %d: %v", name, end, err)
			}
		}
	}
}

func TestUprightAgreesWithPillow(t *testing.T) {
	for name, c := range fixtures(t) {
		if c.Upright == nil {
			continue
		}
		p, err := DecodeUpright(c.File)
		if header, _ := UprightHeader(c.File); err != nil || !bytes.Equal(p.Planes, c.Upright) || p.Width != c.UprightWidth || header != p.Header {
			t.Errorf("%s: %v (%v) differs from Pillow's image, of width %d; its header is %v", name, p.Header, err, c.UprightWidth, header)
		}
	}
}

func TestDamagedPixelsAreRefused(t *testing.T) {
	file := fixtures(t)["no-end.png"].File
	file[len(file)-12] ^= 1
	if _, err := Decode(file); err == nil || !strings.Contains(err.Error(), "corrupt") {
		t.Error(err)
	}
}

func TestRareKindsAreNamed(t *testing.T) {
	all := fixtures(t)
	planar := []byte{0x1c, 1, 3, 0, 1, 0, 0, 0, 1}
	compressed := bytes.Clone(all["palette.bmp"].File)
	compressed[30] = 1
	for want, file := range map[string][]byte{
		"separate planes": bytes.Replace(all["RGB.tiff"].File, planar, append(planar[:8:8], 2), 1),
		"kind of BMP":     compressed,
	} {
		if _, err := Decode(file); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "corrupt") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAPhotographOf64Megapixels(t *testing.T) {
	const height, width = 6936, 9248
	p, err := Decode(append([]byte("P4 9248 6936\n"), make([]byte, height*width/8)...))
	if err != nil || p.Height != height || bytes.Count(p.Planes, []byte{255}) != height*width {
		t.Fatal(p.Header, err)
	}
}

func TestDeclaredSizeIsChecked(t *testing.T) {
	file := fixtures(t)["RGB.png"].File
	binary.BigEndian.PutUint64(file[16:], 9000<<32|9000)
	binary.BigEndian.PutUint32(file[29:], crc32.ChecksumIEEE(file[12:29]))
	if _, err := Decode(file); err == nil || !strings.Contains(err.Error(), "declares 9000×9000") {
		t.Error(err)
	}
	binary.BigEndian.PutUint64(file[16:], 14000<<32|14000)
	binary.BigEndian.PutUint32(file[29:], crc32.ChecksumIEEE(file[12:29]))
	if _, err := Decode(file); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Error(err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, c := range fixtures(f) {
		f.Add(c.File)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		p, err := DecodeUpright(content)
		if area := p.Height * p.Width; err == nil && len(p.Planes) != area && len(p.Planes) != 3*area {
			t.Fatalf("%d values for %d×%d", len(p.Planes), p.Height, p.Width)
		}
	})
}
