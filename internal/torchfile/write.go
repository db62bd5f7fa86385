package torchfile

import (
	"archive/zip"
	"encoding/binary"
	"hash/crc32"
	"io"
	"strconv"
	"strings"

	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
)

// Write stores a state dict's tensors and note as torch.save would, in a form
// that torch.load accepts with weights_only=True.
func Write(w io.Writer, dict StateDict) error {
	archive := zip.NewWriter(w)
	add := func(name string, content []byte) error {
		size := uint64(len(content))
		record, err := archive.CreateRaw(&zip.FileHeader{
			Name: "archive/" + name, CRC32: crc32.ChecksumIEEE(content), CompressedSize64: size, UncompressedSize64: size,
		})
		if err == nil {
			_, err = record.Write(content)
		}
		return err
	}
	for _, record := range [][2]string{{"data.pkl", pickled(dict)}, {"byteorder", "little"}, {"version", "3\n"}} {
		if err := add(record[0], []byte(record[1])); err != nil {
			return err
		}
	}
	for i, t := range dict.Tensors {
		if err := add("data/"+strconv.Itoa(i), t.Raw().Bytes); err != nil {
			return err
		}
	}
	return archive.Close()
}

// Pickle's protocol 2. Each function below returns the opcodes that push one value.
const (
	header, stop, isFalse = "\x80\x02", ".", "\x89"
	emptyDict, build      = "}", "b"
	orderedDict           = "ccollections\nOrderedDict\n)R"
)

func pickled(dict StateDict) string {
	items := make([]byte, 0, 256*len(dict.Tensors))
	for i, t := range dict.Tensors {
		items = append(items, text(t.Key)+pickledTensor(t, strconv.Itoa(i))...)
	}
	metadata := filled(orderedDict, text("")+filled(emptyDict, text("version")+integer(1)+text(NoteKey)+text(dict.Note)))
	return header + filled(orderedDict, string(items)) + filled(emptyDict, text("_metadata")+metadata) + build + stop
}

func pickledTensor(t Tensor, record string) string {
	var kind string
	for name, dtype := range storageTypes {
		if dtype == t.DType {
			kind = name
		}
	}
	elements := number.Product(t.Shape)
	storage := tuple(text("storage")+global("torch", kind)+text(record)+text("cpu")+integer(elements)) + "Q"
	args := storage + integer(0) + integers(t.Shape) + integers(rowMajor(t.Shape)) + isFalse + orderedDict
	return global("torch._utils", "_rebuild_tensor_v2") + tuple(args) + "R"
}

func global(module, name string) string { return "c" + module + "\n" + name + "\n" }
func tuple(items string) string         { return "(" + items + "t" }
func filled(dict, items string) string  { return dict + "(" + items + "u" }
func text(s string) string              { return "X" + fourBytes(len(s)) + s }
func integer(n int) string              { return "J" + fourBytes(n) }
func fourBytes(n int) string            { return string(binary.LittleEndian.AppendUint32(nil, uint32(n))) }

func integers(values []int) string { return tuple(strings.Join(lists.Each(values, integer), "")) }
