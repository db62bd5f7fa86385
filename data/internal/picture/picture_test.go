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

func fixtures(t testing.TB) (cases map[string]struct{ File, RGB []byte }) {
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
		if len(p.Planes) != len(c.RGB) || p.DeepGrey != (name == "L-16.png") {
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
		if _, err := Decode(c.File[:len(c.File)-20]); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Errorf("%s, cut short: %v", name, err)
		}
	}
}

func TestDeclaredSizeIsChecked(t *testing.T) {
	file := fixtures(t)["RGB.png"].File
	binary.BigEndian.PutUint64(file[16:], 9000<<32|9000)
	binary.BigEndian.PutUint32(file[29:], crc32.ChecksumIEEE(file[12:29]))
	if _, err := Decode(file); err == nil || !strings.Contains(err.Error(), "declares 9000×9000") {
		t.Error(err)
	}
	if _, err := Decode(append(file, make([]byte, 1e5)...)); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Error(err)
	}
}

func FuzzDecode(f *testing.F) {
	for _, c := range fixtures(f) {
		f.Add(c.File)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		p, err := Decode(content)
		if area := p.Height * p.Width; err == nil && len(p.Planes) != area && len(p.Planes) != 3*area {
			t.Fatalf("%d values for %d×%d", len(p.Planes), p.Height, p.Width)
		}
	})
}
