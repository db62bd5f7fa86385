"""Time a step of margin training on lip-conv, in advgap and in PyTorch.

Usage: PYTHONPATH=internal/testkit/parity/testdata python bench/lipschitz.py ADVGAP
Both sides take the same layers, projections and loss, and Adam, as PyTorch's Muon works in bf16.
The sides take turns, and the medians count.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy
import torch
import torch.nn.functional as F
from networks import CLASSES, Lipschitz
from torch import Tensor, nn
from torch.nn.utils.parametrize import register_parametrization

BATCH, STEPS, ROUNDS, EPS = 500, 4, 3, 36 / 255


class Orthogonal(nn.Module):
    def forward(self, weight: Tensor) -> Tensor:
        v = weight.flatten(1)
        tall = len(v) > v.shape[1]
        v = v.T if tall else v
        w = torch.linalg.solve_triangular(torch.linalg.cholesky(v @ v.T), v, upper=False)
        return (w.T if tall else w).reshape(weight.shape)


class UnitRows(nn.Module):
    def forward(self, weight: Tensor) -> Tensor:
        return F.normalize(weight)


def in_pytorch(x: Tensor, y: Tensor, layout: torch.memory_format) -> float:
    model = Lipschitz(1, conv=True)
    *hidden, head = (layer for layer in model.layers if isinstance(layer, nn.Linear | nn.Conv2d))
    for layer in hidden:
        nn.init.orthogonal_(layer.weight)
        register_parametrization(layer, "weight", Orthogonal())
    register_parametrization(head, "weight", UnitRows())
    optimizer, times = torch.optim.Adam(model.parameters(), fused=True), []
    for images, labels in zip(x.split(BATCH), y.split(BATCH), strict=True):
        began = time.perf_counter()
        optimizer.zero_grad()
        with nn.utils.parametrize.cached():
            logits = model(images.contiguous(memory_format=layout))
            worst = logits + 1.5 * EPS * torch.cdist(head.weight, head.weight)[labels]
        F.cross_entropy(worst / 0.25, labels).backward()
        optimizer.step()
        times.append(time.perf_counter() - began)
    return statistics.mean(times[1:])


def in_advgap(advgap: str, folder: Path) -> float:
    """Return a step's time in the second epoch, with that epoch's other work."""
    command = [advgap, "train", "--arch=lip-conv", f"--data={folder}/data.npz", f"--out={folder}/run", "--overwrite"]
    command += ["--objective=margin", "--attack=fgm", "--norm=l2", f"--eps={EPS}", "--optimizer=adam", "--epochs=2"]
    subprocess.run(
        [*command, f"--batch-size={BATCH}", f"--seed={time.time_ns() % 1000}"], check=True, capture_output=True
    )
    return float(json.loads((folder / "run/history.json").read_text())["content"]["history"][1]["seconds"]) / STEPS


def main(advgap: str) -> None:
    x, y = torch.rand(BATCH * STEPS, 3, 32, 32), torch.arange(BATCH * STEPS) % CLASSES
    with tempfile.TemporaryDirectory() as folder:
        numpy.savez(f"{folder}/data.npz", x_train=x, y_train=y, x_test=x[:CLASSES] / 2, y_test=y[:CLASSES])
        sides = {
            "advgap": lambda: in_advgap(advgap, Path(folder)),
            "plain PyTorch": lambda: in_pytorch(x, y, torch.contiguous_format),
            "channels-last PyTorch": lambda: in_pytorch(x, y, torch.channels_last),
        }
        rounds = [[side() for side in sides.values()] for _ in range(ROUNDS)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, median in zip(sides, medians, strict=True):
        print(f"{name}: {median:.3f} s a step, {median / medians[0]:.2f} times advgap's")


if __name__ == "__main__":
    main(*sys.argv[1:])
