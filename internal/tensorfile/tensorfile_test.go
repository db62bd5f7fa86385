package tensorfile_test

import (
	"encoding/binary"
	"reflect"
	"testing"

	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/torch"
)

const sample = `{"__metadata__":{"a":"b"},"w":{"dtype":"F16","shape":[2,1],"data_offsets":[0,4]},"n":{"dtype":"I32","shape":[],"data_offsets":[4,8]}}`

func file(header, body string) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header+body...)
}

func TestParse(t *testing.T) {
	whole := file(sample, "abcdefgh")
	tensors, metadata, err := tensorfile.Parse(whole)
	want := tensorfile.Raw{DType: torch.Float16, Shape: []int{2, 1}, Bytes: []byte("abcd")}
	if err != nil || metadata["a"] != "b" || len(tensors) != 2 || !reflect.DeepEqual(tensors["w"], want) {
		t.Fatal(tensors, metadata, err)
	}
	for length := range whole {
		if _, _, err := tensorfile.Parse(whole[:length:length]); err == nil {
			t.Fatalf("the first %d bytes were taken for the whole", length)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample, "abcdefgh")
	f.Add(`{"w":{"dtype":"U8","shape":[65536,65536,65536,65536],"data_offsets":[0,0]}}`, "")
	f.Add(`{"w":{"dtype":"F32","shape":[0,3],"data_offsets":[0,0]},"v":null}`, "")
	f.Fuzz(func(t *testing.T, header, body string) {
		for _, content := range [][]byte{file(header, body), []byte(body)} {
			tensors, _, _ := tensorfile.Parse(content)
			for name, raw := range tensors {
				size := float64(raw.DType.Size())
				for _, length := range raw.Shape {
					size *= float64(length)
				}
				if size != float64(len(raw.Bytes)) {
					t.Fatalf("%q has %d bytes for shape %v", name, len(raw.Bytes), raw.Shape)
				}
			}
		}
	})
}
