"""Write pytorch.jsonl: what PyTorch computes for each network, in float64."""

import json
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from networks import CLASSES, catalog, fill, images, normalize
from torch import Tensor, nn

STEPS, SPACING = 3, 769
LABELS = torch.arange(len(images())) % CLASSES


def digits(values: Tensor) -> list[float]:
    return [float(f"{v:.10g}") for v in values.flatten().tolist()]


def one_pass(model: nn.Module) -> dict[str, list[float]]:
    x = images().requires_grad_()
    logits = model(normalize(x))
    (gradient,) = torch.autograd.grad(F.cross_entropy(logits, LABELS, reduction="sum"), x)
    sample = torch.cat([gradient.norm()[None], gradient.flatten()[::SPACING]])
    return {"logits": digits(logits), "gradient": digits(sample)}


def steps(model: nn.Module, make: Callable[..., torch.optim.Optimizer], **settings: float) -> dict[str, list[float]]:
    optimizer, losses = make(model.train().parameters(), **settings), []
    for _ in range(STEPS):
        optimizer.zero_grad()
        losses.append(F.cross_entropy(model(normalize(images())), LABELS))
        losses[-1].backward()
        optimizer.step()
    logits = model.eval()(normalize(images()))
    return {"losses": digits(torch.stack(losses)), "logits": digits(logits)}


def measure(name: str, divisor: int, make: Callable[[int], nn.Module]) -> str:
    def fresh() -> nn.Module:
        return fill(make(divisor)).double()

    with torch.device("meta"):
        parameters = sum(p.numel() for p in make(1).parameters())
    sgd = {"lr": 1e-4, "momentum": 0.9, "weight_decay": 5}
    case = {
        "arch": name,
        "width": 1 / divisor,
        "parameters": parameters,
        "evaluation": one_pass(fresh()),
        "training": one_pass(fresh().train()),
        "adam": steps(fresh(), torch.optim.Adam, lr=1e-4),
        "sgd": steps(fresh(), torch.optim.SGD, **sgd),
    }
    return json.dumps(case, separators=(",", ":")) + "\n"


if __name__ == "__main__":
    lines = [measure(name, *entry) for name, entry in sorted(catalog().items())]
    Path(__file__).with_name("pytorch.jsonl").write_text("".join(lines))
