"""Write TorchScript and exported models with odd habits, and images whose counts are known.

An image has four pixels, and its class is the brightest. That pixel leads by 0.6 in
17 of the 33 images and by 0.1 in the others, so 17 stand at an L∞ budget of 0.1.
Run it with models/checkpoint/testdata and internal/testkit/parity/testdata on PYTHONPATH.
"""

import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import onnx
import torch
from layouts import save_script
from torch import Tensor, nn


class Plain(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return 10 * x.flatten(1) - 7


class InPlace(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.sub_(0.7).div_(0.1).flatten(1)


class Squeezing(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return (10 * x.flatten(1) - 7).squeeze()


class Background(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.pad(10 * x.flatten(1), (1, 0))


class RootOfZero(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return (10 * x + (x - x).sqrt()).flatten(1)


class OneLogit(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return 10 * (x[:, :, 0, 1] - x[:, :, 0, 0])


class Masked(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.pad(10 * x.flatten(1), (0, 5), value=float("-inf"))


class RareDraw(nn.Module):
    """One draw negates a whole batch's logits. None of the seeds 0 to 7 gives it."""

    def forward(self, x: Tensor) -> Tensor:
        return x.flatten(1) * (1 - 2 * (torch.rand(1) > 0.85).to(x))


def save_cancelling(path: Path) -> None:
    """Write y = x + 0.0002 + 4096 - 4096, whose bias is lost if its steps are merged in float32."""
    constants = {"w": np.eye(2), "b": np.full(2, 2e-4), "shift": np.full(2, 4096)}
    steps = [("Gemm", ["x", "w", "b"], ["g"]), ("Add", ["g", "shift"], ["a"]), ("Sub", ["a", "shift"], ["y"])]
    x, y = ([onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 2])] for name in "xy")
    tensors = [onnx.numpy_helper.from_array(value.astype(np.float32), name) for name, value in constants.items()]
    graph = onnx.helper.make_graph([onnx.helper.make_node(*step) for step in steps], "cancelling", x, y, tensors)
    onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 13)]), path)


def save_oversampled(path: Path) -> None:
    """Write 20 training images, each ten times."""
    x, y = np.random.default_rng(0).integers(256, size=(40, 2, 2), dtype=np.uint8), np.arange(40) % 2
    np.savez(path, x_train=np.tile(x[:20], (10, 1, 1)), y_train=np.tile(y[:20], 10), x_test=x[20:], y_test=y[20:])


def linear(last: nn.Module) -> nn.Module:
    layer = nn.Linear(4, 4, bias=False)
    layer.weight.data = 10 * torch.eye(4)
    return nn.Sequential(nn.Flatten(), layer, last)


def save_export(model: nn.Module, path: Path) -> None:
    """Export a model without its stack traces, which hold source paths."""
    whole = io.BytesIO()
    torch.export.save(
        torch.export.export(model, (torch.zeros(2, 1, 2, 2),), dynamic_shapes=({0: torch.export.Dim.AUTO},)), whole
    )
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(path, "w") as archive:
        for name in source.namelist():
            content = source.read(name)
            if name.endswith("model.json"):
                content = re.sub(
                    r'"stack_trace": "(\\.|[^"\\])*"', '"stack_trace": ""', json.dumps(json.loads(content))
                ).encode()
            archive.writestr(name, content)


def save_images(path: Path, classes: int) -> None:
    labels = np.arange(33) // 2 % classes
    pixels = np.full((33, 4), 0.2, np.float32)
    pixels[1::2] = 0.7
    pixels[np.arange(33), labels] = 0.8
    np.savez(path, x_test=pixels.reshape(33, 1, 2, 2), y_test=labels)


if __name__ == "__main__":
    here = Path(__file__).parent
    save_images(here / "four.npz", 4)
    save_images(here / "two.npz", 2)
    save_oversampled(here / "oversampled.npz")
    save_cancelling(here / "cancelling.onnx")
    for name, model in {
        "plain": Plain(),
        "sigmoid": nn.Sequential(Plain(), nn.Sigmoid()),
        "softmax": nn.Sequential(Plain(), nn.Softmax(1)),
        "in-place": InPlace(),
        "squeezing": Squeezing(),
        "background": Background(),
        "root-of-zero": RootOfZero(),
        "one-logit": OneLogit(),
        "masked": Masked(),
        "rare-draw": RareDraw(),
    }.items():
        save_script(torch.jit.script(model), here / f"{name}.pt")
    save_export(linear(nn.LogSoftmax(1)), here / "log-softmax.pt2")
    save_export(linear(nn.Softmax(-1)), here / "softmax.pt2")
