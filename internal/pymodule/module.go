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
	"github.com/advgap/advgap/torch"
)

//go:embed module.py.tmpl
var moduleSource string

// Write writes the source of a PyTorch module that computes the model,
// normalisation included, and loads what checkpoint.Export writes.
func Write(s *torch.Session, path string, m *models.Model) error {
	a, n := m.Architecture, m.Normalization
	for _, p := range a.Params() {
		if slices.Contains(strings.Split(p.Key, "."), "training") {
			return fault.Newf("no PyTorch module can hold %s, as PyTorch keeps the name training for itself; export without `module`", p.Key)
		}
	}
	source := module{Name: quote(a.Name), Input: list(a.Input, strconv.Itoa), Classes: list(m.Classes, quote)}
	if len(n.Mean) > 0 {
		number := func(v float64) string { return strconv.FormatFloat(v, 'g', -1, 64) }
		mean, std := unusedName(m, "mean"), unusedName(m, "std")
		const buffer = `self.register_buffer("%s", torch.tensor(%s).view(-1, 1, 1), persistent=False)`
		source.declare(buffer, mean, list(n.Mean, number))
		source.declare(buffer, std, list(n.Std, number))
		source.assign("x", fmt.Sprintf("(x - self.%s) / self.%s", mean, std))
	}
	var err error
	if a.Program != nil {
		err = source.program(s, m)
	} else if err = a.Graph().CheckDescribed("export to PyTorch"); err == nil {
		err = source.compute(a.Graph(), nil)
	}
	if err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		return template.Must(template.New("module").Parse(moduleSource)).Execute(w, source)
	})
}

// A module holds the Python expressions and statements that the template lacks.
type module struct {
	Name, Input, Classes string
	Init, Forward        []string
	Program              bool
	Chunk                int // the only batch size that a program takes, or 0
}

// unusedName returns an attribute's name that is no key of the model's.
func unusedName(m *models.Model, name string) string {
	for m.Weights[name] != nil {
		name += "_"
	}
	return name
}

// A user's text enters the source only in quotes. Go's escapes are Python's too.
func quote(text string) string { return strconv.QuoteToASCII(text) }

func list[T any](values []T, format func(T) string) string {
	return "[" + strings.Join(lists.Each(values, format), ", ") + "]"
}

func (m *module) declare(format string, args ...any) {
	m.Init = append(m.Init, fmt.Sprintf(format, args...))
}

func (m *module) assign(variable, value string) { m.Forward = append(m.Forward, variable+" = "+value) }

// compute writes a statement for each node. The variable x is used again wherever nothing more reads what it holds.
// A foreign operator needs the shapes of its inputs.
func (m *module) compute(g *graph.Graph, shapes map[*graph.Node][][]int) error {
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
		expression, layer, err := n.Python(in, shapes[n])
		if err != nil {
			return err
		}
		if m.assign(name, expression); layer != "" {
			m.declare("put(self, %s, %s)", quote(n.Name()), layer)
		}
		variables[n], live[name] = name, true
	}
	return nil
}
