package models

import (
	"encoding/json"
	"errors"
	"slices"

	"gopkg.in/yaml.v3"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/models/internal/program"
)

// A Program is a network that came as a list of libtorch's operators, such as a file of torch.export.
type Program struct {
	source program.Program
	graph  *graph.Graph
	params []graph.Param
}

// MarshalJSON writes the program as a model file holds it.
func (p *Program) MarshalJSON() ([]byte, error) { return json.Marshal(p.source) }

// UnmarshalJSON reads what [Program.MarshalJSON] writes. It refuses any operator that is not on advgap's list.
func (p *Program) UnmarshalJSON(text []byte) (err error) {
	*p = Program{}
	if err := json.Unmarshal(text, &p.source); err != nil {
		return err
	}
	if err := p.source.Check(); err != nil {
		return err
	}
	p.graph, p.params, err = p.source.Lower()
	return err
}

// UnmarshalYAML refuses: people do not write programs.
func (*Program) UnmarshalYAML(*yaml.Node) error {
	return errors.New("an architecture file lists layers; give a program as its .pt2 file")
}

// Notes lists what the user of a program should hear of. p may be nil.
func (p *Program) Notes() []string {
	if p == nil {
		return nil
	}
	return p.source.Notes
}

// Recorded returns the graph of the program's own steps, and the number of images that they were recorded on.
// If chunked is true, that graph is correct on no other number.
func (p *Program) Recorded() (g *graph.Graph, batch int, chunked bool) {
	whole := p.source
	whole.Chunked = false
	g, _, _ = whole.Lower() // It has been lowered before.
	return g, whole.Steps[0].Shape[0], p.source.Chunked
}

func (p *Program) validate(a Architecture) error {
	if p.graph == nil || len(a.Layers) > 0 {
		return fault.Newf("a network has layers or a program, and not both")
	}
	if own := p.graph.Nodes[0].Shape; !slices.Equal(own, a.Input) {
		return fault.Newf("it was exported for images of %v, and takes no others", Architecture{Input: own}.InputShape())
	}
	total := 0.0
	for _, param := range p.params {
		total += number.Volume(param.Shape)
	}
	if total > maxParams || a.Classes() < 2 {
		return fault.Newf("a network needs two or more classes, and at most %d parameters", maxParams)
	}
	return nil
}
