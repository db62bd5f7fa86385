package pymodule

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// program writes a model that is a list of libtorch's operators. One pass shows where the batch lies in each
// shape, and that libtorch knows each operator and argument.
func (m *module) program(s *torch.Session, model *models.Model) error {
	g, batch, chunked := model.Architecture.Program.Recorded()
	m.Program = true
	images := 3
	if chunked {
		m.Chunk, images = batch, batch
	} else if batch == images {
		images = 2
	}
	err := s.Scope(func() error {
		shapes := map[*graph.Node][][]int{}
		x := s.Rand(slices.Concat([]int{images}, g.Nodes[0].Shape)...)
		g.Run(x, func(n *graph.Node, in ...*torch.Tensor) *torch.Tensor {
			shapes[n] = lists.Each(in, (*torch.Tensor).Shape)
			return n.Forward(model.Weights, graph.Evaluation, in...)
		})
		err := m.compute(g, shapes)
		m.holdTensors(g, model)
		return err
	})
	if err != nil && !fault.OutOfMemory(err) {
		return fault.Newf("its program cannot be written as a module: %w", err)
	}
	return err
}

// holdTensors declares the tensors that belong to no layer. A constant's values are in the source,
// since the state dict leaves them out.
func (m *module) holdTensors(g *graph.Graph, model *models.Model) {
	inLayer := map[string]bool{}
	for _, n := range g.Nodes {
		_, foreign := n.Op.(*graph.Foreign)
		for _, p := range n.Params() {
			inLayer[p.Key] = !foreign
		}
	}
	for _, p := range model.Architecture.Params() {
		if inLayer[p.Key] {
			continue
		}
		w, shape := model.Weights[p.Key], list(p.Shape, strconv.Itoa)
		value, role := fmt.Sprintf("torch.zeros(%s, dtype=torch.%v)", shape, w.DType()), "parameter"
		if p.Unlisted {
			role = "constant"
		} else if p.Exact {
			role = "buffer"
		}
		if p.Unlisted && w.Numel() > 0 {
			value = fmt.Sprintf("torch.frombuffer(bytearray(b64decode(%q)), dtype=torch.%v).reshape(%s)",
				base64.StdEncoding.EncodeToString(w.Bytes()), w.DType(), shape)
		}
		m.declare("hold(self, %s, %s, %q)", quote(p.Key), value, role)
		if norm, ok := strings.CutSuffix(p.Key, ".running_var"); ok && !p.Unlisted {
			m.declare(`hold(self, %s, torch.tensor(0), "buffer")`, quote(norm+".num_batches_tracked"))
		}
	}
}
