package torchfile

import (
	"archive/zip"
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

// archived is torch.save's archive around a pickle, with content in its storages 0 to 9.
func archived(t testing.TB, pickle string, content []byte, method uint16) []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	add := func(name string, content []byte) {
		record, err := archive.CreateHeader(&zip.FileHeader{Name: "archive/" + name, Method: method})
		testkit.OK(t, err)
		_, err = record.Write(content)
		testkit.OK(t, err)
	}
	add("data.pkl", []byte(pickle))
	for _, digit := range "0123456789" {
		add("data/"+string(digit), content)
	}
	testkit.OK(t, archive.Close())
	return file.Bytes()
}

// weight pickles a state dict whose one tensor is a view of so many bytes.
func weight(elements, offset int, shape, strides []int) string {
	storage := tuple(text("storage")+global("torch", "ByteStorage")+text("0")+text("cpu")+integer(elements)) + "Q"
	tensor := global("torch._utils", "_rebuild_tensor_v2") + tuple(storage+integer(offset)+integers(shape)+integers(strides)) + "R"
	return header + filled(emptyDict, text("fc.weight")+tensor) + stop
}

func TestViews(t *testing.T) {
	dicts, err := Parse(archived(t, weight(8, 1, []int{2, 3}, []int{1, 2}), []byte("abcdefgh"), zip.Store))
	testkit.OK(t, err)
	if got := string(dicts[0].Tensors[0].Raw().Bytes); got != "bdfceg" {
		t.Fatalf("got %q", got)
	}
}

func TestDeclaredSizesAreChecked(t *testing.T) {
	eight := make([]byte, 8)
	for cause, file := range map[string][]byte{
		"declares 2000000000 bytes and holds 8": archived(t, weight(2e9, 0, []int{2, 1e9}, []int{1e9, 1}), eight, zip.Store),
		"past the end of its storage":           archived(t, weight(8, 1, []int{2, 4}, []int{4, 1}), eight, zip.Store),
		"impossible shape, stride or offset":    archived(t, weight(8, 0, []int{2, 4}, []int{-4, 1}), eight, zip.Store),
		"repeat their storage past the limit":   archived(t, weight(8, 0, []int{2e9, 2e9}, []int{0, 0}), eight, zip.Store),
		"unpacks past the limit":                archived(t, weight(8, 0, []int{2, 4}, []int{4, 1}), make([]byte, 1<<20), zip.Deflate),
	} {
		if _, err := Parse(file); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestWriteThenParse(t *testing.T) {
	want := StateDict{Note: "é", Tensors: []Tensor{
		FromRaw("fc.weight", tensorfile.Raw{DType: torch.Float16, Shape: []int{2, 2}, Bytes: []byte("abcdefgh")}),
		FromRaw("count", tensorfile.Raw{DType: torch.Int64, Shape: []int{}, Bytes: []byte("12345678")}),
	}}
	var file bytes.Buffer
	testkit.OK(t, Write(&file, want))
	if got, err := Parse(file.Bytes()); err != nil || !reflect.DeepEqual(got, []StateDict{want}) {
		t.Fatal(got, err)
	}
}

// FuzzParse also tries each input as an archive's pickle, which the checksums
// would otherwise shield from every change.
func FuzzParse(f *testing.F) {
	paths, _ := filepath.Glob("../../testdata/layouts/*")
	for _, path := range paths {
		content, err := os.ReadFile(path)
		testkit.OK(f, err)
		f.Add(content)
		if archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content))); err == nil {
			records, err := readRecords(archive, content)
			testkit.OK(f, err)
			f.Add(records["data.pkl"])
		}
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		for _, file := range [][]byte{content, archived(t, string(content), make([]byte, 1024), zip.Store)} {
			dicts, err := Parse(file)
			if err != nil {
				if strings.Contains(err.Error(), "\n") {
					t.Fatalf("%q is more than a line", err)
				}
				continue
			}
			for _, dict := range dicts {
				for _, tensor := range dict.Tensors {
					if n := len(tensor.Raw().Bytes); float64(n) != tensor.size() || n > allowance(file) {
						t.Fatalf("%d bytes for shape %v, from a file of %d", n, tensor.Shape, len(file))
					}
				}
			}
		}
	})
}

func TestOtherArchivesAreNamed(t *testing.T) {
	for member, advice := range map[string]string{
		"serialized_exported_program.json": "torch.export",
		"x_train.npy":                      "as the data", "model.weights.h5": "Keras", "weights/best.pth": "unzip it first",
	} {
		var file bytes.Buffer
		archive := zip.NewWriter(&file)
		_, err := archive.Create(member)
		testkit.OK(t, err)
		testkit.OK(t, archive.Close())
		if _, err := Parse(file.Bytes()); err == nil || !strings.Contains(err.Error(), advice) {
			t.Errorf("%s: got %v, want %q", member, err, advice)
		}
	}
}
