package importer

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/torchfile"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

// A source is one network's effective weights, out of a foreign state dict.
type source struct {
	tensors     []torchfile.Tensor
	shapes      map[string][]int        // by bare key
	buffers     []torchfile.Tensor      // the normalisation's mean and standard deviation, if it has them
	own         *checkpoint.Description // if advgap wrote the file
	earlier     checkpoint.Provenance   // of such a file, even where own does not describe these tensors
	archFile    *models.Architecture    // from the user's architecture file, if any
	activations []string                // the classes in a pickled module
	notes       []string
}

// newSource takes the network under prefix, or the only one. The user may give its arch or its archFile.
func newSource(dict torchfile.StateDict, prefix, arch string, archFile *models.Architecture) (*source, error) {
	src := &source{activations: dict.Activations, archFile: archFile}
	if dict.Note != "" {
		own, err := checkpoint.ParseHeader(dict.Note)
		if err != nil {
			return nil, err
		}
		src.own, src.earlier = &own, own.Provenance
	}
	stored := slices.DeleteFunc(slices.Clone(dict.Tensors), func(t torchfile.Tensor) bool { return strings.HasSuffix(t.Key, ".num_batches_tracked") })
	if src.own != nil && src.own.Samples > 0 {
		stored = slices.DeleteFunc(stored, checkpoint.IsSample)
		src.notef("left out the %d further sets of weights that were kept for lgv", src.own.Samples)
	}
	if src.own != nil && src.own.Architecture.Program != nil {
		if src.declared(arch) == &src.own.Architecture { // It reads its tensors as they are.
			constants, err := checkpoint.ConstantsIn(dict.Note)
			src.tensors = slices.Concat(stored, constants)
			return src, err
		}
		src.own = nil
	}
	tensors, met, err := effectiveWeights(stored)
	if err != nil {
		return nil, err
	}
	if src.tensors = tensors; met != nil {
		src.notef("took the effective weights under %s, and no other parametrization, as one with no tensors leaves no key; "+
			"further training does not keep that up", names.Join(met))
	}
	if declared := src.declared(arch); declared != nil && prefix == "" && src.check(*declared) == nil {
		return src, nil
	}
	if err := src.chooseNetwork(prefix); err != nil {
		return nil, err
	}
	src.dropPrefix(arch)
	if _, wide := src.shapes["block1.layer.0.bn1.weight"]; wide { // TRADES's makes a spare block, and never calls it.
		src.leaveOut("which a wide ResNet never uses", func(t torchfile.Tensor) bool { return strings.HasPrefix(bare(t.Key), "sub_block1.") })
	}
	src.widenOneLogit()
	src.rename("")
	return src, nil
}

func (src *source) notef(format string, args ...any) {
	src.notes = append(src.notes, fmt.Sprintf(format, args...))
}

// leaveOut drops some tensors, and lists them in a note.
func (src *source) leaveOut(why string, unwanted func(torchfile.Tensor) bool) {
	const mostListed = 8
	var keys []string
	src.tensors = slices.DeleteFunc(src.tensors, func(t torchfile.Tensor) bool {
		if unwanted(t) {
			keys = append(keys, t.Key)
		}
		return unwanted(t)
	})
	if len(keys) > mostListed {
		keys = append(keys[:mostListed], fmt.Sprint(len(keys)-mostListed, " more"))
	}
	if keys != nil {
		src.notef("left out %s, %s", names.Join(keys), why)
	}
}

// chooseNetwork leaves the tensors of one network, and sets its normalisation aside.
func (src *source) chooseNetwork(prefix string) (err error) {
	src.leaveOut("which no logit depends on", isBookkeeping)
	why := "which `key` does not choose"
	if prefix == outsideAverage {
		src.leaveOut(why, func(t torchfile.Tensor) bool { return averaged.MatchString(t.Key) })
		prefix = ""
	}
	if prefix == "" {
		layers := slices.DeleteFunc(slices.Clone(src.tensors), func(t torchfile.Tensor) bool { return bufferParts(t.Key) != nil && !strings.Contains(t.Key, ".") })
		if all := copies(layers); all != nil {
			if prefix, err = chooseCopy(all); err != nil {
				return err
			}
			why = fmt.Sprintf("and took the averaged weights, under %s; `key` chooses others", strings.TrimSuffix(prefix, "."))
		}
	}
	src.takeBuffers(prefix)
	src.leaveOut(why, func(t torchfile.Tensor) bool { return !strings.HasPrefix(t.Key, prefix) })
	return nil
}

// bufferParts matches the key of a normalisation's mean or standard deviation, and gives its module and its own name.
var bufferParts = regexp.MustCompile(`(?i)^(|.*\.)_?(?:(?:input|image|img|pixel|data)_)?(?:(mean|mu)|std|sigma)$`).FindStringSubmatch

var preprocessing = regexp.MustCompile(`(?i)^(0|\w*(norm|preprocess|transform)\w*)$`)

// takeBuffers finds the normalisation of the network under prefix: in a module that holds it, or in one that comes before it.
func (src *source) takeBuffers(prefix string) {
	var pair [2][]torchfile.Tensor
	layers := lists.Where(src.tensors, func(t torchfile.Tensor) bool {
		return bufferParts(t.Key) == nil && strings.HasPrefix(t.Key, prefix)
	})
	network := slices.Max(commonPrefixes(layers))
	for _, t := range src.tensors {
		if match := bufferParts(t.Key); match != nil {
			module := strings.TrimSuffix(match[1], ".")
			parent := module[:strings.LastIndexByte(module, '.')+1]
			if strings.HasPrefix(network, match[1]) || strings.HasPrefix(network, parent) && preprocessing.MatchString(module[len(parent):]) {
				which := 1 - min(len(match[2]), 1)
				pair[which] = append(pair[which], t)
			}
		}
	}
	if len(pair[0]) == 1 && len(pair[1]) == 1 {
		src.buffers = slices.Concat(pair[0], pair[1])
		src.tensors = slices.DeleteFunc(src.tensors, func(t torchfile.Tensor) bool { return t.Key == pair[0][0].Key || t.Key == pair[1][0].Key })
	}
}

// dropPrefix drops as much of the keys' common prefix as brings them nearest to the network's.
func (src *source) dropPrefix(arch string) {
	best, least := "", math.MaxInt
	prefixes := commonPrefixes(src.tensors)
	for _, prefix := range prefixes[:min(len(prefixes), 8)] {
		trial, distance := *src, 0
		trial.rename(prefix)
		if declared := src.declared(arch); declared != nil {
			distance = trial.distance(*declared)
		} else if len(prefixes) > 1 {
			_, distance = trial.nearest(arch)
		}
		if distance < least {
			best, least = prefix, distance
		}
	}
	src.rename(best)
}

// rename drops a prefix from the keys, and lists the shapes anew.
func (src *source) rename(prefix string) {
	src.tensors, src.shapes = slices.Clone(src.tensors), map[string][]int{}
	for i, t := range src.tensors {
		src.tensors[i].Key = t.Key[len(prefix):]
		src.shapes[bare(src.tensors[i].Key)] = t.Shape
	}
}

// widenOneLogit makes two logits, 0 and z, of a binary classifier's one, z.
func (src *source) widenOneLogit() {
	var heads []string
	for _, t := range src.tensors {
		if name, ok := strings.CutSuffix(t.Key, ".weight"); ok && len(t.Shape) == 2 && t.Shape[0] == 1 {
			heads = append(heads, name)
		} else if ok && len(t.Shape) == 2 && t.Shape[1] == 1 { // The one value is hidden, and no logit.
			return
		}
	}
	if len(heads) != 1 {
		return
	}
	for i, t := range src.tensors {
		if (t.Key == heads[0]+".weight" || t.Key == heads[0]+".bias") && len(t.Shape) > 0 && t.Shape[0] == 1 {
			src.tensors[i].Shape = append([]int{2}, t.Shape[1:]...)
			src.tensors[i].Derive = func(s *torch.Session) *torch.Tensor { z := t.Float32(s); return torch.Cat(0, z.ZerosLike(), z) }
		}
	}
	src.notef("%s has one output, z: took the two logits 0 and z, so that z > 0 is class 1", heads[0])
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
func (src *source) check(a models.Architecture) error { return checkpoint.CheckShapes(a, src.named(a)) }
