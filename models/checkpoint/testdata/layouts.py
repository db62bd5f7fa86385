"""Save a network in each of the ways that people do.

Run with no arguments, with internal/testkit/parity/testdata on PYTHONPATH, it
writes the network of small.yaml into layouts/, and the other fixtures beside it.
"""

import argparse
import copy
import io
import json
import zipfile
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import safetensors.torch
import torch
from networks import CLASSES, MEAN, STD, Stack, fill, images
from torch import Tensor, nn


class Normalize(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(MEAN).view(1, 3, 1, 1))
        self.register_buffer("std", torch.tensor(STD).view(1, 3, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.std


class OldTensor:
    """Pickles as tensors did before PyTorch 0.4."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    def __reduce__(self) -> tuple[Any, ...]:
        return torch._utils._rebuild_tensor, self.tensor.__reduce_ex__(2)[1][:4]


def shared(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Views, with their dimensions reversed, of every second element of one storage."""
    floats = {k: v for k, v in weights.items() if v.is_floating_point()}
    storage = torch.zeros(1 + 2 * sum(v.numel() for v in floats.values()))
    parts = storage[1::2].split([v.numel() for v in floats.values()])
    return {
        k: part.view(v.shape[::-1]).permute(*reversed(range(v.dim()))).copy_(v)
        for (k, v), part in zip(floats.items(), parts, strict=True)
    }


def contents(model: nn.Module) -> Iterator[tuple[str, object]]:
    """Yield what is saved in each layout. In a name, + comes before the --key."""
    weights = model.state_dict()
    other = copy.deepcopy(model)
    optimizer = torch.optim.Adam(other.parameters())
    for parameter in other.parameters():
        parameter.grad = torch.ones_like(parameter)
    optimizer.step()
    extras = {
        "epoch": 7,
        "acc": torch.tensor(91.5),
        "best_acc": np.float64(92.5),
        "history": np.arange(3.0),
        "args": argparse.Namespace(lr=0.1, out=Path("runs")),
    }
    yield "bare", weights
    yield "state_dict", {**extras, "state_dict": weights, "opt": optimizer.state_dict()}
    for key in ("net", "model", "model_state_dict"):
        yield key, {key: weights, **extras}
    yield "two+best", {"last": other.state_dict(), "best": weights, **extras}
    yield "modules+net", {"net": nn.DataParallel(model), "init_net": other, **extras}
    yield "module", model
    for prefix in ("module.", "model.", "_orig_mod.", "model._orig_mod.module."):
        renamed = {prefix + k: v for k, v in weights.items()}
        yield "prefix-" + prefix.replace(".", ""), renamed
    yield "parameters", model.state_dict(keep_vars=True)
    yield "old", {k: OldTensor(v) for k, v in weights.items() if v.dim()}
    yield "shared", shared(weights)
    for name in ("float16", "bfloat16", "float64"):
        yield name, copy.deepcopy(model).to(getattr(torch, name)).state_dict()
    buffers = Normalize().state_dict()
    yield "buffers", {"mu": buffers["mean"], "sigma": buffers["std"], **weights}
    wrapped = nn.Sequential(OrderedDict(normalize=Normalize(), model=model))
    yield "buffers-wrapped", wrapped.state_dict()


def save_all(model: nn.Module, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for name, content in contents(model):
        torch.save(content, folder / f"{name}.pt")
        if name in ("bare", "state_dict", "modules+net", "old", "shared", "float16"):
            legacy = folder / f"{name}.legacy"
            torch.save(content, legacy, _use_new_zipfile_serialization=False)
    weights = model.state_dict()
    safetensors.torch.save_file(weights, folder / "bare.safetensors")
    torch.save(weights, folder / "protocol4.pt", pickle_protocol=4)
    with mock.patch("torch.serialization.location_tag", return_value="cuda:0"):
        torch.save(weights, folder / "cuda.pt")
    torch.serialization.set_crc32_options(False)
    torch.save(weights, folder / "no-checksums.pt")
    torch.serialization.set_crc32_options(True)
    with (
        zipfile.ZipFile(folder / "bare.pt") as stored,
        zipfile.ZipFile(folder / "deflated.pt", "w", zipfile.ZIP_DEFLATED) as deflated,
    ):
        for record in stored.namelist():
            deflated.writestr(record, stored.read(record))


def save_script(module: Any, path: Path) -> None:
    """Save TorchScript without its debugging records, which hold source paths."""
    whole = io.BytesIO()
    torch.jit.save(module, whole)
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(path, "w") as archive:
        for record in source.namelist():
            if not record.endswith(".debug_pkl"):
                archive.writestr(record, source.read(record))


def save_scripts(here: Path) -> None:
    """Write one network for grey images as a state dict, and as TorchScript."""
    features = [nn.Conv2d(1, 4, 5, 4), nn.BatchNorm2d(4), nn.Tanh(), nn.Dropout()]
    head = [nn.Flatten(), nn.Linear(144, 10)]
    model = fill(nn.Sequential(*features, *head))
    torch.save(model.state_dict(), here / "grey.pt")
    save_script(torch.jit.trace(model, torch.zeros(2, 1, 28, 28)), here / "traced.pt")
    save_script(torch.jit.script(model.train()), here / "scripted.pt")
    still_training = torch.jit.trace(model, torch.zeros(2, 1, 28, 28), check_trace=False)
    save_script(still_training, here / "traced-training.pt")


def main(here: Path) -> None:
    features = [nn.Conv2d(3, 2, 3, 4), nn.BatchNorm2d(2), nn.ReLU(), nn.MaxPool2d(4)]
    model = fill(Stack(features, "linear", nn.Linear(8, CLASSES)))
    # A legacy file holds the source and path of each class in it.
    with mock.patch("torch.serialization.get_source_lines_and_file") as source:
        source.return_value = (["pass"], 0, "model.py")
        save_all(model, here / "layouts")
    whole = nn.Sequential(Normalize(), model).eval()
    (here / "logits.json").write_text(json.dumps(whole(images().float()).flatten().tolist()))
    torch.save(nn.Sequential(nn.Linear(4, 3), nn.ELU(), nn.Linear(3, 2)), here / "elu.pt")
    save_scripts(here)


if __name__ == "__main__":
    main(Path(__file__).parent)
