"""Modules to files, and back."""

from __future__ import annotations

import os
import secrets
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ._program import AdvgapError, call

if TYPE_CHECKING:
    from torch import nn

MARK = "saved-by-advgap"


def save(
    module: nn.Module, path: str | os.PathLike[str], size: Sequence[int] = (3, 32, 32), *, overwrite: bool = False
) -> None:
    """Write a module as a .pt2 file, in evaluation mode. It takes images in [0,1] of (channels, height, width).

    The module itself keeps its mode and its device. A file that save did not write is replaced only under overwrite.
    """
    import torch

    from ._server.export import exported
    from ._server.model import evaluating

    if not isinstance(module, torch.nn.Module):
        raise TypeError(f"save takes an nn.Module, not {type(module).__name__}")
    if isinstance(module, torch.jit.ScriptModule):
        raise TypeError("torch.export takes no TorchScript module; write it with torch.jit.save, and give that path")
    if os.path.isfile(path) and os.path.getsize(path) > 0 and not overwrite and not has_record(path, f"extra/{MARK}"):
        raise AdvgapError(f"{path} exists, and advgap.save did not write it; give another path, or overwrite=True", 2)
    with evaluating(module):
        program = exported(module, example_for(module, size))
    with open(path, "wb") as file:
        torch.export.save(program, file, extra_files={MARK: ""})


def load(path: str | os.PathLike[str], **flags: Any) -> nn.Module:
    """Return a model that advgap can read as a module in evaluation mode, which takes images in [0,1].

    A TorchScript file is returned as torch.jit.load reads it.
    """
    import torch

    from ._server.model import evaluate

    if has_record(path, "constants.pkl"):
        script: nn.Module = torch.jit.load(path, map_location="cpu")
        evaluate(script)
        return script
    with tempfile.TemporaryDirectory() as folder:
        weights, source = Path(folder, "weights.pt"), Path(folder, "module.py")
        call("export", [str(path)], {"out": weights, "module": source, **flags})
        generated = ModuleType(f"advgap_model_{secrets.token_hex(8)}")
        sys.modules[generated.__name__] = generated
        exec(source.read_text("utf-8"), vars(generated))  # advgap wrote it, and quoted the file's text.
        module: nn.Module = generated.load(weights)
        return module


def example_for(module: nn.Module, size: Sequence[int]) -> Any:
    """Return a batch in fp32 or, if the module does not take that, in the precision of its weights.

    The weights keep their precision, since a result or a certificate in another would not be this module's.
    """
    import torch

    images = torch.zeros(2, *size)
    other = next((t.dtype for t in module.parameters() if t.is_floating_point() and t.dtype != images.dtype), None)
    if other is not None:
        try:
            module(images.clone())
        except RuntimeError:
            return images.to(other)
    return images


def has_record(path: str | os.PathLike[str], record: str) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.partition("/")[2] == record for name in archive.namelist())
    except (OSError, zipfile.BadZipFile):
        return False
