// Package pymodule writes a model as the source of a PyTorch module.
package pymodule

import (
	_ "embed"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/models"
)

//go:embed module.py.tmpl
var moduleSource string

// Write writes the source of a PyTorch module that computes the model,
// normalisation included, and loads what checkpoint.Export writes.
func Write(path string, m *models.Model) error {
	a, n := m.Architecture, m.Normalization
	if a.Program != nil {
		return fault.Newf("it came as a program, and its state dict loads into the module that it came from; export without `module`")
	}
	for _, p := range a.Params() {
		if slices.Contains(strings.Split(p.Key, "."), "training") {
			return fault.Newf("no PyTorch module can hold %s, as PyTorch keeps the name training for itself; export without `module`", p.Key)
		}
	}
	g := a.Graph()
	if err := g.CheckDescribed("export to PyTorch"); err != nil {
		return err
	}
	source := module{Name: quote(a.Name), Input: list(a.Input, strconv.Itoa), Classes: list(m.Classes, quote)}
	if len(n.Mean) > 0 {
		number := func(v float64) string { return strconv.FormatFloat(v, 'g', -1, 64) }
		source.declare(`self.register_buffer("mean", torch.tensor(%s).view(-1, 1, 1), persistent=False)`, list(n.Mean, number))
		source.declare(`self.register_buffer("std", torch.tensor(%s).view(-1, 1, 1), persistent=False)`, list(n.Std, number))
		source.assign("x", "(x - self.mean) / self.std")
	}
	source.compute(g)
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
	return "[" + strings.Join(lists.Each(values, format), ", ") + "]"
}

func (m *module) declare(format string, args ...any) {
	m.Init = append(m.Init, fmt.Sprintf(format, args...))
}

func (m *module) assign(variable, value string) { m.Forward = append(m.Forward, variable+" = "+value) }

// compute writes a statement for each node. The variable x is used again wherever nothing more reads what it holds.
func (m *module) compute(g *graph.Graph) {
	readers, variables := g.Readers(), map[*graph.Node]string{g.Nodes[0]: "x"}
	live := map[string]bool{"x": true}
	for _, n := range g.Nodes[1:] {
		var in []string
		for _, input := range n.Inputs {
			in, readers[input] = append(in, variables[input]), readers[input]-1
			live[variables[input]] = readers[input] > 0
		}
		name := "x"
		for i := 1; live[name]; i++ {
			name = fmt.Sprint("x", i)
		}
		expression, layer := n.Python(in)
		if m.assign(name, expression); layer != "" {
			m.declare("put(self, %s, %s)", quote(n.Name()), layer)
		}
		variables[n], live[name] = name, true
	}
}
