"""Export tiny models that do what torch.export makes awkward, each beside PyTorch's results.

exported.py DIR writes DIR/NAME.pt2 and DIR/NAME.safetensors, as families.py does. With
--mixed it writes only the model that has most operators, under PyTorch's version.
Run it with internal/testkit/parity/testdata on PYTHONPATH.
"""

import io
import json
import re
import sys
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from layouts import save_script
from torch import Tensor, nn
from torch.nn import functional as F

SHAPE = (3, 8, 8)


class Net(nn.Module):
    """Some layers, and a function that uses them."""

    def __init__(self, function: Callable[[Any, Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function
        self.conv, self.bn, self.fc = nn.Conv2d(3, 4, 3, 2, 1), nn.BatchNorm2d(4), nn.Linear(4, 3)
        self.attention = nn.MultiheadAttention(4, 2, batch_first=True)
        self.token = nn.Parameter(torch.randn(1, 1, 4))
        self.register_buffer("mean", torch.tensor([0.5, 0.4, 0.3]).view(1, 3, 1, 1))
        self.bn.running_var.uniform_(0.5, 2)
        if function is defended:
            nn.utils.parametrizations.spectral_norm(self.conv)
            nn.utils.parametrizations.weight_norm(self.fc)

    def forward(self, x: Tensor) -> Tensor:
        return self.function(self, x)


def plain(m: Net, x: Tensor) -> Tensor:
    h = F.relu(m.bn(m.conv((x - m.mean) / 0.25)), inplace=True)
    return m.fc(F.dropout(F.adaptive_avg_pool2d(h, 1).view(len(x), -1), 0.5, m.training))


def mixed(m: Net, x: Tensor) -> Tensor:
    a, b = F.hardswish(m.bn(m.conv(x))).chunk(2, 1)
    tokens = torch.cat([b, a * b.sigmoid()], 1).flatten(2).transpose(1, 2)
    tokens = torch.cat([m.token.expand(len(x), -1, -1), tokens], 1)
    with torch.autocast("cpu", enabled=False):
        tokens = tokens + m.attention(tokens, tokens, tokens, need_weights=False)[0]
    with torch.no_grad():
        scale = tokens.abs().amax(dim=(1, 2)).unsqueeze(1)
    return m.fc(F.layer_norm(tokens, (4,))[:, 0] / scale)


def in_place(m: Net, x: Tensor) -> Tensor:
    h = m.conv(x)
    h[:, 0] = h[:, 1] * 2
    h[:, 2:].mul_(3)
    return m.fc(h.mean((2, 3)))


def chunked(m: Net, x: Tensor) -> Tensor:
    return m.fc(torch.stack([image.mean((1, 2)) for image in m.conv(x)]))


def defended(m: Net, x: Tensor) -> Tensor:
    """Layers that defences use. Net also puts norms on the weights."""
    smooth = x.unfold(2, 3, 1).unfold(3, 3, 1).flatten(4).median(4).values
    h = F.softshrink(m.conv(smooth), 0.01)
    h = F.hardshrink(h * (h >= h.flatten(1).kthvalue(9).values.view(-1, 1, 1, 1)), 0.01).mean((2, 3))
    return m.fc(h) + F.cosine_similarity(h[:, None], m.token, dim=2) - torch.cdist(h, m.token[0])


def pooled(m: Net, x: Tensor) -> Tensor:
    """What goes wrong on a GPU: padded pools that no layer stands for, and a device in the program."""
    mean = torch.as_tensor([0.5, 0.4, 0.3], device=x.device).view(-1, 1, 1)
    h = F.avg_pool2d(m.conv(x - mean), (3, 2), 1, (1, 1), divisor_override=5).tanh()
    h = F.avg_pool1d(h.flatten(2), 3, 1, 1).tanh()
    return m.fc((h * torch.linspace(0, 1, 20, device=x.device)).sum(2))


def save(model: nn.Module, path: Path, batch: int = 2) -> None:
    save_program(torch.export.export(model, (torch.zeros(batch, *SHAPE),)), path)


def save_program(program: torch.export.ExportedProgram, path: Path) -> None:
    """Write an export, less its stack traces, which name the files of this machine."""
    whole = io.BytesIO()
    torch.export.save(program, whole)
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(path, "w") as archive:
        for name in source.namelist():
            content = source.read(name)
            if name.endswith("model.json"):
                text = json.dumps(json.loads(content), separators=(",", ":"))
                content = re.sub(r'"stack_trace":"(\\.|[^"\\])*"', '"stack_trace":""', text).encode()
            archive.writestr(name, content)


def write(folder: Path, name: str, function: Callable[[Net, Tensor], Tensor], batch: int = 2) -> None:
    torch.manual_seed(0)
    model, x = Net(function), torch.rand(5, *SHAPE).requires_grad_()
    logits = model.eval()(x)
    (gradient,) = torch.autograd.grad(logits[:, 0].sum(), x)
    results = {"x": x.detach(), "logits": logits.detach(), "gradient": gradient.contiguous()}
    safetensors.torch.save_file(results, folder / f"{name}.safetensors")
    save(model, folder / f"{name}.pt2", batch)
    if function is pooled:
        save_script(torch.jit.trace(model, x), folder / f"{name}.pt")


if __name__ == "__main__":
    out = Path(sys.argv[1])
    write(out, "mixed-" + torch.__version__.rsplit(".", 1)[0], mixed, batch=1)
    if "--mixed" not in sys.argv:
        for title, f in {"plain": plain, "in-place": in_place, "chunked": chunked}.items():
            write(out, title, f)
        save(Net(plain).train(), out / "training.pt2")
        write(out, "defended", defended)
        write(out, "pooled", pooled)
        save(Net(lambda m, x: m.fc(m.conv(x).mean((2, 3)).lgamma())).eval(), out / "unlisted.pt2")
        save(Net(lambda m, x: m.fc((m.conv(x) - m.conv(x).mean(0)).mean((2, 3)))).eval(), out / "coupled.pt2")
