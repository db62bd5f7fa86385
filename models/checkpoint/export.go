package checkpoint

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/internal/torchfile"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// unlisted holds a program's constants, which PyTorch would refuse among a state dict's tensors.
type unlisted struct {
	Constants []constant `json:"constants,omitempty"`
}

type constant struct {
	Key   string      `json:"key"`
	DType torch.DType `json:"dtype"`
	Shape []int       `json:"shape"`
	Bytes []byte      `json:"bytes"`
}

// Export writes a model's state dict as torch.save would, whole or not at all.
// The description rides in the state dict's _metadata, where PyTorch ignores it
// and advgap import finds it.
func Export(path string, m *models.Model, provenance Provenance) (err error) {
	var dict torchfile.StateDict
	var u unlisted
	for _, p := range m.Architecture.Params() {
		w := m.Weights[p.Key]
		if p.Unlisted {
			u.Constants = append(u.Constants, constant{p.Key, w.DType(), p.Shape, w.Bytes()})
			continue
		}
		dict.Tensors = append(dict.Tensors, torchfile.FromRaw(p.Key, tensorfile.Raw{DType: w.DType(), Shape: p.Shape, Bytes: w.Bytes()}))
		if norm, ok := strings.CutSuffix(p.Key, ".running_var"); ok {
			zero := tensorfile.Raw{DType: torch.Int64, Bytes: make([]byte, torch.Int64.Size())}
			dict.Tensors = append(dict.Tensors, torchfile.FromRaw(norm+".num_batches_tracked", zero))
		}
	}
	if dict.Note, err = describe(m, provenance, u, 0); err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error { return torchfile.Write(w, dict) })
}

// ConstantsIn returns the constants that [Export] put in a note.
func ConstantsIn(note string) (tensors []torchfile.Tensor, err error) {
	var u unlisted
	if err := json.Unmarshal([]byte(note), &u); err != nil {
		return nil, fmt.Errorf("its metadata is damaged: %w", err)
	}
	for _, c := range u.Constants {
		negative := slices.ContainsFunc(c.Shape, func(n int) bool { return n < 0 })
		if size := c.DType.Size(); size == 0 || negative || number.Volume(c.Shape)*float64(size) != float64(len(c.Bytes)) {
			return nil, fmt.Errorf("its metadata is damaged: the constant %.120q does not fit its shape", c.Key)
		}
		raw := tensorfile.Raw{DType: c.DType, Shape: c.Shape, Bytes: c.Bytes}
		tensors = append(tensors, torchfile.FromRaw(torchfile.Printable(c.Key), raw))
	}
	return tensors, nil
}
