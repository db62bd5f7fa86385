"""Export tiny models whose meaning is easily lost: copies, casts, changes in place, outputs and sizes.

meanings.py DIR writes DIR/NAME.pt2, and PyTorch's results in DIR/NAME.safetensors unless advgap
must refuse the file. Run it with internal/testkit/parity/testdata on PYTHONPATH.
"""

import collections
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from exported import save_program
from torch import Tensor, nn
from torch.export import Dim
from torch.nn import functional as F
from torch.utils import _pytree

Function = Callable[[Any, Tensor], Any]
Pair = collections.namedtuple("Pair", ["aux", "logits"])
_pytree._register_namedtuple(Pair, serialized_type_name="meanings.Pair")


class Output(collections.OrderedDict[str, Tensor]):
    """A class of outputs that is registered by its keys, as those of transformers are."""


_pytree.register_pytree_node(
    Output,
    lambda o: (list(o.values()), list(o)),
    lambda values, keys: Output(zip(keys, values, strict=True)),
    serialized_type_name="meanings.Output",
)


class Net(nn.Module):
    def __init__(self, function: Function) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.function, self.conv, self.fc = function, nn.Conv2d(3, 4, 3, 2, 1), nn.Linear(4, 3)
        self.register_buffer("count", torch.tensor(2.0))

    def head(self, h: Tensor) -> Tensor:
        return self.fc(h.mean((2, 3)))

    def forward(self, x: Tensor) -> Any:
        return self.function(self, x)


def copies(m: Net, x: Tensor) -> Tensor:
    h = m.conv(x)
    turned = h.mT.contiguous().relu_() + h.to(h.dtype, copy=True).mul_(2) + h.double().sub_(1).float()
    h.mT.reshape(len(x), -1).neg_()  # a copy
    h.permute(0, 2, 3, 1)[..., 1].mul_(3)
    h.flatten(1)[:, :5].add_(1)
    return m.head(h * turned)


def casts(m: Net, x: Tensor) -> Tensor:
    x = (x.double() + 1e6 - 1e6).float() + (x - x.bfloat16().float()) * 100 + x.view(torch.int32).float() * 1e-9
    return m.head(m.conv(x))


def straight_through(m: Net, x: Tensor) -> Tensor:
    a, b, c = x.clone(), x.clone(), x.clone()
    with torch.no_grad():
        a.mul_(3).round_()
        b[:, 1:].copy_((x[:, :2] * 7).floor())
    c.detach().sign_()
    return m.head(m.conv(a * b + c).tanh())


def overloads(m: Net, x: Tensor) -> Tensor:
    levels = (x * 255).to(torch.uint8)
    levels //= 16
    levels &= 7
    h = m.conv(F.interpolate(x + levels, size=(11, 11), mode="nearest-exact"))
    h **= 2
    h.transpose_(2, 3)
    return m.head(F.rrelu(F.alpha_dropout(h[:, :, 1:] - 1, 0.5)))


def masked(m: Net, x: Tensor) -> Tensor:
    z = m.conv(x).mean((2, 3)) / m.count.item()
    return z[:, torch.tensor([True, False, True, True])] + z[:, torch.arange(4) < m.count + 1]


def pruned(m: Net, x: Tensor) -> Tensor:
    """A change of a weight that every call repeats, and a normalisation in float64."""
    with torch.no_grad():
        m.fc.weight.mul_(m.fc.weight > 0)
    return plain(m, ((x - torch.tensor([0.5, 0.4, 0.3], dtype=torch.float64).view(3, 1, 1)) / 0.25).float())


def autocast(m: Net, x: Tensor) -> Tensor:
    with torch.autocast("cpu", dtype=torch.bfloat16):
        return m.head(m.conv(x).relu()).float()


def resizable(m: Net, x: Tensor) -> Tensor:
    h = F.interpolate(m.conv(x), scale_factor=1.5).flatten(2)
    return m.fc(h.sum(2) / h.shape[2] ** 0.5) * (2 if x.shape[3] % 2 == 0 else 3)


def plain(m: Net, x: Tensor) -> Tensor:
    return m.head(m.conv(x).relu())


def named(wrap: Callable[[Tensor, Tensor], Any]) -> Function:
    return lambda m, x: wrap(-plain(m, x), plain(m, x))


def layers() -> nn.Module:
    torch.manual_seed(0)
    stem = [nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.AdaptiveAvgPool2d(1), nn.Flatten()]
    model = nn.Sequential(*stem, nn.Linear(4, 5, bias=False), nn.BatchNorm1d(5), nn.SiLU(), nn.Linear(5, 3))
    model(torch.rand(4, 3, 8, 8))
    return model


def export(model: nn.Module, dtype: torch.dtype = torch.float32, sides: Any = None) -> torch.export.ExportedProgram:
    return torch.export.export(model.eval(), (torch.zeros(2, 3, 8, 8, dtype=dtype),), dynamic_shapes=sides and (sides,))


def record(path: Path, model: Callable[[Tensor], Tensor], size: tuple[int, int] = (8, 8)) -> None:
    x = torch.rand(3, 3, *size, generator=torch.Generator().manual_seed(0)).requires_grad_()
    logits = model(x).float()
    (gradient,) = torch.autograd.grad(logits[:, 0].sum(), x)
    safetensors.torch.save_file({"x": x.detach(), "logits": logits.detach(), "gradient": gradient.contiguous()}, path)


def main(out: Path) -> None:
    def write(name: str, program: torch.export.ExportedProgram, *truth: Any) -> None:
        save_program(program, out / f"{name}.pt2")
        if truth:
            record(out / f"{name}.safetensors", *truth)

    for function in (copies, casts, straight_through, overloads, masked, pruned, autocast):
        write(function.__name__.replace("_", "-"), export(Net(function)), Net(function))
    narrow, wide = Net(plain).bfloat16(), Net(plain).double()
    write("bfloat16", export(narrow, torch.bfloat16), lambda x: narrow(x.bfloat16()))
    write("float64", export(wide, torch.float64), lambda x: wide(x.double()))
    write("decomposed", export(layers()).run_decompositions(), layers().eval())
    write(
        "resizable", export(Net(resizable), sides={2: Dim("h", min=6, max=20), 3: Dim.AUTO}), Net(resizable), (13, 10)
    )
    write("square", export(Net(plain), sides=dict.fromkeys((2, 3), 2 * Dim("s", min=3, max=9))), Net(plain), (12, 12))
    write("dict", export(Net(named(lambda aux, z: {"aux": aux, "logits": z}))), Net(plain))
    write("named-tuple", export(Net(named(Pair))), Net(plain))
    write("output-class", export(Net(named(lambda aux, z: Output(pooled=aux, logits=z)))), Net(plain))
    write("tuple", export(Net(named(lambda aux, z: (aux, None, z)))), Net(plain))
    refused: dict[str, Function] = {
        "stateful": lambda m, x: plain(m, x) * m.count.add_(1),
        "branch": lambda m, x: plain(m, torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))),
        "selection": lambda m, x: plain(m, x) * x[x > 0.5].sum(),
    }
    for name, body in refused.items():
        write(name, export(Net(body)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
