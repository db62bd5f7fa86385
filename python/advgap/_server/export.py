"""Write a module as a .pt2 file."""

from __future__ import annotations

import copy
import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, redirect_stderr
from importlib import import_module
from io import StringIO
from typing import Any
from unittest.mock import patch

import torch

from . import randomness
from .channel import Refusal
from .model import Model, evaluating


class Function(torch.nn.Module):
    """A function as a module, since only those can be exported."""

    def __init__(self, function: Any) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: torch.Tensor) -> Any:
        return self.function(x)


def exported(module: torch.nn.Module, example: torch.Tensor) -> torch.export.ExportedProgram:
    """Export a module in evaluation mode. The module itself keeps its mode and its device."""
    while isinstance(module, (torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel)):
        module = module.module
    module = getattr(module, "_orig_mod", module)
    if any(t.device.type != "cpu" for t in (*module.parameters(), *module.buffers())):
        module = copy.deepcopy(module).cpu()
    with evaluating(module), exportable_normalize():
        return torch.export.export(module, (example,))


def exportable_normalize() -> AbstractContextManager[object]:
    """Give torchvision's older Normalize the newer one's code, as it branches on a tensor and cannot be exported."""
    if "torchvision" not in sys.modules:
        return nullcontext()
    newer = import_module("torchvision.transforms.v2.functional").normalize
    return patch("torchvision.transforms.functional.normalize", newer)


@contextmanager
def quiet() -> Iterator[None]:
    """Hide what a failed export prints, which is pages of its graph."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(), redirect_stderr(StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)


def export(model: Model, x: torch.Tensor, path: str, is_random: bool) -> None:
    """Write a model's export, or refuse with the reason. The program compares the two unless they are random."""
    module = model.function if isinstance(model.function, torch.nn.Module) else Function(model.function)
    try:
        with quiet():
            program = exported(module, torch.zeros(2, *x.shape[1:], dtype=model.dtype))
            with open(path, "wb") as file:  # Given a path, it would put the name into the bytes.
                torch.export.save(program, file)
            runnable = program.module() if is_random else None
    except Exception as error:  # noqa: BLE001
        raise Refusal(f"torch.export fails on it ({str(error).strip().splitlines()[0]:.200})") from None
    if runnable is not None:
        compare_draws(model, Model(runnable.forward, model.output, x[[0, -1]]), x[[0, -1]])


def compare_draws(model: Model, export: Model, x: torch.Tensor) -> None:
    """Refuse an export that differs under the same seeds, as one does that has frozen a draw of NumPy's."""
    for seed in range(16):
        results = []
        for one in model, export:
            randomness.seed_all(seed)
            outputs = one(images := x.clone().requires_grad_()).float().cpu()
            loss = outputs.nan_to_num(neginf=0).square().sum()
            gradient = torch.autograd.grad(loss, images, materialize_grads=True)[0] if loss.requires_grad else 0 * x
            results.append((outputs, gradient))
        if not all(torch.allclose(a, b, rtol=1e-3, atol=1e-5) for a, b in zip(*results, strict=True)):
            raise Refusal("its export gives other outputs or gradients under the same seed")
