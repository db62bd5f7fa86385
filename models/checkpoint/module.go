package checkpoint

import (
	"cmp"
	_ "embed"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/models"
)

//go:embed module.py.tmpl
var moduleSource string

// ExportModule writes the source of a PyTorch module that computes the model,
// normalisation included, and loads what [Export] writes.
func ExportModule(path string, m *models.Model) error {
	a, n := m.Architecture, m.Normalization
	for _, p := range a.Params() {
		if slices.Contains(strings.Split(p.Key, "."), "training") {
			return fault.Newf("no PyTorch module can hold %s, as PyTorch keeps the name training for itself; export without `module`", p.Key)
		}
	}
	source := module{Name: quote(a.Name), Input: list(a.Input, strconv.Itoa), Classes: list(m.Classes, quote)}
	if len(n.Mean) > 0 {
		number := func(v float64) string { return strconv.FormatFloat(v, 'g', -1, 64) }
		source.declare(`self.register_buffer("mean", torch.tensor(%s).view(-1, 1, 1), persistent=False)`, list(n.Mean, number))
		source.declare(`self.register_buffer("std", torch.tensor(%s).view(-1, 1, 1), persistent=False)`, list(n.Std, number))
		source.assign("x", "(x - self.mean) / self.std")
	}
	source.sequence(a.Layers, a.Input, "x", "x")
	return atomicfile.Write(path, func(w io.Writer) error {
		return template.Must(template.New("module").Parse(moduleSource)).Execute(w, source)
	})
}

// A module holds the Python expressions and statements that the template lacks.
type module struct {
	Name, Input, Classes string
	Init, Forward        []string
}

// quote is the only way that a user's text enters the source. Go's escapes are Python's too.
func quote(text string) string { return strconv.QuoteToASCII(text) }

func list[T any](values []T, format func(T) string) string {
	items := make([]string, len(values))
	for i, v := range values {
		items[i] = format(v)
	}
	return "[" + strings.Join(items, ", ") + "]"
}

func boolean(b bool) string {
	if b {
		return "True"
	}
	return "False"
}

func (m *module) declare(format string, args ...any) {
	m.Init = append(m.Init, fmt.Sprintf(format, args...))
}

func (m *module) assign(variable, value string) { m.Forward = append(m.Forward, variable+" = "+value) }

// sequence applies layers to the variable from, using the variable into, and
// returns the one that holds the result.
func (m *module) sequence(layers models.Sequence, in []int, from, into string) string {
	branches := func(all []models.Sequence) (results []string) {
		for i, branch := range all {
			results = append(results, m.sequence(branch, in, from, fmt.Sprintf("%s_%d", into, i)))
		}
		return results
	}
	for _, layer := range layers {
		switch l := layer.(type) {
		case models.Sequence:
			m.assign(into, m.sequence(l, in, from, into))
		case models.Sum:
			m.assign(into, strings.Join(branches(l), " + "))
		case models.Concat:
			m.assign(into, "torch.cat(["+strings.Join(branches(l), ", ")+"], 1)")
		default:
			m.assign(into, m.apply(layer, in, from))
		}
		in, _ = layer.Output(in)
		from = into
	}
	return from
}

// apply returns the expression of a layer that holds no others, applied to x.
func (m *module) apply(layer models.Layer, in []int, x string) string {
	weighted := func(name, format string, args ...any) string {
		m.declare("put(self, %s, nn.%s)", quote(name), fmt.Sprintf(format, args...))
		return fmt.Sprintf("layer(self, %s)(%s)", quote(name), x)
	}
	function := func(format string, args ...any) string { return "nn.functional." + fmt.Sprintf(format, args...) }
	switch l := layer.(type) {
	case models.Conv:
		return weighted(l.Name, "Conv2d(%d, %d, %d, stride=%d, padding=%d, bias=%s)", in[0], l.Out, l.Kernel, l.Stride, l.Padding, boolean(l.Bias))
	case models.Linear:
		return weighted(l.Name, "Linear(%d, %d, bias=%s)", in[0], l.Out, boolean(l.Bias))
	case models.BatchNorm:
		return weighted(l.Name, "BatchNorm%dd(%d, eps=%g)", min(len(in), 2), in[0], cmp.Or(l.Eps, 1e-5))
	case models.Activation:
		if name, slope, ok := strings.Cut(string(l), ":"); ok {
			return function("%s(%s, %s)", name, x, slope)
		}
		return function("%s(%s)", string(l), x)
	case models.MaxPool:
		return function("max_pool2d(%s, %d, stride=%d, padding=%d)", x, l.Kernel, cmp.Or(l.Stride, l.Kernel), l.Padding)
	case models.AvgPool:
		return function("avg_pool2d(%s, %d, stride=%d, padding=%d, count_include_pad=%s)", x, l.Kernel, cmp.Or(l.Stride, l.Kernel), l.Padding, boolean(l.CountPadding))
	case models.GlobalAvgPool:
		return function("adaptive_avg_pool2d(%s, 1)", x)
	case models.Subsample:
		return function("pad(%s[:, :, ::%d, ::%[2]d], (0, 0, 0, 0, %d, %[3]d))", x, l.Stride, l.PadChannels)
	case models.LRN:
		return function("local_response_norm(%s, %d, alpha=%g, beta=%g, k=%g)", x, l.Size, l.Alpha, l.Beta, l.K)
	case models.Dropout:
		return function("dropout(%s, %g, self.training)", x, l.P)
	case models.Flatten:
		return x + ".flatten(1)"
	}
	panic("no PyTorch form for a layer of kind " + models.Kind(layer))
}
