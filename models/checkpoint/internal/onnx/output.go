package onnx

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/torchfile"
	"github.com/advgap/advgap/models/internal/program"
	"github.com/advgap/advgap/torch"
)

// logits translates the output that holds them, and returns it as N×K. One logit z stands for the two logits 0 and z.
func (r *reader) logits(graph message) *value {
	name := r.chooseOutput(graph.list(graphOutputs))
	v, batch := r.named(name), r.Program.Steps[0].Shape[0]
	require(!v.isConstant(), "its output does not depend on the images")
	require(isReal(v.dtype), "its output %.80q is %v, not logits; remove its last step", name, v.dtype)
	classes := v.size() / batch
	require(classes > 0 && (batch == 1 || v.shape[0] == batch) && (classes == 1 || slices.Contains(v.shape, classes)),
		"it makes %v of %d images, not a row of logits for each", v.shape, batch)
	if r.SingleOutput = classes == 1; !r.SingleOutput {
		return v.reshaped(batch, classes)
	}
	last := r.Program.Step(r.ref(v))
	for last.Name() == "reshape" || last.Name() == "to" {
		last = r.Program.Step(last.Args["self"].Tensor)
	}
	if last.Name() == "sigmoid" { // A probability p stands for the logits 0 and ln(p/(1 − p)).
		require(last.Type == "", "its one output is a probability that is not in float32; remove its last sigmoid")
		v = &value{shape: last.Shape, dtype: torch.Float32, ref: last.Args["self"].Tensor}
	}
	return r.apply("constant_pad_nd", []int{batch, 2}, args{"self": v.reshaped(batch, 1), "pad": []int{1, 0}})
}

// addsZeroLogit reports whether a step is the one that makes two logits of one.
func addsZeroLogit(s program.Step) bool {
	return s.Op == "constant_pad_nd" && slices.Equal(s.Args["pad"].Ints, []int{1, 0}) && s.Number("value", 0) == 0
}

// chooseOutput returns the one that the user names, or else the one named logits, or else the only one that could be.
func (r *reader) chooseOutput(outputs []message) string {
	require(len(outputs) > 0, "it has no output")
	names := lists.Each(outputs, func(info message) string { return info.text(infoName) })
	wanted := cmp.Or(r.Output, "logits")
	for _, test := range []func(i int) bool{
		func(int) bool { return true },
		func(i int) bool { return names[i] == wanted },
		func(i int) bool { return strconv.Itoa(i) == wanted },
		func(i int) bool {
			code, dims := declared(outputs[i])
			return r.Output == "" && isReal(dtypes[code]) && len(dims) <= 2
		},
	} {
		if passed := lists.Where(span(0, len(names)), test); len(passed) == 1 {
			return names[passed[0]]
		}
	}
	failf("it has %d outputs (%s), and no single one is named %.60q; choose the logits with `output`, "+
		"by name or by position from 0", len(names), listed(outputs), wanted)
	return ""
}

// listed names the first few inputs or outputs.
func listed(infos []message) string {
	const most = 12
	return strings.Join(lists.Each(infos[:min(len(infos), most)], func(info message) string {
		return torchfile.Printable(fmt.Sprintf("%.60s", info.text(infoName)))
	}), ", ")
}
