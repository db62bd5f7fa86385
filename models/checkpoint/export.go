package checkpoint

import (
	"io"
	"strings"

	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint/internal/torchfile"
	"github.com/advgap/advgap/torch"
)

// Export writes a model's state dict as torch.save would, whole or not at all.
// The description rides in the state dict's _metadata, where PyTorch ignores it
// and [Import] finds it.
func Export(path string, m *models.Model, provenance Provenance) error {
	note, err := describe(m, provenance)
	if err != nil {
		return err
	}
	dict := torchfile.StateDict{Note: note}
	for _, p := range m.Architecture.Params() {
		if p.Unlisted {
			dict.Note = "" // The state dict is then not the whole model.
			continue
		}
		w := m.Weights[p.Key]
		dict.Tensors = append(dict.Tensors, torchfile.FromRaw(p.Key, tensorfile.Raw{DType: w.DType(), Shape: p.Shape, Bytes: w.Bytes()}))
		if norm, ok := strings.CutSuffix(p.Key, ".running_var"); ok {
			zero := tensorfile.Raw{DType: torch.Int64, Bytes: make([]byte, torch.Int64.Size())}
			dict.Tensors = append(dict.Tensors, torchfile.FromRaw(norm+".num_batches_tracked", zero))
		}
	}
	return atomicfile.Write(path, func(w io.Writer) error { return torchfile.Write(w, dict) })
}
