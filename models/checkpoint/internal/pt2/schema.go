package pt2

import (
	"encoding/json"
	"strings"

	"github.com/advgap/advgap/internal/torchfile"
	"github.com/advgap/advgap/models/internal/program"
	"github.com/advgap/advgap/torch"
)

// These are the parts of PyTorch's schema that are read. Its unions are objects with one key.

// schemaMajor is the version that PyTorch 2.10 and later write. Minor versions only add to it.
const schemaMajor = 8

type document struct {
	GraphModule struct {
		Graph     graph
		Signature struct {
			InputSpecs  []inputSpec  `json:"input_specs"`
			OutputSpecs []outputSpec `json:"output_specs"`
		}
		Calls       []struct{ Signature *callSignature } `json:"module_call_graph"` // the model's own is first
		NamedTuples map[string]struct {
			Fields []string `json:"field_names"`
		} `json:"treespec_namedtuple_fields"`
	} `json:"graph_module"`
	Ranges map[string]sizeRange `json:"range_constraints"` // by symbol
	Guards []string             `json:"guards_code"`       // conditions on the images' shape, in Python
}

type callSignature struct {
	Outputs string `json:"out_spec"` // JSON of a version and a [tree]
}

// A tree is how a model's outputs are nested.
type tree struct {
	Type     *string // nil for a leaf
	Context  json.RawMessage
	Children []tree `json:"children_spec"`
}

type sizeRange struct {
	Min *int `json:"min_val"`
	Max *int `json:"max_val"`
}

type graph struct {
	Inputs, Outputs []argument
	Nodes           []node
	TensorValues    map[string]tensorMeta `json:"tensor_values"`
	SymInts         map[string]symbolic   `json:"sym_int_values"`
	SymFloats       map[string]symbolic   `json:"sym_float_values"`
	SymBools        map[string]symbolic   `json:"sym_bool_values"`
}

type versions struct {
	Schema struct{ Major, Minor int } `json:"schema_version"`
	Torch  string                     `json:"torch_version"`
}

type named struct{ Name string }

type storedSpec struct {
	Arg        named
	Parameter  string `json:"parameter_name"`
	Buffer     string `json:"buffer_name"`
	Constant   string `json:"tensor_constant_name"`
	Persistent bool
}

type inputSpec struct {
	Parameter, Buffer *storedSpec
	Constant          *storedSpec             `json:"tensor_constant"`
	User              *struct{ Arg argument } `json:"user_input"`
}

type outputSpec struct {
	User      json.RawMessage `json:"user_output"`
	Buffer    *storedSpec     `json:"buffer_mutation"`
	Parameter *storedSpec     `json:"parameter_mutation"`
}

type node struct {
	Target string
	Inputs []struct {
		Name string
		Arg  argument
	}
	Outputs  []argument
	Metadata struct {
		Modules string `json:"nn_module_stack"`
	}
}

// module is the innermost module that made the call.
func (n node) module() string {
	stack := strings.Split(n.Metadata.Modules, ";")
	if fields := strings.Split(stack[len(stack)-1], ","); len(fields) > 1 {
		return torchfile.Printable(fields[1])
	}
	return ""
}

type argument struct {
	None      bool                   `json:"as_none"`
	Tensor    *named                 `json:"as_tensor"`
	Tensors   []named                `json:"as_tensors"`
	Optional  []argument             `json:"as_optional_tensors"`
	Int       *int                   `json:"as_int"`
	Ints      []int                  `json:"as_ints"`
	SymInt    *symbolic              `json:"as_sym_int"`
	SymInts   []symbolic             `json:"as_sym_ints"`
	SymFloat  *symbolic              `json:"as_sym_float"`
	SymFloats []symbolic             `json:"as_sym_floats"`
	SymBool   *symbolic              `json:"as_sym_bool"`
	Float     *program.Float         `json:"as_float"`
	Floats    []program.Float        `json:"as_floats"`
	Bool      *bool                  `json:"as_bool"`
	Text      *string                `json:"as_string"`
	DType     *int                   `json:"as_scalar_type"`
	Block     *struct{ Graph graph } `json:"as_graph"`
}

// tensors lists the names of the tensors that an argument holds.
func (a argument) tensors() []named {
	if a.Tensor != nil {
		return []named{*a.Tensor}
	}
	return a.Tensors
}

// A symbolic is a number, the name of one, or a formula with the value that it had in the export.
type symbolic struct {
	literal
	Name string `json:"as_name"`
	Expr struct {
		Formula string `json:"expr_str"`
		Hint    literal
	} `json:"as_expr"`
}

type literal struct {
	Int   *int           `json:"as_int"`
	Float *program.Float `json:"as_float"`
}

type tensorMeta struct {
	DType          int
	Sizes, Strides []symbolic
	Offset         symbolic `json:"storage_offset"`
	Device         json.RawMessage
}

type storedTensor struct {
	Path    string     `json:"path_name"`
	Pickled bool       `json:"use_pickle"`
	Meta    tensorMeta `json:"tensor_meta"`
}

// dtypes maps the schema's own numbers.
var dtypes = map[int]torch.DType{
	1: torch.Uint8, 2: torch.Int8, 3: torch.Int16, 4: torch.Int32, 5: torch.Int64,
	6: torch.Float16, 7: torch.Float32, 8: torch.Float64, 12: torch.Bool, 13: torch.BFloat16,
}

// typeOf is the program's name for one of the schema's types, and whether a step may give it.
func typeOf(code int) (program.Type, bool) {
	const complexFloat, complexDouble = 10, 11
	dtype, known := dtypes[code]
	switch {
	case code == complexFloat || code == complexDouble:
		return "complex", true
	case dtype == torch.Float32:
		return program.Float32, true
	}
	return program.Type(dtype.String()), known
}
