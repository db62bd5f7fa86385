package checkpoint

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/torchfile"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// sampleKey is where a model file holds a weight of one of its samples.
func sampleKey(sample int, key string) string { return fmt.Sprintf("sample %d/%s", sample, key) }

// IsSample reports whether a tensor of a model file belongs to a sample, and not to the model's own weights.
func IsSample(t torchfile.Tensor) bool { return strings.HasPrefix(t.Key, "sample ") }

// withSamples returns all of a model's tensors, by their keys in its file.
func withSamples(m *models.Model) models.Weights {
	all := maps.Clone(m.Weights)
	for i, sample := range m.Samples {
		for key, w := range sample {
			all[sampleKey(i, key)] = w
		}
	}
	return all
}

// takeSamples moves a file's samples out of its tensors.
func takeSamples(d Description, tensors map[string]torchfile.Tensor) (samples []map[string]torchfile.Tensor, _ error) {
	for i := range d.Samples {
		sample := map[string]torchfile.Tensor{}
		for _, p := range d.Architecture.Params() {
			if t, found := tensors[sampleKey(i, p.Key)]; found {
				sample[p.Key] = t
				delete(tensors, sampleKey(i, p.Key))
			}
		}
		if err := CheckShapes(d.Architecture, sample); err != nil || len(sample) == 0 {
			return nil, cmp.Or(fault.In(fmt.Sprint("sample ", i), err), fault.Newf("it has samples and no weights"))
		}
		samples = append(samples, sample)
	}
	return samples, nil
}

// with returns a file of a graph whose model also has some samples.
func (f modelFile) with(samples []map[string]torchfile.Tensor) modelFile {
	return modelFile{f.Description, func(s *torch.Session) (Opened, error) {
		opened, err := f.open(s)
		for i := 0; err == nil && i < len(samples); i++ {
			var weights models.Weights
			weights, err = Upload(s, f.Architecture, samples[i])
			opened.Network.Samples = append(opened.Network.Samples, weights)
		}
		return opened, err
	}}
}
