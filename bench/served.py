"""Time PGD on a ResNet-18 that Python serves to advgap, and in plain PyTorch.

Usage: python bench/served.py ADVGAP SIDE IMAGES
Each time is that of 21 steps less that of one, which leaves start-up out. The sides take turns, and the medians count.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import numpy
import torch
import torch.nn.functional as F
from torchvision.models import resnet18

EPS, STEPS, ROUNDS = 8 / 255, 20, 5

torch.manual_seed(0)
model = resnet18().eval()


def plain_pgd(clean: torch.Tensor, y: torch.Tensor, steps: int) -> None:
    x = clean
    for _ in range(steps):
        x = x.detach().requires_grad_()
        (gradient,) = torch.autograd.grad(F.cross_entropy(model(x), y), x)
        x = (clean + (x.detach() + 1.5 * EPS / steps * gradient.sign() - clean).clamp(-EPS, EPS)).clamp(0, 1)


def seconds(attack: Callable[[int], object]) -> float:
    began = time.perf_counter()
    attack(1)
    between = time.perf_counter()
    attack(1 + STEPS)
    return time.perf_counter() - 2 * between + began


def main(advgap: str, side: str, images: str) -> None:
    x = torch.rand(int(images), 3, int(side), int(side))
    y = model(x).argmax(1)
    with tempfile.TemporaryDirectory() as folder:
        numpy.savez(f"{folder}/data.npz", x=x, y=y)
        command = [advgap, "eval", f"{__file__}:model", f"--data={folder}/data.npz", f"--batch-size={images}"]
        command += ["--attack=pgd", "--norm=linf", f"--eps={EPS}", "--normalization=none", "--no-checks"]

        def served_pgd(steps: int) -> None:
            environment = {**os.environ, "ADVGAP_PYTHON": sys.executable}
            subprocess.run([*command, f"--steps={steps}"], env=environment, check=True, capture_output=True)

        plain_pgd(x, y, 1)
        times = [(seconds(lambda steps: plain_pgd(x, y, steps)), seconds(served_pgd)) for _ in range(ROUNDS)]
    plain, served = map(statistics.median, zip(*times, strict=True))
    print(f"plain {plain:.2f} s, served {served:.2f} s: {served / plain:.2f} times as long")
    print("each round:", ", ".join(f"{theirs / ours:.2f}" for ours, theirs in times))


if __name__ == "__main__":
    main(*sys.argv[1:])
