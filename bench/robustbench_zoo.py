"""Count the models of RobustBench's zoo that advgap reads, with random weights.

robustbench_zoo.py ADVGAP prints a line for each different network, and then the count. A network
counts if its torch.export file gives PyTorch's margins on two images. Nothing is downloaded.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn


def untrained(make: Callable[..., nn.Module]) -> Callable[..., nn.Module]:
    return lambda *args, **options: make(*args, **{**options, "pretrained": False})


def renamed(create: Callable[..., nn.Module]) -> Callable[..., nn.Module]:
    """Release 1.1.1 asks for its AlexNet and its nine XCiTs by other names than it registers."""

    def registered(name: str) -> str:
        if name == "alexnet":
            return "alexnet_imagenet_corruptions"
        return re.sub(r"2020(light_xcit_.)_", r"2022\g<1>12_", name)

    return lambda name, **options: create(registered(name), **options)


def zoo() -> Iterator[tuple[str, int, Callable[[], nn.Module]]]:
    """Yield each listed model's name, the side of its images and its maker."""
    timm: Any = import_module("timm")
    vision: Any = import_module("torchvision.models")
    timm.create_model = timm.models.create_model = untrained(renamed(timm.create_model))
    vision.resnet50 = untrained(vision.resnet50)
    for family in ("xcit", "alexnet"):  # Each registers its networks with timm.
        import_module(f"robustbench.model_zoo.architectures.{family}")
    for data, threats in import_module("robustbench.model_zoo").model_dicts.items():
        for threat, models in threats.items():
            for name, entry in models.items():
                yield f"{data.value}/{threat.value}/{name}", 224 if data.value == "imagenet" else 32, entry["model"]


def signature(make: Callable[[], nn.Module]) -> str:
    """Models that differ only in their weights have the same one."""
    try:
        with torch.device("meta"):
            return repr(make())
    except Exception:  # noqa: BLE001
        return repr(make)


def verdict(advgap: str, model: nn.Module, side: int, folder: Path) -> str:
    x = torch.rand(2, 3, side, side)
    with torch.no_grad():
        logits = model.eval()(x)
    top = logits.topk(2)
    np.savez(folder / "data.npz", x=x.numpy(), y=top.indices[:, 0].numpy())
    torch.export.save(torch.export.export(model, (x[:1].clone(),)), folder / "model.pt2")
    command = [advgap, "eval", "model.pt2", "--data", "data.npz", "--save", "out.npz"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        return done.stderr.strip()
    error = np.abs(np.load(folder / "out.npz")["margin"] - (top.values[:, 0] - top.values[:, 1]).numpy()).max()
    return "loads" if error <= 1e-3 * logits.abs().max().item() else f"its margins are off by {error}"


def main(advgap: str, only: list[str]) -> None:
    verdicts: dict[str, str] = {}
    loaded = listed = 0
    for name, side, make in zoo():
        if only and name not in only:
            continue
        key = f"{side} {signature(make)}"
        if key not in verdicts:
            torch.manual_seed(0)
            with tempfile.TemporaryDirectory() as folder:
                try:
                    verdicts[key] = verdict(advgap, make(), side, Path(folder))
                except Exception as error:  # noqa: BLE001
                    verdicts[key] = f"PyTorch cannot build or export it: {error!r:.200}"
        print(name, verdicts[key], sep="\t", flush=True)
        loaded, listed = loaded + (verdicts[key] == "loads"), listed + 1
    print(f"{loaded} of {listed} models load, in {len(verdicts)} different networks")


if __name__ == "__main__":
    main(str(Path(sys.argv[1]).resolve()), sys.argv[2:])
