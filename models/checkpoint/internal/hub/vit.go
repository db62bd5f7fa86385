package hub

import (
	"errors"
	"fmt"
	"slices"

	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/internal/program"
)

// A transformer is the network of Dosovitskiy et al.'s "An Image is Worth 16x16 Words".
type transformer struct {
	name  string
	input []int
	heads int
	eps   float64
	keys  vitKeys
}

// vitKeys are a library's names for the layers. Those from before to down follow block.
type vitKeys struct {
	patches, token, positions, block string
	before                           string
	qkv                              []string // one layer for all three, or one for each
	project, after, up, down         string
	norm, head                       string
}

var (
	timmKeys = vitKeys{
		patches: "patch_embed.proj", token: "cls_token", positions: "pos_embed", block: "blocks.%d.",
		before: "norm1", qkv: []string{"attn.qkv"}, project: "attn.proj", after: "norm2", up: "mlp.fc1", down: "mlp.fc2",
		norm: "norm", head: "head",
	}
	transformers4Keys = vitKeys{
		patches: "vit.embeddings.patch_embeddings.projection", token: "vit.embeddings.cls_token",
		positions: "vit.embeddings.position_embeddings", block: "vit.encoder.layer.%d.",
		before: "layernorm_before", qkv: []string{"attention.attention.query", "attention.attention.key", "attention.attention.value"},
		project: "attention.output.dense", after: "layernorm_after", up: "intermediate.dense", down: "output.dense",
		norm: "vit.layernorm", head: "classifier",
	}
	transformers5Keys = vitKeys{
		patches: "vit.embeddings.patch_embeddings.projection", token: "vit.embeddings.cls_token",
		positions: "vit.embeddings.position_embeddings", block: "vit.layers.%d.",
		before: "layernorm_before", qkv: []string{"attention.q_proj", "attention.k_proj", "attention.v_proj"},
		project: "attention.o_proj", after: "layernorm_after", up: "mlp.fc1", down: "mlp.fc2",
		norm: "vit.layernorm", head: "classifier",
	}
)

// depth is the number of blocks that some weights have under these keys.
func (k vitKeys) depth(s Shapes) int { return s.count(k.block + k.before + ".weight") }

type args = map[string]program.Arg

// A vitWriter writes a transformer's program, as for a batch of one image.
type vitWriter struct {
	transformer
	program.Program
	shapes        Shapes
	tokens, width int
	module        string
}

func (t transformer) declare(s Shapes) (models.Architecture, error) {
	k := t.keys
	w := &vitWriter{transformer: t, shapes: s, width: s.length(k.patches+".weight", 0), module: k.patches}
	patch := s.length(k.patches+".weight", 2)
	if patch < 1 || t.heads < 1 || w.width%t.heads != 0 || s[k.head+".weight"] == nil {
		return models.Architecture{}, errors.New("its weights are not those of a ViT that classifies images")
	}
	rows, columns := t.input[1]/patch, t.input[2]/patch
	w.tokens = rows*columns + 1
	x := w.step(program.Input, nil, append([]int{1}, t.input...)...)
	x = w.step("conv2d", w.layer(k.patches, args{"input": x, "stride": {Ints: []int{patch, patch}}}, w.width, t.input[0], patch, patch), 1, w.width, rows, columns)
	x = w.step("flatten.using_ints", args{"self": x, "start_dim": {Int: new(2)}}, 1, w.width, rows*columns)
	x = w.transpose(x)
	token := w.parameter(k.token, 1, 1, w.width)
	x = w.step("cat", args{"tensors": {Tensors: []program.Ref{token.Tensor, x.Tensor}}, "dim": {Int: new(1)}}, 1, w.tokens, w.width)
	x = w.add(x, w.parameter(k.positions, 1, w.tokens, w.width))
	for i := range k.depth(s) {
		block := fmt.Sprintf(k.block, i)
		x = w.add(x, w.linear(block+k.project, w.attend(block, w.layerNorm(block+k.before, x)), w.width))
		hidden := w.linear(block+k.up, w.layerNorm(block+k.after, x), s.length(block+k.up+".weight", 0))
		x = w.add(x, w.linear(block+k.down, w.step("gelu", args{"self": hidden}, w.shape(hidden)...), w.width))
	}
	x = w.step("select.int", args{"self": x, "dim": {Int: new(1)}, "index": {Int: new(0)}}, 1, w.width)
	w.linear(k.head, w.layerNorm(k.norm, x), s.length(k.head+".weight", 0))
	a := models.Architecture{Name: t.name, Input: t.input, Layers: models.Sequence{}, Program: &models.Program{}}
	return a, w.Into(a.Program)
}

func (w *vitWriter) attend(block string, x program.Arg) program.Arg {
	var qkv []program.Arg
	for _, name := range w.keys.qkv {
		parts := 3 / len(w.keys.qkv)
		all := w.linear(block+name, x, parts*w.width)
		for i := range parts {
			part := w.step("narrow", args{"self": all, "dim": {Int: new(2)}, "start": {Int: new(i * w.width)}, "length": {Int: &w.width}}, 1, w.tokens, w.width)
			heads := w.step("unflatten.int", args{"self": part, "dim": {Int: new(2)}, "sizes": {Ints: []int{w.heads, -1}}}, 1, w.tokens, w.heads, w.width/w.heads)
			qkv = append(qkv, w.transpose(heads))
		}
	}
	mixed := w.step("scaled_dot_product_attention", args{"query": qkv[0], "key": qkv[1], "value": qkv[2]}, w.shape(qkv[0])...)
	return w.step("flatten.using_ints", args{"self": w.transpose(mixed), "start_dim": {Int: new(2)}}, 1, w.tokens, w.width)
}

func (w *vitWriter) step(op string, a args, shape ...int) program.Arg {
	return program.Arg{Tensor: w.Add(program.Step{Op: op, Args: a, Shape: shape, Module: w.module})}
}

func (w *vitWriter) shape(x program.Arg) []int { return slices.Clone(w.Step(x.Tensor).Shape) }

func (w *vitWriter) parameter(key string, shape ...int) program.Arg {
	w.Tensors = append(w.Tensors, program.Tensor{Key: key, Shape: shape, Role: program.Parameter})
	return program.Arg{Tensor: program.Ref{Key: key}}
}

// layer adds to a step's arguments a weight of the given shape, and the bias if the file has one.
func (w *vitWriter) layer(name string, a args, shape ...int) args {
	if w.module, a["weight"] = name, w.parameter(name+".weight", shape...); w.shapes[name+".bias"] != nil {
		a["bias"] = w.parameter(name+".bias", shape[0])
	}
	return a
}

func (w *vitWriter) linear(name string, x program.Arg, out int) program.Arg {
	shape := w.shape(x)
	in := shape[len(shape)-1]
	return w.step("linear", w.layer(name, args{"input": x}, out, in), append(shape[:len(shape)-1], out)...)
}

func (w *vitWriter) layerNorm(name string, x program.Arg) program.Arg {
	a := args{"input": x, "normalized_shape": {Ints: []int{w.width}}, "eps": {Float: new(program.Float(w.eps))}}
	return w.step("layer_norm", w.layer(name, a, w.width), w.shape(x)...)
}

func (w *vitWriter) add(x, y program.Arg) program.Arg {
	return w.step("add.Tensor", args{"self": x, "other": y}, w.shape(x)...)
}

// transpose swaps the two dimensions after the batch.
func (w *vitWriter) transpose(x program.Arg) program.Arg {
	shape := w.shape(x)
	shape[1], shape[2] = shape[2], shape[1]
	return w.step("transpose.int", args{"self": x, "dim0": {Int: new(1)}, "dim1": {Int: new(2)}}, shape...)
}
