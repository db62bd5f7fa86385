package torchfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/sniff"
	"github.com/advgap/advgap/internal/tensorfile"
)

// NoteKey is the key of advgap's description: in a safetensors file's metadata, and in a state dict's _metadata.
const NoteKey = "advgap"

const maxFileBytes = 16 << 30

// Start returns the first bytes of a plain file that is within the limit on a model's size.
func Start(path string) ([]byte, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return nil, explainFolder(path)
	case !info.Mode().IsRegular():
		return nil, errors.New("this is a pipe or a device; save it as a file first")
	case info.Size() > maxFileBytes:
		return nil, fmt.Errorf("the file is over the limit of %d GB", maxFileBytes>>30)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, 512))
}

// Head returns a file's first bytes, once they show it to be torch.save's or safetensors.
func Head(path string) ([]byte, error) {
	head, err := Start(path)
	if err != nil {
		return nil, err
	}
	if !tensorfile.Sniff(head) && !Sniff(head) {
		return nil, cmp.Or(sniff.Check(head), errors.New("this is neither a safetensors file nor a file of torch.save; if it is an archive of one, unpack it first, and if it is data, try advgap data describe"))
	}
	return head, nil
}

func explainFolder(path string) error {
	model := filepath.Join(path, "model.safetensors")
	if _, err := os.Stat(model); err == nil {
		return fmt.Errorf("this is a folder, not a file; its model is %s", model)
	}
	return errors.New("this is a folder with no model.safetensors; name a file, or try advgap data describe on data, and advgap status on a run")
}

// ReadFile returns the content of a file of torch.save, torch.export or safetensors.
func ReadFile(path string) ([]byte, error) {
	if _, err := Head(path); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// StateDicts returns all the state dicts in a file of torch.save or safetensors.
func StateDicts(content []byte) ([]StateDict, error) {
	if !tensorfile.Sniff(content) {
		return Parse(content)
	}
	tensors, metadata, err := tensorfile.Parse(content)
	dict := StateDict{Note: metadata[NoteKey]}
	for key, raw := range tensors {
		dict.Tensors = append(dict.Tensors, FromRaw(Printable(key), raw))
	}
	// safetensors keeps no order.
	slices.SortFunc(dict.Tensors, func(a, b Tensor) int { return names.CompareNumerically(a.Key, b.Key) })
	return []StateDict{dict}, err
}

// ReadStateDicts is [ReadFile] and then [StateDicts].
func ReadStateDicts(path string) ([]StateDict, error) {
	content, err := ReadFile(path)
	if err != nil {
		return nil, err
	}
	return StateDicts(content)
}
