package mat

import (
	"bytes"
	"compress/zlib"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var header = []byte(strings.Repeat(" ", 124) + "\x00\x01IM")

func element(kind uint32, body []byte) []byte {
	return append(order.AppendUint32(order.AppendUint32(nil, kind), uint32(len(body))), body...)
}

// y is the double matrix [-2 3] as MATLAB stores it: as int16, in small elements.
var y = element(typeMatrix, slices.Concat(
	element(6, []byte{6, 0, 0, 0, 0, 0, 0, 0}), element(5, []byte{1, 0, 0, 0, 2, 0, 0, 0}),
	[]byte("\x01\x00\x01\x00y\x00\x00\x00"), []byte("\x03\x00\x04\x00\xfe\xff\x03\x00")))

func compressed(content []byte) []byte {
	var packed bytes.Buffer
	z := zlib.NewWriter(&packed)
	_, _ = z.Write(content)
	z.Close()
	return element(typeCompressed, packed.Bytes())
}

func TestRead(t *testing.T) {
	want := map[string]Matrix{"y": {Shape: []int{1, 2}, Numbers: []float64{-2, 3}}}
	for _, variable := range [][]byte{y, compressed(y)} {
		if got, err := Read(slices.Concat(header, variable), 100); !reflect.DeepEqual(got, want) {
			t.Error(got, err)
		}
	}
	badSum := compressed(y)
	badSum[len(badSum)-1] ^= 1
	for cause, variables := range map[string][]byte{
		"limit": bytes.Repeat(compressed(y), 3), "corrupt": badSum, "cut short": y[:20],
	} {
		if _, err := Read(slices.Concat(header, variables), 100); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(y)
	f.Add(compressed(y))
	f.Fuzz(func(t *testing.T, variables []byte) {
		matrices, _ := Read(slices.Concat(header, variables), 1<<20)
		for _, m := range matrices {
			size := 1
			for _, length := range m.Shape {
				size *= length
			}
			if size != len(m.Bytes)+len(m.Numbers) {
				t.Fatalf("the values do not fill the shape %v", m.Shape)
			}
		}
	})
}
