"""Write the files of testdata/onnx, each beside onnxruntime's results.

onnx_fixtures.py DIR writes DIR/NAME.onnx, and DIR/NAME.safetensors with three inputs as "x", and each output under
its name. The files in TensorFlow's style are built here as tf2onnx writes them, without TensorFlow.
onnx_fixtures.py DIR FILE... does the same for copies of other files.
"""

import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import safetensors.numpy
from onnx import helper, numpy_helper

random = np.random.default_rng(0)
END = 2**63 - 1


def record(path: Path, x: np.ndarray, **more: np.ndarray) -> None:
    """Run a file on each input, in a batch of the size that it fixes."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    first = session.get_inputs()[0]
    batch = first.shape[0] if isinstance(first.shape[0], int) else 1
    unread = {other.name: np.zeros(other.shape, np.float32) for other in session.get_inputs()[1:]}
    runs = [session.run(None, {first.name: np.stack([one] * batch), **unread}) for one in x]
    results = {
        output.name: np.stack([run[i].reshape(batch, -1)[0] for run in runs]).astype(np.float32)
        for i, output in enumerate(session.get_outputs())
    }
    safetensors.numpy.save_file({"x": x, **results, **more}, path.with_suffix(".safetensors"))


def weights(*shape: int) -> np.ndarray:
    return random.normal(0, 0.4, shape).astype(np.float32)


def f32(values: Any) -> np.ndarray:
    return np.array(values, np.float32)


class Graph:
    """Each method that is named for an operator adds a node. An input that is no name becomes an initializer."""

    def __init__(self, opset: int, shape: list, producer: str = "", dtype: int = onnx.TensorProto.FLOAT) -> None:
        self.opset, self.shape, self.producer, self.dtype = opset, shape, producer, dtype
        self.nodes: list = []
        self.tensors: list = []
        self.outputs: list = []
        self.unread: list = []  # further inputs

    def name(self, value: Any) -> str:
        if not isinstance(value, str):
            self.tensors.append(numpy_helper.from_array(np.array(value), f"t{len(self.tensors)}"))
            return self.tensors[-1].name
        return value

    def __getattr__(self, operator: str) -> Any:
        def add(*inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
            names = [f"n{len(self.nodes)}_{i}" for i in range(outputs)]
            self.nodes.append(helper.make_node(operator, [self.name(x) for x in inputs], names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def output(self, name: str, value: str) -> None:
        self.nodes.append(helper.make_node("Identity", [value], [name]))
        self.outputs.append(helper.make_tensor_value_info(name, self.dtype, None))

    def rows(self, **values: str) -> None:
        for name, value in values.items():
            self.output(name, self.Flatten(value))

    def save(self, path: Path, size: tuple = (), scale: float = 1, **options: Any) -> None:
        inputs = [helper.make_tensor_value_info("x", self.dtype, self.shape), *self.unread]
        if self.opset < 9:  # Early files list their weights among the inputs.
            inputs = [helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in self.tensors] + inputs
        graph = helper.make_graph(self.nodes, "", inputs, self.outputs, self.tensors)
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model(graph, opset_imports=opsets, producer_name=self.producer, ir_version=10)
        onnx.save(model, path, **options)
        x = random.random((3, *(size or self.shape[1:]))) * scale
        record(path, x.astype(helper.tensor_dtype_to_np_dtype(self.dtype)))


def early_operators() -> Graph:
    """Attributes that later became inputs, and the old meaning of Softmax."""
    g = Graph(9, [1, 2, 5, 4])
    x = g.Mul(g.Sub("x", weights(2, 5, 4) + 0.5), f32(4))
    g.rows(
        clip=g.Clip(x, min=-0.5, max=1.0),
        clip_low=g.Clip(x, min=0.0),
        pad=g.Pad(x, pads=[0, 0, 1, 0, 0, 1, 0, 2], value=1.5),
        slice=g.Slice(x, starts=[1, -3], ends=[END, -1], axes=[2, 3]),
        squeeze=g.Unsqueeze(g.Squeeze(g.ReduceMean(x, axes=[2]), axes=[2]), axes=[1, 4]),
        split=g.Sub(*g.Split(x, axis=3, split=[1, 3], outputs=2)),
        softmax=g.Softmax(x),
        log_softmax=g.LogSoftmax(x, axis=2),
        sum=g.ReduceSum(x, axes=[1, 3], keepdims=0),
        dropout=g.Dropout(x, ratio=0.5, outputs=2)[0],
        upsample=g.Upsample(x, f32([1, 1, 2, 1.5])),
        upsample_linear=g.Upsample(x, f32([1, 1, 1, 2]), mode="linear"),
    )
    return g


def pointwise_operators() -> Graph:
    g = Graph(24, ["N", 2, 3, 2])
    x = g.Mul(g.Sub("x", weights(2, 3, 2) + 0.5), f32(4))
    y, positive, last = g.Sin(x), g.Add(g.Abs(x), f32(0.1)), g.Transpose(x, perm=[0, 2, 3, 1])
    whole = g.Cast(g.Mul(x, f32(4)), to=onnx.TensorProto.INT64)
    plain = "Abs Neg Exp Erf Sin Cos Tan Atan Floor Ceil Round Sign Relu Sigmoid Tanh Softplus Mish HardSwish Softsign"
    with_alpha = "HardSigmoid LeakyRelu Elu Celu Selu Swish ThresholdedRelu".split()
    g.rows(**{name: getattr(g, name)(x) for name in plain.split() + with_alpha + ["Gelu"]})
    g.rows(**{name + "_alpha": getattr(g, name)(x, alpha=0.3) for name in with_alpha})
    g.rows(**{name: getattr(g, name)(positive) for name in ["Log", "Sqrt", "Reciprocal"]})
    g.rows(**{name: getattr(g, name)(x, y, weights(2)) for name in ["Sum", "Mean", "Min", "Max"]})
    for name in ["Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"]:
        g.rows(**{name: g.Where(getattr(g, name)(g.Round(x), f32(1)), x, y)})
    for name in ["And", "Or", "Xor"]:
        g.rows(**{name: g.Cast(getattr(g, name)(g.Less(x, y), g.Not(g.Less(y, f32(0.5)))), to=1)})
    g.rows(
        gelu_tanh=g.Gelu(x, approximate="tanh"),
        prelu=g.PRelu(x, weights(2, 1, 1)),
        clip=g.Clip(x, "", f32(1)),
        clip_integers=g.CastLike(g.Clip(whole, -2, 3), x),
        not_a_number=g.Where(g.IsNaN(g.Sqrt(x)), f32(7), x),
        pow=g.Pow(x, 3),
        pow_tensor=g.Pow(positive, y),
        integer_division=g.Cast(g.Div(whole, -3), to=1),
        mod=g.Cast(g.Mod(whole, 3), to=1),
        fmod=g.Mod(x, f32(0.7), fmod=1),
        from_constant=g.Sub(weights(2), last),
        last_channels=g.Div(last, f32([2, 3])),
        last_whole=g.Add(weights(3, 2, 2), last),
        last_pair=g.Mul(last, g.ReduceMax(last, [1, 2])),
        two_orders=g.Add(last, g.Transpose(x, perm=[0, 2, 1, 3])),
        part_of_an_axis=g.Add(g.Reshape(last, [0, 2, 6]), weights(2, 1)),
        wider=g.Add(g.ReduceMin(x, [1]), f32([[[1]], [[1]]])),
    )
    return g


def layer_operators() -> Graph:
    g = Graph(23, ["N", 2, 5, 4])
    x = g.Mul(g.Sub("x", weights(2, 5, 4) + 0.5), f32(4))
    row, line, last = g.Flatten(x), g.Reshape(x, [0, 2, -1]), g.Transpose(x, perm=[0, 2, 3, 1])
    shared, square = g.name(weights(2, 2, 1, 1)), {"kernel_shape": [3, 3], "strides": [2, 2]}
    windows = {
        "even": {"pads": [1, 1, 1, 1]},
        "uneven": {"pads": [0, 1, 2, 0]},
        "wide": {"pads": [2, 2, 2, 2]},
        "upper": {"auto_pad": "SAME_UPPER"},
        "lower": {"auto_pad": "SAME_LOWER"},
        "valid": {"auto_pad": "VALID"},
        "ceil": {"ceil_mode": 1},
        "ceil_even": {"ceil_mode": 1, "pads": [1, 1, 1, 1]},
        "ceil_uneven": {"ceil_mode": 1, "pads": [1, 0, 0, 2]},
    }
    for name, window in windows.items():
        g.rows(**{f"max_{name}": g.MaxPool(x, **square, **window)})
        g.rows(**{f"mean{c}_{name}": g.AveragePool(x, count_include_pad=c, **square, **window) for c in (0, 1)})
        if "ceil_mode" not in window:
            g.rows(**{f"conv_{name}": g.Conv(x, weights(2, 2, 3, 3), weights(2), **square, **window)})
    for name in ["Mean", "Sum", "Prod", "Max", "Min", "LogSumExp", "L1", "L2", "SumSquare"]:
        g.rows(**{name: getattr(g, "Reduce" + name)(last, [-1, 1], keepdims=0)})
    g.rows(
        oblong=g.Conv(x, weights(2, 1, 3, 2), group=2, dilations=[2, 1], strides=[1, 2]),
        conv1d=g.MaxPool(
            g.AveragePool(g.Conv(line, weights(2, 2, 3)), kernel_shape=[2]), kernel_shape=[3], strides=[3]
        ),
        shared=g.Conv(g.Relu(g.Conv(x, shared)), shared),
        fused=g.Div(g.Sub(g.Mul(g.Conv(x, weights(2, 2, 3, 3)), weights(2, 1, 1)), f32(1)), weights(1, 2, 1, 1)),
        not_fused=g.Add(g.Conv(x, weights(2, 2, 3, 3)), weights(2)),
        transposed=g.ConvTranspose(
            x, weights(2, 1, 2, 3), weights(1), strides=[2, 1], pads=[1, 0, 2, 1], output_padding=[1, 0]
        ),
        dilated_max=g.MaxPool(x, kernel_shape=[2, 2], dilations=[2, 1], pads=[0, 1, 1, 0]),
        global_pools=g.Concat(g.GlobalAveragePool(x), g.GlobalMaxPool(x), axis=1),
        gemm=g.Gemm(row, weights(3, 40), weights(1, 3), alpha=0.5, beta=2.0, transB=1),
        gemm_columns=g.Transpose(g.Gemm(weights(40, 3), row, transA=1, transB=1)),
        matmul=g.MatMul(x, g.Transpose(x, perm=[0, 1, 3, 2])),
        matmul_rows=g.Add(g.MatMul(last, weights(2, 3)), weights(3)),
        matmul_vector=g.MatMul(x, weights(4)),
        matmul_permuted=g.MatMul(g.Flatten(g.Transpose(x, perm=[0, 3, 1, 2])), weights(40, 3)),
        einsum=g.Einsum(x, weights(4, 5), equation="nchw, wh -> nc"),
        batch_norm=g.BatchNormalization(x, weights(2), weights(2), weights(2), f32([1, 2]), epsilon=0.1),
        instance_norm=g.InstanceNormalization(x, weights(2), weights(2)),
        group_norm=g.GroupNormalization(x, weights(2), weights(2), num_groups=1),
        layer_norm=g.LayerNormalization(x, weights(5, 4), weights(5, 4), axis=2),
        layer_norm_broadcast=g.LayerNormalization(x, weights(4), axis=2),
        rms_norm=g.RMSNormalization(x, weights(4)),
        l1_norm=g.LpNormalization(x, p=1, axis=1),
        l2_norm=g.LpNormalization(x),
        lrn=g.LRN(g.Reshape(x, [0, 5, 2, 4]), size=3, alpha=0.5, beta=0.6, bias=2.0),
        softmax=g.Softmax(x, axis=1),
        log_softmax=g.LogSoftmax(x),
        cumsum=g.CumSum(x, 2),
        no_axes=g.ReduceMean(x, noop_with_empty_axes=1),
    )
    return g


def shape_operators() -> Graph:
    g = Graph(19, ["N", 2, 4, 2])
    x = g.Mul(g.Sub("x", weights(2, 4, 2) + 0.5), f32(4))
    last, deep = g.Transpose(x, perm=[0, 2, 3, 1]), g.Reshape(x, [0, 8, 1, 2])
    batch = g.Unsqueeze(g.Gather(g.Shape(x), 0), [0])
    sides = [Graph(19, []), Graph(19, [])]
    for side, operator in zip(sides, ["Neg", "Tanh"], strict=True):
        side.nodes.append(helper.make_node(operator, [x], [operator]))
        side.outputs.append(helper.make_tensor_value_info(operator, 1, None))
    then, otherwise = (helper.make_graph(side.nodes, "side", [], side.outputs) for side in sides)
    for mode in ["constant", "edge", "reflect", "wrap"]:
        g.rows(**{f"pad_{mode}": g.Pad(last, [2, 0, 1, 1], "", [1, -1], mode=mode)})
    for mode in ["nearest", "linear", "cubic"]:
        for source in ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]:
            options = {"mode": mode, "coordinate_transformation_mode": source}
            g.rows(**{f"{mode}_{source}": g.Resize(x, "", f32([1, 1, 0.8, 1.7]), **options)})
    for rounding in ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]:
        g.rows(**{rounding: g.Resize(x, "", "", [2, 3], axes=[2, 3], nearest_mode=rounding)})
    g.rows(
        cubic_inside=g.Resize(x, "", "", [5, 1], axes=[2, 3], mode="cubic", exclude_outside=1, cubic_coeff_a=-0.5),
        computed_shape=g.Reshape(last, g.Concat(batch, g.Shape(x, start=-1), [-1], axis=0)),
        size=g.Mul(x, g.Cast(g.Div(g.Size(x), batch), to=1)),
        token=g.Concat(g.Expand(weights(1, 1, 2), g.Concat(batch, [1, 1, 1], axis=0)), g.ReduceMean(x, [2]), axis=1),
        filled=g.Add(x, g.ConstantOfShape(g.Shape(x), value=numpy_helper.from_array(f32([3])))),
        range=g.Add(x, g.Range(f32(1), f32(0), f32(-0.6))),
        constants=g.Add(g.Mul(x, g.Constant(value_floats=[1.0, 2.0])), g.Constant(value_float=3.0)),
        typed_fields=g.Add(x, g.Cast(g.Constant(value=helper.make_tensor("", 6, [2], [-1, 300])), to=1)),
        branch=g.If(g.Equal(g.Gather(g.Shape(x), g.Constant(value_int=1)), 3), then_branch=then, else_branch=otherwise),
        stack=g.ReduceMax(g.Concat(g.Unsqueeze(x, [0]), g.Unsqueeze(g.Neg(x), [0]), axis=0), [0], keepdims=0),
        tile=g.Tile(x, g.Constant(value_ints=[1, 1, 1, 2])),
        dcr=g.DepthToSpace(deep, blocksize=2),
        crd=g.DepthToSpace(deep, blocksize=2, mode="CRD"),
        space_to_depth=g.SpaceToDepth(x, blocksize=2),
        concat=g.Concat(last, g.Relu(last), g.Slice(last, [0], [0], [3]), axis=-1),
        split=g.Split(g.Flatten(x), axis=1, num_outputs=3, outputs=3)[2],
        slice=g.Slice(last, [0, 1], [END, 9], [0, 1], [1, 2]),
        slice_back=g.Slice(x, [-2, END], [-END, 0], [2, 3], [-2, -1]),
        crop=g.Pad(x, [0, 0, -1, 1, 0, 0, -1, 0], f32(2)),
        gather=g.Gather(x, [[0, -1], [2, 2]], axis=2),
        chunked=g.Unsqueeze(g.Gather(x, 0), [0]),
        gather_one=g.Gather(last, -1, axis=1),
        gather_nd=g.Add(x, g.GatherND(weights(3, 3, 2), [[0, 1], [2, 2], [1, 0], [-1, 0]])),
        scatter_nd=g.Add(x, g.ScatterND(weights(4, 2), [[3], [1]], weights(2, 2))),
    )
    return g


def keras() -> Graph:
    """Rescaling, a residual block with an unfused batch norm, and dense layers, in N×H×W×C."""
    g = Graph(13, ["unk__1", 8, 6, 3], "tf2onnx")
    first, last = {"perm": [0, 3, 1, 2]}, {"perm": [0, 2, 3, 1]}
    x = g.Div(g.Sub(g.Mul("x", f32(1 / 255)), f32([0.5, 0.4, 0.3])), f32([[[[0.2, 0.25, 0.5]]]]))
    x = g.Transpose(g.Conv(g.Transpose(x, **first), weights(4, 3, 3, 3), strides=[2, 2], pads=[0, 0, 1, 1]), **last)
    x = g.Relu(g.Add(g.Mul(x, weights(4)), weights(4)))
    inner = g.Conv(g.Transpose(g.Pad(x, [0, 1, 1, 0, 0, 1, 1, 0]), **first), weights(4, 1, 3, 3), weights(4), group=4)
    x = g.Concat(g.Add(x, g.Transpose(inner, **last)), x, axis=3)
    pooled = g.MatMul(g.ReduceMean(x, axes=[1, 2], keepdims=0), weights(8, 5))
    x = g.Transpose(g.MaxPool(g.Transpose(x, **first), kernel_shape=[2, 2]), **last)
    x = g.Add(g.Add(g.MatMul(g.Reshape(x, [-1, 48]), weights(48, 5) / 4), weights(5)), pooled)
    g.output("probabilities", g.Softmax(x))
    return g


def dense(g: Graph, x: str, inputs: int, classes: int = 3, dtype: Any = np.float32) -> str:
    x = g.Relu(g.Add(g.MatMul(x, weights(inputs, 4).astype(dtype)), weights(4).astype(dtype) + 1))
    return g.Add(g.MatMul(x, weights(4, classes).astype(dtype)), weights(classes).astype(dtype))


def inputs(folder: Path) -> None:
    """Plain networks behind each kind of input."""
    g = Graph(8, [1, 16, 1])
    g.output("y", dense(g, g.Flatten(g.Sub("x", f32(0.5))), 16))
    g.save(folder / "column.onnx")
    g = Graph(8, [1, 1, 1, 5])  # As MATLAB writes ACAS Xu.
    g.output("y", dense(g, g.Sub("x", np.full((1, 1, 1, 5), 0.25, np.float32)), 5))
    g.save(folder / "matlab.onnx")
    g = Graph(13, ["N", 4, 5], "tf2onnx")
    g.output("y", dense(g, g.Reshape("x", [-1, 20]), 20))
    g.save(folder / "no-channels.onnx")
    g = Graph(13, ["N", 5, 6, 1], "tf2onnx")  # With one channel, tf2onnx reshapes in place of transposing.
    x = g.Transpose(g.Conv(g.Reshape("x", [-1, 1, 5, 6]), weights(2, 1, 4, 4)), perm=[0, 2, 3, 1])
    g.output("y", dense(g, g.Reshape(x, [-1, 12]), 12))
    g.save(folder / "grey-last.onnx")
    g = Graph(13, [4, 48])
    x = g.Conv(g.Transpose(g.Reshape("x", [4, 4, 4, 3]), perm=[0, 3, 1, 2]), weights(2, 3, 3, 3))
    g.output("y", dense(g, g.Reshape(x, [4, 8]), 8))
    g.save(folder / "flat-last.onnx")
    g = Graph(13, ["N", 3, "H", "W"])
    g.output("y", dense(g, g.Squeeze(g.GlobalAveragePool(g.Conv("x", weights(4, 3, 3, 3))), [2, 3]), 4))
    g.save(folder / "any-size.onnx", size=(3, 7, 5), save_as_external_data=True, location="weights", size_threshold=64)
    g = Graph(13, ["N", 12])
    g.output("y", g.Sigmoid(dense(g, "x", 12, classes=1)))
    g.save(folder / "binary.onnx")
    for name, code, dtype in [("float16", 10, np.float16), ("float64", 11, np.float64)]:
        g = Graph(13, ["N", 9], dtype=code)
        g.output("y", dense(g, "x", 9, dtype=dtype))
        g.save(folder / f"{name}.onnx")


def oblong() -> Graph:
    """Kernels that are not square and pools that round up, all of which become layers."""
    g = Graph(13, ["N", 2, 10, 8])
    x = g.Relu(g.Conv("x", weights(3, 2, 1, 3), weights(3), pads=[0, 1, 0, 1]))
    x = g.MaxPool(
        g.Conv(x, weights(2, 3, 3, 2), auto_pad="SAME_UPPER"), kernel_shape=[3, 3], strides=[2, 2], ceil_mode=1
    )
    x = g.AveragePool(x, kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
    g.output("y", dense(g, g.Flatten(x), 12))
    return g


def late_norms() -> Graph:
    """Keras's batch norms after activations, which have no layer to merge into, and an input that no node reads."""
    g = Graph(15, ["N", 5, 6, 3], "tf2onnx")
    g.unread.append(helper.make_tensor_value_info("normalization/Sub/y:0", g.dtype, [1, 1, 1, 3]))
    x = g.Relu(g.Conv(g.Transpose("x", perm=[0, 3, 1, 2]), weights(4, 3, 3, 3), weights(4)))
    x = g.Add(g.Mul(g.Transpose(x, perm=[0, 2, 3, 1]), weights(4)), weights(4))
    x = g.Relu(g.MatMul(g.Reshape(x, [-1, 48]), weights(48, 6)))
    g.output("y", dense(g, g.Add(g.Mul(x, weights(6)), weights(6)), 6))
    return g


def copy(folder: Path, path: str) -> None:
    shape = onnxruntime.InferenceSession(path).get_inputs()[0].shape[1:]
    record(Path(shutil.copy(path, folder)), random.random((3, *shape), np.float32))


def write(folder: Path) -> None:
    (folder / "weights").unlink(missing_ok=True)  # onnx would append to it.
    for make in [early_operators, pointwise_operators, layer_operators, shape_operators]:
        make().save(folder / f"{make.__name__.replace('_', '-')}.onnx")
    keras().save(folder / "keras.onnx", scale=255)
    inputs(folder)
    oblong().save(folder / "oblong.onnx")
    late_norms().save(folder / "late-norms.onnx")


if __name__ == "__main__":
    for path in sys.argv[2:]:
        copy(Path(sys.argv[1]), path)
    if not sys.argv[2:]:
        write(Path(sys.argv[1]))
