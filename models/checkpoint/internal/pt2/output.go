package pt2

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/torchfile"
)

// An output is a tensor that the model returns.
type output struct {
	name     string // its keys, fields or positions from the outermost in, with dots between
	position int
	*value
}

// readOutput makes the logits the last step, as N×K. One logit z stands for the two logits 0 and z.
func (r *reader) readOutput() {
	if r.module = ""; r.err != nil {
		return
	}
	chosen := r.choose(r.outputs())
	if r.err != nil {
		return
	}
	logits, n := r.current(chosen.value), r.Program.Steps[0].Shape[0]
	classes := number.Product(chosen.shape) / max(n, 1)
	if !r.hasRows(chosen) {
		r.failf("it makes %v of %d images, not a row of logits for each", chosen.shape, n)
	}
	if len(chosen.shape) != 2 || logits.Step < 2 {
		logits = r.reshape(logits, []int{n, classes})
	}
	if classes == 1 {
		last := r.Program.Step(logits)
		for last.Name() == "reshape" || last.Name() == "squeeze" || last.Name() == "to" {
			last = r.Program.Step(last.Args["self"].Tensor)
		}
		if last.Name() == "sigmoid" && last.Type == "" { // A probability p stands for the logits 0 and ln(p/(1 − p)).
			logits = r.reshape(last.Args["self"].Tensor, []int{n, 1})
		} else if last.Name() == "sigmoid" {
			r.failf("its one output is a probability that is not in float32; remove its last sigmoid")
		}
		logits = r.step("constant_pad_nd", []int{n, 2}, args{"self": {Tensor: logits}, "pad": {Ints: []int{1, 0}}})
	}
	changed := r.drifting()
	r.Program.EndAt(logits)
	if i := slices.IndexFunc(changed, func(key string) bool { return r.measured[key] || r.Program.Reads(key) }); i >= 0 {
		r.failf("each call changes its tensor %.120q, which its logits depend on, so it is no fixed classifier; "+
			"if that is meant for training alone, export the model after model.eval()", changed[i])
	}
}

// hasRows reports whether an output holds one vector for each image.
func (r *reader) hasRows(o output) bool {
	n := r.Program.Steps[0].Shape[0]
	if len(o.shape) > 2 && number.Product(o.shape)/max(n, 1) != slices.Max(o.shape[1:]) {
		return false
	}
	return n <= 1 || len(o.shape) > 0 && o.shape[0] == n
}

func (r *reader) outputs() (all []output) {
	var names []string
	if calls := r.GraphModule.Calls; len(calls) > 0 && calls[0].Signature != nil {
		var root tree
		if json.Unmarshal([]byte(calls[0].Signature.Outputs), &[]any{new(int), &root}) == nil {
			names = r.leaves(root, "")
		}
	}
	position := 0
	for i, spec := range r.GraphModule.Signature.OutputSpecs {
		if spec.User == nil || i >= len(r.Outputs) {
			continue
		}
		if t := r.Outputs[i].Tensor; t != nil {
			o := output{strconv.Itoa(position), position, r.variable(t.Name).value}
			if position < len(names) {
				o.name = torchfile.Printable(names[position])
			}
			all = append(all, o)
		}
		position++
	}
	return all
}

// leaves names each leaf of a tree.
func (r *reader) leaves(t tree, path string) (names []string) {
	if t.Type == nil {
		return []string{strings.TrimPrefix(path, ".")}
	}
	keys := r.keys(t)
	for i, child := range t.Children {
		key := strconv.Itoa(i)
		if len(keys) == len(t.Children) {
			key = keys[i]
		}
		names = append(names, r.leaves(child, path+"."+key)...)
	}
	return names
}

// keys lists the names of a tree's children, if they have any. The context of a named tuple is its class. That
// of a dict or an output class of transformers is JSON of its keys, and that of a dataclass begins with its fields.
func (r *reader) keys(t tree) (keys []string) {
	var context string
	var list []any
	if json.Unmarshal(t.Context, &context) != nil || json.Unmarshal([]byte(context), &list) != nil || len(list) == 0 {
		return r.GraphModule.NamedTuples[context].Fields
	}
	if fields, nested := list[0].([]any); nested {
		list = fields
	}
	for _, key := range list {
		keys = append(keys, fmt.Sprint(key))
	}
	return keys
}

// choose returns the output that the user names, or else the one named logits, or else the only one that could be logits.
func (r *reader) choose(all []output) output {
	if len(all) == 0 {
		r.failf("it returns no tensor")
		return output{}
	}
	wanted := cmp.Or(r.Output, "logits")
	tests := []func(output) bool{
		func(output) bool { return true },
		func(o output) bool { return o.name == wanted },
		func(o output) bool { return strconv.Itoa(o.position) == wanted },
		func(o output) bool {
			return strings.HasSuffix(strings.ToLower("."+o.name), strings.ToLower("."+wanted))
		},
		func(o output) bool { return r.Output == "" && o.kind.IsReal() && r.hasRows(o) },
	}
	for _, test := range tests {
		if passed := slices.DeleteFunc(slices.Clone(all), func(o output) bool { return !test(o) }); len(passed) == 1 {
			return passed[0]
		}
	}
	const mostListed = 12
	var listed []string
	for _, o := range all[:min(len(all), mostListed)] {
		listed = append(listed, fmt.Sprintf("%.60s of shape %v", o.name, o.shape))
	}
	r.failf("it returns %d tensors (%s), and no single one is named %.60q; choose the logits with `output`, by name or by position from 0",
		len(all), strings.Join(listed, ", "), wanted)
	return output{}
}
