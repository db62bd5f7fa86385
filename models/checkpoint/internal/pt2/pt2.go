// Package pt2 reads the archives of torch.export.save. It reads their JSON and their
// raw tensors, and never their pickles or their Python.
package pt2

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/torchfile"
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
	scope
	sizes
	stored map[string]storedValue // by key
	module string                 // of the node that is being read
	err    error
}

// A storedValue is a parameter, a buffer or a constant.
type storedValue struct {
	torchfile.Tensor
	role  program.Role
	first program.Ref // what it is as a call begins
	value *value      // and as the nodes so far have left it
}

func (r *reader) failf(format string, args ...any) {
	r.err = cmp.Or(r.err, fmt.Errorf(format, args...))
}

// refusef refuses what the current node's module does.
func (r *reader) refusef(format string, args ...any) {
	r.failf("%s %s", program.Place(r.module), fmt.Sprintf(format, args...))
}

// Parse reads an archive. The tensors share content's memory.
func Parse(content []byte, o Options) (*File, error) {
	records, err := torchfile.Records(content)
	if err != nil {
		return nil, err
	}
	r := &reader{Options: o, stored: map[string]storedValue{}, sizes: sizes{symbols: map[string]float64{}, measured: map[string]bool{}}}
	if err := r.decode(records); err != nil {
		return nil, err
	}
	r.scope = scope{graph: r.GraphModule.Graph, variables: map[string]*variable{}}
	r.readInputs(records, 16*len(content)+1<<20)
	r.readNodes()
	if r.readOutput(); r.err != nil {
		return nil, r.err
	}
	if err := r.Program.Check(); err != nil {
		return nil, err
	}
	floats := func(key string) []float64 { return r.stored[key].Floats() }
	r.Mean, r.Std = r.Program.LiftNormalization(floats, program.MaxShift)
	for _, t := range r.Program.Tensors {
		r.Tensors = append(r.Tensors, r.stored[t.Key].Tensor)
	}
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
	for _, spec := range r.GraphModule.Signature.InputSpecs {
		if spec.User != nil && spec.User.Arg.Tensor != nil {
			r.addImages(spec.User.Arg.Tensor.Name)
		}
	}
	if r.Program.Steps == nil {
		r.failf("it takes no images")
	}
	left := float64(allowance)
	for _, spec := range r.GraphModule.Signature.InputSpecs {
		if s := cmp.Or(spec.Parameter, spec.Buffer, spec.Constant); s != nil {
			key := cmp.Or(s.Parameter, s.Buffer, s.Constant)
			left -= r.addStored(*s, stored[key], records[stored[key].Path])
		}
	}
	if left < 0 {
		r.failf("its tensors repeat their storage past the limit of 16 times the file's size")
	}
}

// addImages adds the first step. The images come in float32, and are cast to the type that the export takes.
func (r *reader) addImages(name string) {
	meta := r.TensorValues[name]
	if kind, known := typeOf(meta.DType); r.Program.Steps != nil || len(meta.Sizes) != 4 || !known || !kind.IsReal() {
		r.failf("it takes %.40q, which is %v of %v; export a model whose one input is N×C×H×W images, as floats in [0,1]",
			name, r.numbers(meta.Sizes), dtypes[meta.DType])
		return
	}
	r.chooseSize(meta.Sizes)
	l := r.layoutOf(name)
	r.bind(name, r.cast(r.Program.Add(program.Step{Op: program.Input, Shape: l.shape}), l.kind), l)
}

// addStored adds a tensor, and returns its bytes.
func (r *reader) addStored(spec storedSpec, stored storedTensor, storage []byte) float64 {
	key, role := spec.key(), program.Constant
	dtype, known := dtypes[stored.Meta.DType]
	if !known || stored.Pickled {
		r.failf("its tensor %.120q is missing, or is no plain tensor; export a model that is not quantised", key)
		return 0
	}
	t := torchfile.Tensor{Key: key, DType: dtype, Shape: r.numbers(stored.Meta.Sizes)}
	t, err := t.Over(storage, r.number(stored.Meta.Offset), r.numbers(stored.Meta.Strides))
	r.err = cmp.Or(r.err, err)
	if spec.Parameter != "" && t.IsFloat() {
		role = program.Parameter
	} else if spec.Persistent || spec.Parameter != "" {
		role = program.Buffer
	}
	if strings.HasSuffix(key, ".num_batches_tracked") { // Only training reads it, so it is dropped as a constant is.
		role = program.Constant
	}
	r.stored[key] = storedValue{Tensor: t}
	ref, l := program.Ref{Key: key}, r.layoutOf(spec.Arg.Name)
	r.Program.Tensors = append(r.Program.Tensors, program.Tensor{Key: key, Shape: t.Shape, Role: role, Type: r.typeOf(ref)})
	ref = r.cast(ref, l.kind)
	r.stored[key] = storedValue{t, role, ref, r.bind(spec.Arg.Name, ref, l)}
	return number.Volume(t.Shape) * float64(dtype.Size())
}

func (s storedSpec) key() string {
	return torchfile.Printable(cmp.Or(s.Parameter, s.Buffer, s.Constant))
}
