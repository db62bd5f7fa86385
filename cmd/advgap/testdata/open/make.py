"""Writes small models whose files leave something open, and prints what PyTorch makes of them."""

import gzip
import re
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F


def read(split: str) -> tuple[Tensor, Tensor]:
    def values(kind: str, offset: int) -> Tensor:
        with gzip.open(f"../../../../data/sample/{split}-{kind}-ubyte.gz") as file:
            return torch.from_numpy(np.frombuffer(file.read(), np.uint8, offset=offset).copy())

    return values("images-idx3", 16).reshape(-1, 1, 28, 28) / 255, values("labels-idx1", 8).long()


class TwoOutputs(nn.Module):
    """Takes images of any size."""

    def __init__(self) -> None:
        super().__init__()
        self.conv, self.head = nn.Conv2d(1, 16, 5, stride=2), nn.Linear(16, 10)

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        features = self.conv(x).relu().mean((2, 3))
        return {"features": features, "scores": self.head(features)}


class Rescaling(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x / 127.5 - 1


class Noisy(nn.Module):
    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner

    def forward(self, x: Tensor) -> Tensor:
        return self.inner(x + 0.05 * torch.randn_like(x))


def fit(model: nn.Module, logits: Callable[[Tensor], Tensor], x: Tensor, y: Tensor) -> nn.Module:
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for batch in torch.randint(len(x), (300, 64)):
        optimizer.zero_grad()
        F.cross_entropy(logits(x[batch]), y[batch]).backward()
        optimizer.step()
    return model.eval()


def correct(logits: Tensor, y: Tensor) -> int:
    return int((logits.argmax(1) == y).sum())


torch.manual_seed(0)
(x, y), (test, labels) = read("train"), read("t10k")
test, labels = test[:200], labels[:200]

# It expects the normalisation "half", and does not apply it.
bare = nn.Sequential(nn.AvgPool2d(4), nn.Flatten(), nn.Linear(49, 10))
fit(bare, bare, 2 * x - 1, y)
torch.export.save(torch.export.export(bare, (x[:2].clone(),)), "bare.pt2")
torch.jit.trace(bare, x[:2]).save("bare.pt")
torch.jit.trace(nn.Sequential(Rescaling(), bare), x[:2]).save("bytes.pt")
torch.jit.script(Noisy(bare)).save("noisy.pt")
print("bare", correct(bare(test), labels), "normalised", correct(bare(2 * test - 1), labels))

small = nn.Sequential(nn.Flatten(), nn.Linear(100, 10))
shrunk = F.interpolate(torch.cat([test, x]), 10, mode="bilinear", antialias=True)
fit(small, small, shrunk[200:], y)
torch.export.save(torch.export.export(small, (shrunk[:2].clone(),)), "small.pt2")
print("small", correct(small(shrunk[:200]), labels))

two = TwoOutputs()
fit(two, lambda x: two(x)["scores"], x, y)
sides = {axis: torch.export.Dim(f"side{axis}", min=16, max=64) for axis in (2, 3)}
torch.export.save(
    torch.export.export(
        two, (torch.rand(2, 1, 40, 40),), dynamic_shapes=(sides,), prefer_deferred_runtime_asserts_over_guards=True
    ),
    "two.pt2",
)
print("two", correct(two(test)["scores"], labels))

# One probability, that an image is of class 1 and not of class 0.
pair = nn.Sequential(nn.AvgPool2d(4), nn.Flatten(), nn.Linear(49, 1), nn.Sigmoid())
with torch.no_grad():
    pair[2].weight.copy_(2 * (bare[2].weight[1] - bare[2].weight[0]))
    pair[2].bias.copy_(bare[2].bias[1] - bare[2].bias[0] - pair[2].weight.sum() / 2)
torch.export.save(torch.export.export(pair, (x[:2].clone(),)), "probability.pt2")
torch.jit.trace(pair, x[:2]).save("probability.pt")
first = test[labels < 2].requires_grad_(), labels[labels < 2]
np.savez_compressed("pair.npz", x=(255 * first[0]).round().byte().numpy(), y=first[1].numpy())
F.binary_cross_entropy(pair(first[0])[:, 0], first[1].float()).backward()
attacked = (first[0] + 0.1 * first[0].grad.sign()).clamp(0, 1)
print("pair", len(attacked), [int(((pair(images)[:, 0] > 0.5) == first[1]).sum()) for images in (first[0], attacked)])


class Ending(nn.Module):
    """The bare network with its normalisation, a channel dropout that is off, and a last function."""

    def __init__(self, last: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.drop, self.inner, self.last = nn.Dropout2d(), bare, last

    def forward(self, x: Tensor) -> Tensor:
        return self.last(self.inner(self.drop((x - 0.5) / 0.5)))


for name, last in {
    "logits": lambda z: z,
    "softmax": lambda z: z.softmax(1, dtype=torch.float32),
    "exp": lambda z: z.log_softmax(1).exp(),
    "sigmoid": torch.sigmoid,
    "masked": lambda z: F.pad(z, (0, 2), value=-torch.inf),
}.items():
    torch.export.save(torch.export.export(Ending(last).eval(), (x[:2].clone(),)), f"ends-{name}.pt2")

# The files would otherwise name the folders that they were made in.
for path in Path().glob("*.pt*"):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist() if not name.endswith(".debug_pkl")}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, re.sub(rb'"stack_trace": "(\\.|[^"\\])*"', b'"stack_trace": ""', content))
