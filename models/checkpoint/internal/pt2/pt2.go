// Package pt2 reads the archives of torch.export.save. It reads their JSON and their
// raw tensors, and never their pickles or their Python.
package pt2

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/models/checkpoint/internal/torchfile"
	"github.com/advgap/advgap/models/internal/program"
)

// A File is what an archive holds.
type File struct {
	Program   program.Program
	Tensors   []torchfile.Tensor // one for each of the program's
	Mean, Std []float64          // of a normalisation that it began with, which the program leaves out
	AnySize   bool               // whether the images' height or width is dynamic
}

// Options are those of the package checkpoint.
type Options struct {
	Output        string
	Height, Width int
}

// A reader turns the nodes of an archive into the steps of a program.
type reader struct {
	File
	Options
	document
	values map[string]*value // by their names in the archive
	module string            // of the node that is being read
	outer  string            // the module of the block that holds it
	err    error
}

func (r *reader) failf(format string, args ...any) {
	r.err = cmp.Or(r.err, fmt.Errorf(format, args...))
}

// Parse reads an archive. The tensors share content's memory.
func Parse(content []byte, o Options) (*File, error) {
	records, err := torchfile.Records(content)
	if err != nil {
		return nil, err
	}
	r := &reader{Options: o, values: map[string]*value{}}
	if err := r.decode(records); err != nil {
		return nil, err
	}
	r.readInputs(records, 16*len(content)+1<<20)
	r.readNodes()
	if r.readOutput(); r.err != nil {
		return nil, r.err
	}
	if err := r.Program.Check(); err != nil {
		return nil, err
	}
	r.liftNormalization()
	return &r.File, nil
}

func (r *reader) decode(records map[string][]byte) error {
	text, ok := records["models/model.json"]
	if !ok || string(records["byteorder"]) == "big" {
		return errors.New("this .pt2 holds no little-endian program named model, as when it is compiled; write it with torch.export.save")
	}
	var v versions
	err := json.Unmarshal(text, &v)
	switch {
	case err == nil && v.Schema.Major > schemaMajor:
		return fmt.Errorf("PyTorch %.20q wrote it in schema %d.%d, and this advgap reads up to %d; upgrade advgap", v.Torch, v.Schema.Major, v.Schema.Minor, schemaMajor)
	case err == nil && v.Schema.Major < schemaMajor:
		return fmt.Errorf("it is in the early schema %d; export it again with PyTorch 2.10 or later", v.Schema.Major)
	case err == nil:
		err = json.Unmarshal(text, &r.document)
	}
	if err != nil {
		return fmt.Errorf("its program is damaged, or in a later schema than advgap reads (%.200s); save it again, or upgrade advgap", err.Error())
	}
	return nil
}

// number is the value that a size had in the export. A dynamic one is no exception: any batch is run by [program.Program]'s own rule.
func (r *reader) number(n symInt) int {
	if n.Name != "" {
		n = r.GraphModule.Graph.SymIntValues[n.Name]
	}
	value := cmp.Or(n.Int, n.Expr.Hint.Int)
	if value == nil {
		r.failf("a size in %q depends on the images' values, which advgap cannot follow; trace the model with torch.jit.trace", r.module)
		return 0
	}
	return *value
}

func (r *reader) numbers(all []symInt) []int {
	values := make([]int, len(all))
	for i, n := range all {
		values[i] = r.number(n)
	}
	return values
}

func (r *reader) shape(name string) []int {
	return r.numbers(r.GraphModule.Graph.TensorValues[name].Sizes)
}

// readInputs reads the stored tensors, which may take up so many bytes, and adds the step of the images.
func (r *reader) readInputs(records map[string][]byte, allowance int) {
	stored := map[string]storedTensor{}
	for _, kind := range []string{"weights", "constants"} {
		var file struct{ Config map[string]storedTensor }
		if text, ok := records["data/"+kind+"/model_"+kind+"_config.json"]; ok && json.Unmarshal(text, &file) != nil {
			r.failf("its list of %s is damaged; save it again", kind)
		}
		for key, t := range file.Config {
			t.Path = "data/" + kind + "/" + t.Path
			stored[key] = t
		}
	}
	left := float64(allowance)
	for _, spec := range r.GraphModule.Signature.InputSpecs {
		if s := cmp.Or(spec.Parameter, spec.Buffer, spec.Constant); s != nil {
			key := cmp.Or(s.Parameter, s.Buffer, s.Constant)
			left -= r.addStored(*s, stored[key], records[stored[key].Path])
		} else if spec.User != nil && spec.User.Arg.Tensor != nil {
			r.addImages(spec.User.Arg.Tensor.Name)
		}
	}
	if left < 0 {
		r.failf("its tensors repeat their storage past the limit of 16 times the file's size")
	}
	if r.Program.Steps == nil {
		r.failf("it takes no images")
	}
}

func (r *reader) addImages(name string) {
	shape, dtype := r.shape(name), dtypes[r.GraphModule.Graph.TensorValues[name].DType]
	if r.Program.Steps != nil || len(shape) != 4 || !(torchfile.Tensor{DType: dtype}).IsFloat() {
		r.failf("it takes %.40q, which is %v of %v; export a model whose one input is N×C×H×W images, as floats in [0,1]", name, shape, dtype)
	}
	r.bind(name, r.Program.Add(program.Step{Op: program.Input, Shape: shape}), shape)
}

// addStored adds a tensor, and returns its bytes.
func (r *reader) addStored(spec storedSpec, stored storedTensor, storage []byte) float64 {
	key, role := torchfile.Printable(cmp.Or(spec.Parameter, spec.Buffer, spec.Constant)), program.Constant
	dtype, known := dtypes[stored.Meta.DType]
	if !known || stored.Pickled {
		r.failf("its tensor %.120q is missing, or is no plain tensor; export a model that is not quantised", key)
		return 0
	}
	t, err := torchfile.Tensor{Key: key, DType: dtype, Shape: r.numbers(stored.Meta.Sizes)}.Over(storage, r.number(stored.Meta.Offset), r.numbers(stored.Meta.Strides))
	r.err = cmp.Or(r.err, err)
	if spec.Parameter != "" && t.IsFloat() {
		role = program.Parameter
	} else if spec.Persistent || spec.Parameter != "" {
		role = program.Buffer
	}
	r.bind(spec.Arg.Name, program.Ref{Key: key}, t.Shape)
	if strings.HasSuffix(key, ".num_batches_tracked") { // Only training counts them.
		r.values[spec.Arg.Name].unused = true
		return 0
	}
	r.Tensors, r.Program.Tensors = append(r.Tensors, t), append(r.Program.Tensors, program.Tensor{Key: key, Shape: t.Shape, Role: role})
	return number.Volume(t.Shape) * float64(dtype.Size())
}

// readOutput makes the first of the model's own outputs the last step, as N×K logits. One logit z stands for the two logits 0 and z.
func (r *reader) readOutput() {
	var outputs []named
	for i, spec := range r.GraphModule.Signature.OutputSpecs {
		if all := r.GraphModule.Graph.Outputs; spec["user_output"] != nil && i < len(all) {
			outputs = append(outputs, all[i].tensors()...)
		}
	}
	if len(outputs) == 0 {
		r.failf("it returns no tensor")
	}
	if r.err != nil {
		return
	}
	if len(outputs) > 1 {
		r.notef("it returns %d tensors, and the first is taken for the logits", len(outputs))
	}
	logits, shape, n := r.read(outputs[0].Name), r.shape(outputs[0].Name), r.Program.Steps[0].Shape[0]
	classes := number.Product(shape) / max(n, 1)
	if len(shape) > 2 && classes != slices.Max(shape[1:]) || n > 1 && (len(shape) == 0 || shape[0] != n) {
		r.failf("it makes %v of %d images, not a row of logits for each", shape, n)
	}
	if r.module = ""; len(shape) != 2 || logits.Step < 2 {
		logits = r.reshape(logits, []int{n, classes})
	}
	if r.Program.Steps = r.Program.Steps[:logits.Step]; classes == 1 {
		if r.Program.Step(logits).Name() == "sigmoid" {
			r.failf("its one output is a probability, not a logit; remove its last sigmoid")
		}
		r.step("constant_pad_nd", []int{n, 2}, args{"self": {Tensor: logits}, "pad": {Ints: []int{1, 0}}})
	}
}

func (r *reader) notef(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(r.Program.Notes, note) {
		r.Program.Notes = append(r.Program.Notes, note)
	}
}
