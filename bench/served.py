"""Time PGD on a ResNet-18 that Python serves to advgap, and in plain PyTorch.

Usage: python bench/served.py ADVGAP SIDE IMAGES
The model itself notes when each step begins, so a time has all of a step's work in both processes, and no start-up.
The sides take turns, and the medians count.
"""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy
import torch
import torch.nn.functional as F
from torchvision.models import resnet18

EPS, STEPS, ROUNDS = 8 / 255, 8, 3


def note_step(_: torch.nn.Module, inputs: tuple[torch.Tensor]) -> None:
    if inputs[0].requires_grad:
        with open(os.environ["STEP_TIMES"], "a") as file:
            print(time.time(), file=file)


def step_times() -> list[float]:
    """Return the lengths of the last attack's steps, less the first, which warms up."""
    starts = [float(line) for line in Path(os.environ["STEP_TIMES"]).read_text().split()[1 - STEPS :]]
    return [later - earlier for earlier, later in itertools.pairwise(starts)]


torch.manual_seed(0)
model = resnet18().eval()
model.register_forward_pre_hook(note_step)


def plain_pgd(clean: torch.Tensor, y: torch.Tensor) -> None:
    x = clean
    for _ in range(STEPS):
        x = x.detach().requires_grad_()
        (gradient,) = torch.autograd.grad(F.cross_entropy(model(x), y), x)
        x = (clean + (x.detach() + 1.5 * EPS / STEPS * gradient.sign() - clean).clamp(-EPS, EPS)).clamp(0, 1)


def main(advgap: str, side: str, images: str) -> None:
    x = torch.rand(int(images), 3, int(side), int(side))
    y = model(x).argmax(1)
    plain, served = [], []
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(STEP_TIMES=f"{folder}/times", ADVGAP_PYTHON=sys.executable)
        numpy.savez(f"{folder}/data.npz", x=x, y=y)
        command = [advgap, "eval", f"{__file__}:model", f"--data={folder}/data.npz", f"--batch-size={images}"]
        command += ["--attack=pgd", f"--steps={STEPS}", "--norm=linf", f"--eps={EPS}", "--normalization=none"]
        for _ in range(ROUNDS):
            plain_pgd(x, y)
            plain += step_times()
            subprocess.run([*command, "--no-checks"], check=True, capture_output=True)
            served += step_times()
    ours, theirs = statistics.median(served), statistics.median(plain)
    print(f"a step takes {theirs:.3f} s in plain PyTorch and {ours:.3f} s served, {ours / theirs:.2f} times as long")


if __name__ == "__main__":
    main(*sys.argv[1:])
