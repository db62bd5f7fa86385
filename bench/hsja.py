"""Compare the strength of hsja with that of foolbox's HopSkipJump, at one budget of queries.

hsja.py ADVGAP MODEL DATA EPS IMAGES QUERIES attacks the first test images in L2 with both.
Every image that is shown to the model counts, the clean one too. An attack ends at the first that is misclassified
and within EPS. It needs the package foolbox.
"""

import math
import runpy
import statistics
import sys
import tempfile
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np
import torch
from lirpa import call

Attack = Callable[[torch.nn.Module, torch.Tensor, torch.Tensor], Any]


class Ended(Exception):
    """The image is broken, or its queries are used up."""


class Counted(torch.nn.Module):
    """A model that counts the queries about one image, and ends the attack on it."""

    def __init__(self, net: Any, x: torch.Tensor, y: torch.Tensor, order: float, eps: float, budget: int) -> None:
        super().__init__()
        self.net, self.x, self.y, self.order, self.eps, self.budget = net, x, y, order, eps, budget
        self.queries, self.broken = 1, False

    @torch.no_grad()
    def forward(self, point: torch.Tensor) -> torch.Tensor:
        assert len(point) == 1
        logits = self.net(point)
        self.queries += 1
        self.broken = bool(logits.argmax() != self.y and (point - self.x).norm(self.order) <= self.eps + 1e-6)
        if self.broken or self.queries == self.budget:
            raise Ended
        return logits


def exported(advgap: str, model: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        call(advgap, "export", model, "--out", f"{folder}/net.pt", "--module", f"{folder}/net.py")
        net = runpy.run_path(f"{folder}/net.py")["Network"]().eval().requires_grad_(False)
        net.load_state_dict(torch.load(f"{folder}/net.pt"))
    return net


def summary(counts: list[int], correct: int) -> str:
    median = statistics.median(counts) if counts else math.nan
    return f"breaks {len(counts)} of {correct}, with a median of {median:g} queries"


def compare(peer: Attack, advgap: str, model: str, budget: int, *flags: str) -> None:
    """Run advgap eval with these flags, and then the peer on one image at a time, as a batch would waste queries."""
    torch.set_num_threads(1)
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        ours, _ = call(advgap, "eval", model, *flags, "--queries", str(budget), "--save", f"{folder}/examples.npz")
        x, y, examples = (torch.tensor(np.load(f"{folder}/examples.npz")[name]) for name in ("x", "y", "x_adv"))
    net, order = exported(advgap, model), math.inf if ours["attack"]["norm"] == "linf" else 2
    correct = net(x).argmax(1) == y
    inside = (examples - x).flatten(1).norm(order, 1) <= ours["eps"] + 1e-6
    confirmed = (correct & inside & (net(examples).argmax(1) != y)).sum()
    print(f"advgap {summary(ours['queries']['counts'], int(correct.sum()))}; PyTorch confirms {confirmed}")

    counts = []
    for image, label in zip(x[correct].split(1), y[correct].split(1), strict=True):
        counted = Counted(net, image, label, order, ours["eps"], budget).eval()
        try:
            peer(counted, image, label)
        except Ended:
            if counted.broken:
                counts.append(counted.queries)
    print(f"The other {summary(counts, int(correct.sum()))}")


def hop_skip_jump(model: torch.nn.Module, x: torch.Tensor, y: torch.Tensor) -> None:
    foolbox = import_module("foolbox")
    foolbox.attacks.HopSkipJumpAttack().run(foolbox.PyTorchModel(model, bounds=(0, 1), device="cpu"), x, y)


def main(advgap: str, model: str, data: str, eps: str, count: str, queries: str) -> None:
    flags = ["--data", data, "--limit", count, "--attack", "hsja", "--norm", "l2", "--eps", eps]
    compare(hop_skip_jump, advgap, model, int(queries), *flags)


if __name__ == "__main__":
    main(*sys.argv[1:])
