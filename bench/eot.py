"""Compare auto on a random model with AutoAttack's version rand, and with plain PGD under EOT.

eot.py ADVGAP MODEL DATA NORM EPS SEEDS attacks all of DATA once for each seed. MODEL is TorchScript or a .pt2 file.
Every attack's adversarial examples are scored in PyTorch, by their mean accuracy over the same fresh draws.
It needs the package pyautoattack.
"""

import sys
import tempfile
from importlib import import_module
from typing import Any

import numpy as np
import torch
from lirpa import call

DRAWS = 1000
EOT = 20


def load(model: str) -> Any:
    if not model.endswith(".pt2"):
        return torch.jit.load(model)
    net: Any = torch.export.load(model).module(check_guards=False)
    net.validate_inputs = False  # The file may have been exported for another size of batch.
    return net


def accuracy(net: Any, x: torch.Tensor, y: torch.Tensor) -> float:
    torch.manual_seed(2**31)  # No attack has this seed.
    with torch.no_grad():
        return sum((net(x).argmax(1) == y).float().mean().item() for _ in range(DRAWS)) / DRAWS


def pgd(net: Any, x: torch.Tensor, y: torch.Tensor, norm: str, eps: float, steps: int = 100) -> torch.Tensor:
    delta, step = torch.zeros_like(x), 2.5 * eps / steps
    for _ in range(steps):
        point = (x + delta).requires_grad_()
        loss = torch.stack([torch.nn.functional.cross_entropy(net(point), y) for _ in range(EOT)]).sum()
        (gradient,) = torch.autograd.grad(loss, point)
        if norm == "linf":
            delta = (delta + step * gradient.sign()).clamp(-eps, eps)
        else:
            direction = torch.nn.functional.normalize(gradient.flatten(1), eps=1e-30).view_as(x)
            delta = (delta + step * direction).renorm(2, 0, eps)
        delta = (x + delta).clamp(0, 1) - x
    return x + delta


def main(advgap: str, model: str, data: str, norm: str, eps: str, seeds: str) -> None:
    torch.set_num_threads(1)
    net = load(model)
    command = [advgap, "eval", model, "--data", data, "--norm", norm, "--eps", eps, "--no-checks"]
    for seed in range(int(seeds)):
        with tempfile.TemporaryDirectory() as folder:
            printed, _ = call(*command, "--seed", str(seed), "--save", f"{folder}/examples.npz")
            x, y, ours = (torch.tensor(np.load(f"{folder}/examples.npz")[name]) for name in ("x", "y", "x_adv"))
        torch.manual_seed(seed)  # AutoAttack draws once before it seeds itself.
        attack = import_module("pyautoattack").AutoAttack(
            net, norm=norm.title(), eps=printed["eps"], version="rand", seed=seed, device="cpu"
        )
        theirs, predicted = attack.run_standard_evaluation(x, y, batch_size=len(x))
        print(
            f"seed {seed}: advgap {accuracy(net, ours, y):.1%}, and it reports {printed['robust_accuracy']:.1%};",
            f"AutoAttack {accuracy(net, theirs, y):.1%}, and it reports {(predicted == y).float().mean():.1%}",
        )
    print(f"clean {accuracy(net, x, y):.1%}; PGD {accuracy(net, pgd(net, x, y, norm, printed['eps']), y):.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
