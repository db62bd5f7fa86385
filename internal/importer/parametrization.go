package importer

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/torchfile"
	"github.com/advgap/advgap/torch"
)

// A parametrization computes a weight from other tensors, the first of which has its shape.
type parametrization struct {
	name   string
	hooked []string // what torch.nn.utils adds to the weight's key, for each part
	listed []string // each part's key in torch.nn.utils.parametrize's list
	fits   func(weight []int, others [][]int) bool
	weight func(parts []*torch.Tensor) *torch.Tensor
}

var parametrizations = []parametrization{
	{
		name: "spectral norm", hooked: []string{"_orig", "_u", "_v"}, listed: []string{"original", "0._u", "0._v"},
		fits: func(w []int, uv [][]int) bool {
			return len(w) > 1 && len(uv[0]) == 1 && slices.Contains(w, uv[0][0]) && slices.Equal(uv[1], []int{number.Product(w) / max(1, uv[0][0])})
		},
		weight: func(p []*torch.Tensor) *torch.Tensor { return p[0].Div(storedSigma(p[0], p[1], p[2])) },
	},
	{
		name: "weight norm", hooked: []string{"_v", "_g"}, listed: []string{"original1", "original0"},
		fits: func(v []int, g [][]int) bool {
			return len(g[0]) == 0 || slices.EqualFunc(v, g[0], func(n, m int) bool { return m == 1 || m == n })
		},
		// The weight is g·v/‖v‖, with a norm for each element of g.
		weight: func(p []*torch.Tensor) *torch.Tensor {
			v, g := p[0], p[1]
			return v.Mul(g.Div(v.Session().Call("sum_to_size", v.Square(), g.Shape())[0].Sqrt()))
		},
	},
	{
		name: "pruning", hooked: []string{"_orig", "_mask"}, listed: []string{"original", "0.mask"},
		fits:   func(w []int, mask [][]int) bool { return slices.Equal(w, mask[0]) },
		weight: func(p []*torch.Tensor) *torch.Tensor { return p[0].Mul(p[1]) },
	},
}

// storedSigma is uᵀWv, by which PyTorch divides in evaluation mode. The file does not say which dimension
// gives W's rows. It is the first that fits u, unless u and v are plainly the singular vectors of another.
func storedSigma(weight, u, v *torch.Tensor) (sigma *torch.Tensor) {
	for dim, size := range weight.Shape() {
		if size == u.Len() {
			wv := weight.Session().Call("movedim.int", weight, dim, 0)[0].Flatten(1).MatMul(v)
			if s := u.MatMul(wv); sigma == nil || s.Item() > max(sigma.Item(), 0.95*wv.Norm(2).Item()) {
				sigma = s
			}
		}
	}
	return sigma
}

// listedKey matches a key of torch.nn.utils.parametrize: the layer, the tensor's name and the part.
var listedKey = regexp.MustCompile(`^(|.*\.)parametrizations\.([^.]+)\.(.+)$`)

// effectiveWeights replaces the parts of each parametrized tensor by the tensor, and lists what it met.
func effectiveWeights(stored []torchfile.Tensor) (tensors []torchfile.Tensor, met []string, err error) {
	dict := stateDict{tensors: map[string]torchfile.Tensor{}}
	for _, t := range stored {
		if _, twice := dict.tensors[t.Key]; twice {
			return nil, nil, fmt.Errorf("two of its tensors have the key %s", t.Key)
		}
		dict.keys, dict.tensors[t.Key] = append(dict.keys, t.Key), t
	}
	for changed := true; changed; { // One parametrization may be applied to a part of another.
		changed = false
		for _, p := range parametrizations {
			for i := range dict.keys {
				if dict.resolve(i, p) {
					changed, met = true, lists.AddNew(met, p.name)
				}
			}
		}
	}
	for _, key := range dict.keys {
		if t, kept := dict.tensors[key]; kept && listedKey.MatchString(key) {
			return nil, nil, fmt.Errorf("%s is of a parametrization that the file does not spell out; in Python, call "+
				"torch.nn.utils.parametrize.remove_parametrizations on that layer, and save the state dict again", key)
		} else if kept {
			tensors = append(tensors, t)
		}
	}
	return tensors, met, nil
}

// A stateDict keeps its keys' order. A key that has no tensor is gone.
type stateDict struct {
	keys    []string
	tensors map[string]torchfile.Tensor
}

// resolve applies p if the key at i is that of its first part.
func (d stateDict) resolve(i int, p parametrization) bool {
	name, hooked := strings.CutSuffix(d.keys[i], p.hooked[0])
	stem, suffixes := name, p.hooked
	if match := listedKey.FindStringSubmatch(d.keys[i]); match != nil && match[3] == p.listed[0] {
		name, stem, suffixes = match[1]+match[2], strings.TrimSuffix(d.keys[i], p.listed[0]), p.listed
	} else if !hooked {
		return false
	}
	var parts []torchfile.Tensor
	var shapes [][]int
	for _, suffix := range suffixes {
		part, ok := d.tensors[stem+suffix]
		if !ok {
			return false
		}
		parts, shapes = append(parts, part), append(shapes, part.Shape)
	}
	if _, taken := d.tensors[name]; taken || !p.fits(shapes[0], shapes[1:]) {
		return false
	}
	for _, part := range parts {
		delete(d.tensors, part.Key)
	}
	if stem != name && d.advance(stem) {
		name = stem + "original"
	}
	d.keys[i], d.tensors[name] = name, torchfile.Tensor{Key: name, DType: parts[0].DType, Shape: shapes[0], Derive: func(s *torch.Session) *torch.Tensor {
		return p.weight(lists.Each(parts, func(part torchfile.Tensor) *torch.Tensor { return part.Float32(s) }))
	}}
	return true
}

// advance numbers the further parametrizations of a list from 0, once its first is applied, and reports whether there are any.
func (d stateDict) advance(list string) (more bool) {
	moved := map[string]torchfile.Tensor{}
	for i, key := range d.keys {
		rest, listed := strings.CutPrefix(key, list)
		place, part, _ := strings.Cut(rest, ".")
		if n, err := strconv.Atoi(place); listed && err == nil {
			t, kept := d.tensors[key]
			delete(d.tensors, key)
			if d.keys[i] = ""; kept {
				t.Key = fmt.Sprintf("%s%d.%s", list, n-1, part)
				d.keys[i], moved[t.Key] = t.Key, t
			}
		}
	}
	maps.Copy(d.tensors, moved)
	return len(moved) > 0
}
