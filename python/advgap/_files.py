"""Hand modules and tensors to the program as files."""

from __future__ import annotations

import copy
import os
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from ._program import AdvgapError, call
from ._scratch import Scratch

if TYPE_CHECKING:
    from torch import nn

Model: TypeAlias = "str | os.PathLike[str] | nn.Module"
Models: TypeAlias = "Model | Sequence[Model] | Mapping[str, Model]"
Data: TypeAlias = "str | os.PathLike[str] | tuple[Any, Any]"

MARK = "saved-by-advgap"


def save(
    module: nn.Module, path: str | os.PathLike[str], size: Sequence[int] = (3, 32, 32), *, overwrite: bool = False
) -> None:
    """Write a module as a .pt2 file, in evaluation mode. It takes images in [0,1] of (channels, height, width).

    The module itself keeps its mode and its device. A file that save did not write is replaced only under overwrite.
    """
    import torch

    if not isinstance(module, torch.nn.Module):
        raise TypeError(f"a model is a path, a hub name or an nn.Module, not {type(module).__name__}")
    if isinstance(module, torch.jit.ScriptModule):
        raise TypeError("torch.export takes no TorchScript module; write it with torch.jit.save, and give that path")
    if os.path.isfile(path) and os.path.getsize(path) > 0 and not overwrite and not is_saved(path):
        raise AdvgapError(f"{path} exists, and advgap.save did not write it; give another path, or overwrite=True", 2)
    while isinstance(module, (torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel)):
        module = module.module
    module = getattr(module, "_orig_mod", module)
    if any(t.device.type != "cpu" for t in (*module.parameters(), *module.buffers())):
        module = copy.deepcopy(module).cpu()
    modes = {part: part.training for part in module.modules()}
    try:
        program = torch.export.export(module.eval(), (example_for(module, size),))
    finally:
        for part, training in modes.items():
            part.training = training
    with open(path, "wb") as file:
        torch.export.save(program, file, extra_files={MARK: ""})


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


def is_saved(path: str | os.PathLike[str]) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith(f"/extra/{MARK}") for name in archive.namelist())
    except zipfile.BadZipFile:
        return False


def is_path(value: object) -> bool:
    return isinstance(value, (str, os.PathLike))


def as_array(values: Any) -> Any:
    import numpy

    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = (values.float() if values.is_floating_point() else values).numpy()
    return numpy.asarray(values)


class Workspace:
    """A folder for one call's files. Messages, results and reports name the things in it, and not its files."""

    def __init__(self, data: Data | None, size: Sequence[int] | None, examples: Any = None) -> None:
        if not (data is None or is_path(data) or isinstance(data, (tuple, list)) and len(data) == 2):
            raise TypeError(f"data is a path, a name or (x, y), not this {type(data).__name__}")
        self._scratch = Scratch()
        self._root = self._scratch.path
        self._data, self._size, self._examples = data, size, examples
        self._saved: dict[tuple[object, str], Path] = {}

    def __enter__(self) -> Workspace:  # noqa: PYI034
        return self

    def __exit__(self, *failure: object) -> None:
        self._scratch.remove()

    def call(self, command: str, operands: Sequence[str], /, **flags: Any) -> dict[str, Any]:
        result = call(command, operands, flags, self._scratch.reword)
        if "report" in result and self._scratch.reword_run(run := Path(result["report"]).parent):
            call("report", [str(run)], {})
        return result

    def data(self) -> str | None:
        if isinstance(self._data, (tuple, list)):
            x, y = self._data
            return self._arrays("data.npz", x=x, y=y)
        return None if self._data is None else str(self._data)

    def examples(self) -> str | None:
        if self._examples is None or is_path(self._examples):
            return self._examples and str(self._examples)
        return self._arrays("examples.npz", x_adv=self._examples)

    def _arrays(self, name: str, **arrays: Any) -> str:
        import numpy

        numpy.savez(self._root / name, **{key: as_array(values) for key, values in arrays.items()})
        return str(self._root / name)

    def models(self, models: Models | None) -> list[str]:
        if isinstance(models, Mapping):
            return [self._model(model, name) for name, model in models.items()]
        if isinstance(models, Sequence) and not isinstance(models, str):
            return [self._model(model, "") for model in models]
        return [] if models is None else [self._model(models, "")]

    def _model(self, model: Model, name: str) -> str:
        """Return a model's file. One that comes again with no name keeps the name that it had."""
        identity = os.path.abspath(model) if isinstance(model, (str, os.PathLike)) else id(model)
        if (identity, name) not in self._saved:
            path = self._place(name or type(model).__name__)
            if not isinstance(model, (str, os.PathLike)):
                save(model, path, self._input_size())
            elif not name:
                return str(model)
            elif os.path.isfile(model):
                path.symlink_to(os.path.abspath(model))
            else:
                raise AdvgapError(f"only a module or a file can be given a name, and {model} is neither")
            self._saved[identity, name] = path
            self._saved.setdefault((identity, ""), path)
        return str(self._saved[identity, name])

    def _place(self, name: str) -> Path:
        name = name.replace("/", "-")
        path, count = self._root / f"{name}.pt2", 1
        while path.exists():
            count += 1
            path = self._root / f"{name}-{count}.pt2"
        return path

    def _input_size(self) -> Sequence[int]:
        if self._size is not None:
            return self._size
        images = self._data[0] if isinstance(self._data, (tuple, list)) else self._examples
        shape = tuple(getattr(images, "shape", ()))[1:]
        if len(shape) == 2:
            return (1, *shape)
        if len(shape) == 3:
            return shape if shape[0] <= 4 else (shape[2], *shape[:2])
        raise AdvgapError("the size of a module's images is not known; give size=(channels, height, width)")
