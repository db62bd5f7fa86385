package onnx

import (
	"math"
	"slices"

	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/torch"
)

// A translation returns an output of a node.
type translation func(n *node) *value

var operators map[string]translation

func init() { // The translations read their inputs, and so refer to the table.
	operators = map[string]translation{
		"Constant": constantNode, "ConstantOfShape": constantOfShape, "Range": rangeNode, "If": branch,
		"Identity": func(n *node) *value { return n.in(0) }, "Dropout": dropout, "Cast": cast, "CastLike": castLike,

		"Abs": unary("abs"), "Neg": unary("neg"), "Exp": unary("exp"), "Log": unary("log"), "Sqrt": unary("sqrt"),
		"Reciprocal": unary("reciprocal"), "Erf": unary("erf"), "Sin": unary("sin"), "Cos": unary("cos"),
		"Tan": unary("tan"), "Atan": unary("atan"), "Floor": unary("floor"), "Ceil": unary("ceil"),
		"Round": unary("round"), "Sign": unary("sign"), "Not": unary("logical_not"), "IsNaN": isNaN,
		"Erfc": unary("erfc"), // It is not in the standard, but tf2onnx leaves it in Keras's GELU.

		"Relu": unary("relu"), "Sigmoid": unary("sigmoid"), "Tanh": unary("tanh"), "Softplus": unary("softplus"),
		"Mish": unary("mish"), "HardSwish": unary("hardswish"), "HardSigmoid": hardSigmoid, "Softsign": softsign,
		"LeakyRelu": withAlpha("leaky_relu", "negative_slope", 0.01), "Elu": withAlpha("elu", "alpha", 1),
		"Celu": withAlpha("celu", "alpha", 1), "Selu": selu, "Gelu": gelu, "Swish": swish, "PRelu": prelu,
		"ThresholdedRelu": thresholdedRelu, "Clip": clip,

		"Add": binaryNode(add), "Sub": binaryNode(sub), "Mul": binaryNode(mul), "Div": binaryNode(div),
		"Pow": pow, "Mod": mod, "Sum": variadic(add), "Min": variadic("minimum"), "Max": variadic("maximum"),
		"Mean": mean, "Where": where, "Equal": comparison("eq.Tensor"),
		"Less": comparison("lt.Tensor"), "LessOrEqual": comparison("le.Tensor"),
		"Greater": comparison("gt.Tensor"), "GreaterOrEqual": comparison("ge.Tensor"),
		"And": binaryNode("logical_and"), "Or": binaryNode("logical_or"), "Xor": binaryNode("logical_xor"),

		"Conv": conv, "ConvTranspose": convTranspose, "MaxPool": maxPool, "AveragePool": averagePool,
		"GlobalAveragePool": globalPool("mean.dim"), "GlobalMaxPool": globalPool("amax"),
		"Gemm": gemm, "MatMul": matMul, "Einsum": einsum, "Resize": resize, "Upsample": resize,

		"BatchNormalization": batchNorm, "InstanceNormalization": instanceNorm, "GroupNormalization": groupNorm,
		"LayerNormalization": layerNorm, "RMSNormalization": rmsNorm, "LpNormalization": lpNorm, "LRN": lrn,
		"Softmax": softmax("softmax.int"), "LogSoftmax": softmax("log_softmax.int"),

		"ReduceMean": reduction("mean.dim"), "ReduceSum": reduction(sum), "ReduceProd": reduction(product),
		"ReduceMax": reduction("amax"), "ReduceMin": reduction("amin"), "ReduceLogSumExp": reduction("logsumexp"),
		"ReduceL1": sumOf("abs"), "ReduceSumSquare": sumOf("square"), "ReduceL2": reduction(euclidean),
		"CumSum": cumSum,

		"Shape": shapeNode, "Size": size, "Reshape": reshape, "Flatten": flatten, "Squeeze": squeeze,
		"Unsqueeze": unsqueeze, "Transpose": transpose, "Expand": expand, "Tile": tile,
		"DepthToSpace": depthToSpace, "SpaceToDepth": spaceToDepth,

		"Concat": concat, "Split": split, "Slice": slice, "Pad": pad,
		"Gather": gather, "GatherND": gatherND, "ScatterND": scatterND,
	}
}

func constantNode(n *node) *value {
	given := func(name string) bool { _, is := n.attributes[name]; return is }
	switch {
	case given("value_int"):
		return intConstant([]int{n.int("value_int", 0)})
	case given("value_ints"):
		values := n.ints("value_ints", nil)
		return intConstant(values, len(values))
	case given("value_float"):
		return n.realConstant([]float64{n.float("value_float", 0)}, torch.Float32)
	case given("value_floats"):
		values := n.floats("value_floats")
		return n.realConstant(values, torch.Float32, len(values))
	}
	attribute, dense := n.attribute("value")
	n.supports(dense, "a constant that is sparse, or of text")
	return n.readTensor(attribute.child(attributeTensor))
}

func constantOfShape(n *node) *value {
	fill := constant("", tensorfile.Raw{DType: torch.Float32, Bytes: make([]byte, 4)})
	if attribute, given := n.attribute("value"); given {
		fill = n.readTensor(attribute.child(attributeTensor)).reshaped()
	}
	return n.expanded(fill, elements[int](n.reader, n.in(0)))
}

func rangeNode(n *node) *value {
	at := func(i int) float64 { return item[float64](n.reader, n.in(i)) }
	start, step := at(0), at(2)
	count := max(math.Ceil((at(1)-start)/step), 0)
	require(count <= maxValues, "it counts from %g to %g in steps of %g", start, at(1), step)
	n.charge([]int{int(count)}, torch.Float64)
	values := make([]float64, int(count))
	for i := range values {
		values[i] = start + float64(i)*step
	}
	return n.realConstant(values, n.in(0).dtype, len(values))
}

// branch takes the side of an If that the shapes decide on, as PyTorch writes squeeze() for open sizes.
func branch(n *node) *value {
	n.ignore("then_branch", "else_branch")
	side := map[bool]string{true: "then_branch", false: "else_branch"}[item[bool](n.reader, n.in(0))]
	graph := n.attributes[side].child(attributeGraph)
	if !slices.ContainsFunc(n.outputs, func(name string) bool { return n.values[name] != nil }) {
		n.charge([]int{len(graph)}, torch.Uint8) // A graph that is given in parts is copied, at each level of nesting.
		n.index(graph)
	}
	outputs := graph.list(graphOutputs)
	require(len(outputs) == len(n.outputs), "it has %d outputs, and its branch has %d", len(n.outputs), len(outputs))
	return n.named(outputs[n.output].text(infoName))
}

func dropout(n *node) *value {
	n.ignore("seed")
	rate, training := n.floatOrInput("ratio", 1, 0.5), n.optional(2)
	n.supports(training == nil || !item[bool](n.reader, training) || rate == 0, "dropout in training mode")
	return n.in(0)
}

func cast(n *node) *value {
	n.ignore("saturate", "round_mode") // They are for float8.
	return n.cast(n.in(0), dtypeOf(n.int("to", 0)))
}

func castLike(n *node) *value {
	n.ignore("saturate", "round_mode")
	return n.cast(n.in(0), n.in(1).dtype)
}
