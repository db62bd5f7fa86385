package checkpoint

import (
	"fmt"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/torchfile"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// A source is a foreign state dict, with what is not a weight set aside.
type source struct {
	tensors     []torchfile.Tensor
	shapes      map[string][]int     // by bare key
	buffers     []torchfile.Tensor   // the normalisation's mean and deviation, if it has them
	own         *Description         // if advgap wrote the file
	declaration *models.Architecture // if the user gave one
	activations []string
	notes       []string
}

// normalizationBuffers are the names under which networks keep their normalisation.
var normalizationBuffers = [][2]string{
	{"mu", "sigma"}, {"mean", "std"}, {"normalize.mean", "normalize.std"}, {"normalizer.mean", "normalizer.std"},
}

func newSource(dict torchfile.StateDict) (*source, error) {
	src := &source{shapes: map[string][]int{}, activations: dict.Activations}
	if dict.Note != "" {
		own, err := parseHeader(dict.Note)
		if err != nil {
			return nil, err
		}
		src.own = &own
	}
	src.tensors = slices.DeleteFunc(slices.Clone(dict.Tensors), func(t torchfile.Tensor) bool {
		return strings.HasSuffix(t.Key, ".num_batches_tracked")
	})
	for _, pair := range normalizationBuffers {
		if src.buffers == nil && src.has(pair[0]) && src.has(pair[1]) {
			src.buffers = []torchfile.Tensor{src.remove(pair[0]), src.remove(pair[1])}
		}
	}
	if src.has("block1.layer.0.bn1.weight") {
		src.dropUnusedBlock()
	}
	for _, t := range src.tensors {
		src.shapes[bare(t.Key)] = t.Shape
	}
	return src, nil
}

// bare drops from a key the names of the wrappers that PyTorch and its users put around a network.
func bare(key string) string {
	parts := slices.DeleteFunc(strings.Split(key, "."), func(part string) bool { return part == "module" || part == "_orig_mod" })
	for len(parts) > 1 && parts[0] == "model" {
		parts = parts[1:]
	}
	return strings.Join(parts, ".")
}

func (src *source) index(key string) int {
	return slices.IndexFunc(src.tensors, func(t torchfile.Tensor) bool { return bare(t.Key) == key })
}

func (src *source) has(key string) bool { return src.index(key) >= 0 }

func (src *source) remove(key string) torchfile.Tensor {
	i := src.index(key)
	t := src.tensors[i]
	src.tensors = slices.Delete(src.tensors, i, i+1)
	return t
}

// dropUnusedBlock forgets the spare block that TRADES's wide ResNet makes and never calls.
func (src *source) dropUnusedBlock() {
	before := len(src.tensors)
	src.tensors = slices.DeleteFunc(src.tensors, func(t torchfile.Tensor) bool { return strings.HasPrefix(bare(t.Key), "sub_block1.") })
	if dropped := before - len(src.tensors); dropped > 0 {
		src.notes = append(src.notes, fmt.Sprintf("left out the %d tensors of sub_block1, which a wide ResNet never uses", dropped))
	}
}

// named returns the tensors under a's keys. One that a lacks, or that a second
// tensor also stands for, keeps a key of its own and so shows up as extra.
func (src *source) named(a models.Architecture) map[string]torchfile.Tensor {
	declared := map[string]string{}
	params := a.Params()
	for _, p := range params {
		declared[bare(p.Key)] = p.Key
	}
	for _, p := range params {
		declared[p.Key] = p.Key
	}
	tensors := map[string]torchfile.Tensor{}
	for _, t := range src.tensors {
		key, ok := declared[t.Key]
		if !ok {
			key, ok = declared[bare(t.Key)]
		}
		if _, taken := tensors[key]; taken {
			key = t.Key + " (a second " + key + ")"
		} else if !ok {
			key = t.Key
		}
		tensors[key] = t
	}
	return tensors
}

// check lists every tensor that does not fit a.
func (src *source) check(a models.Architecture) error {
	shapes := map[string][]int{}
	for key, t := range src.named(a) {
		shapes[key] = t.Shape
	}
	return a.CheckShapes(shapes)
}

// upload copies the weights of a, which the tensors fit, to the device as float32.
func upload(s *torch.Session, a models.Architecture, tensors map[string]torchfile.Tensor) (models.Weights, error) {
	weights := models.Weights{}
	var unusable []string
	for _, p := range a.Params() {
		t := tensors[p.Key]
		if !slices.Contains([]torch.DType{torch.Float16, torch.BFloat16, torch.Float32, torch.Float64}, t.DType) {
			return nil, fmt.Errorf("tensor %s is %v; save floating-point weights, not quantised ones", p.Key, t.DType)
		}
		w := s.Compute(func() *torch.Tensor { return t.Raw().Upload(s).To(torch.Float32) })
		s.Do(func() {
			if w.IsFinite().Not().Sum().Item() > 0 || strings.HasSuffix(p.Key, ".running_var") && w.Min().Item() < 0 {
				unusable = append(unusable, p.Key)
			}
		})
		weights[p.Key] = w
	}
	if unusable != nil {
		return nil, fmt.Errorf("NaN, infinity or a negative variance in %s; if the training diverged, take an earlier checkpoint", strings.Join(unusable, ", "))
	}
	return weights, nil
}
