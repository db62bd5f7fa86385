package checkpoint

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/sniff"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/models/checkpoint/internal/torchfile"
)

const maxFileBytes = 16 << 30

// sniffFile returns a file's first bytes, once they show it to be torch.save's or safetensors.
func sniffFile(path string) (head []byte, err error) {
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
	if head, err = io.ReadAll(io.LimitReader(file, 512)); err != nil {
		return nil, err
	}
	if !tensorfile.Sniff(head) && !torchfile.Sniff(head) {
		return nil, cmp.Or(sniff.Check(head), errors.New("this is neither a safetensors file nor a file of torch.save; if it is an archive of one, unpack it first, and if it is data, try advgap data describe"))
	}
	return head, nil
}

// mapFile maps a file into memory, so that only the parts which are looked at are read.
func mapFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
}

func explainFolder(path string) error {
	model := filepath.Join(path, "model.safetensors")
	if _, err := os.Stat(model); err == nil {
		return fmt.Errorf("this is a folder, not a file; its model is %s", model)
	}
	return errors.New("this is a folder with no model.safetensors; name a file, or try advgap data describe on data, and advgap status on a run")
}

// readFile returns the content of a file of torch.save, torch.export or safetensors.
func readFile(path string) ([]byte, error) {
	if _, err := sniffFile(path); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

// parseStateDicts returns all the state dicts in a file of torch.save or safetensors.
func parseStateDicts(content []byte) ([]torchfile.StateDict, error) {
	if !tensorfile.Sniff(content) {
		return torchfile.Parse(content)
	}
	tensors, metadata, err := tensorfile.Parse(content)
	dict := torchfile.StateDict{Note: metadata[metadataKey]}
	for key, raw := range tensors {
		dict.Tensors = append(dict.Tensors, torchfile.FromRaw(torchfile.Printable(key), raw))
	}
	// safetensors keeps no order.
	slices.SortFunc(dict.Tensors, func(a, b torchfile.Tensor) int { return names.CompareNumerically(a.Key, b.Key) })
	return []torchfile.StateDict{dict}, err
}
