// Package onnx translates an ONNX model to a program. It runs nothing in the file: an operator is either one of
// the table's, or refused.
package onnx

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/torchfile"
	"github.com/advgap/advgap/models/internal/program"
	"github.com/advgap/advgap/torch"
)

const (
	firstOpset = 7         // Before it, operators broadcast in another way.
	maxEntries = 200_000   // of a list in the file, and of the nodes in all its graphs
	maxPorts   = 1024      // of a node's inputs, and of its outputs
	maxDims    = 8         // of a tensor
	maxValues  = 1 << 36   // in a tensor
	spareBytes = 256 << 20 // that constants may take, beyond 16 times the size of the files
)

// A File is what a model holds.
type File struct {
	Program   program.Program
	Tensors   []torchfile.Tensor // one for each of the program's
	Mean, Std []float64          // of a normalisation that it began with, which the program leaves out
	AnySize   bool               // whether the options may choose the images' shape

	ChannelsLast bool    // whether the file takes an image in H, W, C order
	InputScale   float64 // what it takes for a pixel of 1
	SingleOutput bool    // whether it gives one number, which the program turns into two logits
}

// Options are those of the package checkpoint.
type Options struct {
	Output string
	Input  data.Shape // A size of 0 is not known.

	// External returns the content of one of the files that [ExternalFiles] lists.
	External func(location string) ([]byte, error)
}

// A reader translates the nodes that the logits need, each when its result is first read.
type reader struct {
	File
	Options
	session *torch.Session // on the CPU, for computing constants
	opset   int

	initializers map[string]message
	producers    map[string]*node
	nodes        []*node
	values       map[string]*value // nil while the value is being translated
	stored       map[string]*value // by the program's key
	external     map[string][]byte // nil until it is read
	allowance    float64           // the bytes that constants may still take
	current      *node
}

// A refusal unwinds the reader from wherever it finds a fault.
type refusal struct{ error }

func failf(format string, args ...any) { panic(refusal{fmt.Errorf(format, args...)}) }

func require(holds bool, format string, args ...any) {
	if !holds {
		failf(format, args...)
	}
}

// catch returns the refusal that f unwinds with.
func catch(f func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case refusal:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	f()
	return nil
}

// Sniff reports whether content begins as a model does: with the version of the format, and then another field.
func Sniff(head []byte) bool {
	return len(head) > 2 && head[0] == 0x08 && head[1] > 0 && head[1] < 32 &&
		bytes.IndexByte([]byte("\x12\x1a\x22\x28\x32\x3a\x42"), head[2]) >= 0
}

// ExternalFiles lists the files that hold a model's weights, as it names them.
func ExternalFiles(content []byte) (locations []string, err error) {
	err = catch(func() { locations = slices.Sorted(maps.Keys(externalFiles(message(content).child(modelGraph)))) })
	return locations, err
}

// usualSides are tried in turn where neither the file nor the options give the images' size.
var usualSides = []int{224, 32, 28}

// Parse reads a model. The tensors may share content's memory.
func Parse(content []byte, o Options) (_ *File, first error) {
	for _, side := range usualSides {
		r := &reader{Options: o, allowance: 16*float64(len(content)) + spareBytes}
		guessed := false
		err := torch.Run(torch.CPU, func(s *torch.Session) error {
			r.session = s
			return catch(func() {
				graph := r.readModel(content)
				guessed = r.addImages(content, side)
				r.finish(r.logits(graph))
			})
		})
		if err == nil {
			return &r.File, nil
		}
		if r.current != nil {
			err = fmt.Errorf("%v: %w", r.current, err)
		}
		if !guessed || first != nil && err.Error() == first.Error() { // The size is not the cause.
			return nil, err
		}
		first = cmp.Or(first, err)
	}
	return nil, fmt.Errorf("%w (it leaves the size of its images open, and none of %v fits; "+
		"give advgap import the `size`)", first, usualSides)
}

// readModel indexes a model's graph, and returns it.
func (r *reader) readModel(model message) (graph message) {
	graph = model.child(modelGraph)
	require(len(graph) > 0, "it is no ONNX model, as it has no graph")
	for _, opset := range model.list(modelOpsets) {
		if isStandard(opset.text(opsetDomain)) {
			r.opset = opset.int(opsetVersion)
		}
	}
	require(r.opset >= firstOpset, "it has opset %d, and advgap reads %d and later; export it again, "+
		"or use onnx.version_converter", r.opset, firstOpset)
	r.initializers, r.producers = map[string]message{}, map[string]*node{}
	r.values, r.stored, r.external = map[string]*value{}, map[string]*value{}, externalFiles(graph)
	r.index(graph)
	return graph
}

func isStandard(domain string) bool { return domain == "" || domain == "ai.onnx" }

// index notes where each of a graph's names comes from.
func (r *reader) index(graph message) {
	claim := func(name string) {
		_, initializer := r.initializers[name]
		require(!initializer && r.producers[name] == nil, "it is damaged: it defines %.80q twice", name)
		require(len(r.initializers)+len(r.producers) < maxEntries, "it is over the limit of %d tensors", maxEntries)
	}
	for _, tensor := range graph.list(graphInitializers) {
		name := tensor.text(tensorName)
		claim(name)
		r.initializers[name] = tensor
	}
	for _, encoded := range graph.list(graphNodes) {
		n := r.newNode(encoded)
		r.nodes = append(r.nodes, n)
		for _, name := range n.outputs {
			if name != "" {
				claim(name)
				r.producers[name] = n
			}
		}
	}
}

// named returns the value of a name.
func (r *reader) named(name string) *value {
	v, begun := r.values[name]
	if begun {
		require(v != nil, "it is damaged: %.80q is computed from itself", name)
		return v
	}
	r.values[name] = nil
	if tensor, stored := r.initializers[name]; stored {
		v = r.readTensor(tensor)
	} else {
		n, outer := r.producers[name], r.current
		require(n != nil, "it reads %.80q, which is neither a node's output nor a dense tensor of the file", name)
		r.current = n
		v = n.translate(slices.Index(n.outputs, name))
		r.current = outer
	}
	r.values[name] = v
	return v
}

// finish ends the program at the logits, and gives it the form that lowers to layers.
func (r *reader) finish(logits *value) {
	p := &r.Program
	p.EndAt(r.ref(logits))
	if err := p.Check(); err != nil {
		panic(refusal{err})
	}
	r.liftNormalization()
	r.fuseScalesAndShifts()
	r.nameLayers()
	for _, t := range p.Tensors {
		tensor := *r.stored[t.Key].tensor
		tensor.Key = t.Key
		r.Tensors = append(r.Tensors, tensor)
	}
}
