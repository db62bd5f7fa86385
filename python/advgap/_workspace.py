"""Hand one call's models, attacks and data to the program."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from ._data import as_array, write_data
from ._live import Live
from ._program import AdvgapError, call
from ._scratch import Scratch

Model: TypeAlias = "str | os.PathLike[str] | Callable[..., Any]"
Models: TypeAlias = "Model | Sequence[Model] | Mapping[str, Model]"

# The flags that decide which images a model is shown, and which of its outputs count.
SAMPLE_FLAGS = ("resize", "crop", "interpolation", "output")


def is_path(value: object) -> bool:
    return isinstance(value, (str, os.PathLike))


def name_of(value: Any) -> str:
    value = getattr(value, "func", value)  # of functools.partial
    return str(getattr(value, "__name__", type(value).__name__)).strip("<>")


def named(values: Any) -> list[tuple[str, Any]]:
    """Return one value, a list or a dictionary as pairs. Only a dictionary gives names."""
    if isinstance(values, Mapping):
        return [(str(name), value) for name, value in values.items()]
    if isinstance(values, (list, tuple)):
        return [("", value) for value in values]
    return [] if values is None else [("", values)]


class Workspace:
    """A folder for one call's files. Messages, results and reports name the things in it, and not its files."""

    def __init__(self, flags: Mapping[str, Any], size: Sequence[int] | None = None) -> None:
        self._scratch = Scratch()
        self._root = self._scratch.path
        self._live = Live(self._root)
        self._flags, self._size = flags, size
        self._sample: str | None = None  # the data on which an export is compared with its module
        self._saved: dict[tuple[object, str], str] = {}

    def __enter__(self) -> Workspace:  # noqa: PYI034
        return self

    def __exit__(self, *failure: object) -> None:
        self._live.close()
        self._scratch.remove()

    def call(self, command: str, operands: Sequence[str], /, **given: Any) -> dict[str, Any]:
        flags = {**self._flags, **given}
        flags["attack"] = [self.function(attack, name) for name, attack in named(flags.get("attack"))]
        if "substitute" in flags:
            flags["substitute"] = self.models(flags["substitute"])
        result = call(command, operands, flags, self._scratch.reword, self._live)
        if "report" in result and self._scratch.reword_run(run := Path(result["report"]).parent):
            call("report", [str(run)], {})
        return result

    def function(self, value: Any, name: str = "") -> str:
        """Return the reference of a live attack or trainer. Anything else is a name or a path already."""
        if not callable(value):
            return str(value)
        if self._flags.get("executor") == "slurm":
            raise AdvgapError("Slurm's jobs outlast this call, so they cannot use a live object; name FILE.py:NAME", 2)
        return self._live.add(value, name or name_of(value))

    def data(self, data: Any, paired: bool = False) -> str | None:
        """Return the value of --data. If paired, examples are matched with all its images by their order."""
        if paired and "Random" in type(getattr(data, "sampler", None)).__name__:
            raise AdvgapError("data: this DataLoader shuffles, so its images cannot be paired with the examples", 2)
        if data is not None and not is_path(data):
            write_data(path := self._place("data", ".npz"), data, None if paired else self._flags.get("limit"))
            data = path
        self._sample = self._sample or data and str(data)
        return data and str(data)

    def examples(self, sets: Any) -> list[str]:
        """Return the values of --examples."""
        if not (isinstance(sets, Mapping) or isinstance(sets, (list, tuple)) and all(map(is_path, sets))):
            sets = [] if sets is None else [sets]
        values = []
        for name, examples in named(sets):
            if not is_path(examples):
                import numpy

                numpy.savez(path := self._place(name or "examples", ".npz"), x_adv=as_array(examples))
                examples = path
            self._sample = self._sample or str(examples)
            values.append(f"{name}={examples}" if name else str(examples))
        return values

    def models(self, models: Models | None) -> list[str]:
        return [self._model(model, name) for name, model in named(models)]

    def _model(self, model: Any, name: str) -> str:
        """Return a model's reference. One that comes again with no name keeps the name that it had."""
        identity = os.path.abspath(model) if is_path(model) else id(model)
        if (identity, name) not in self._saved:
            if callable(model):
                reference = self._export_or_serve(model, name or name_of(model))
            elif not is_path(model):
                raise TypeError(
                    f"a model is a path, a hub name, a function or an nn.Module, not {type(model).__name__}"
                )
            elif not name:
                return str(model)
            elif os.path.isfile(model):
                (path := self._place(name, ".pt2")).symlink_to(os.path.abspath(model))
                reference = str(path)
            else:
                raise AdvgapError(f"only a live model or a file can be given a name, and {model} is neither")
            self._saved[identity, name] = reference
            self._saved.setdefault((identity, ""), reference)
        return self._saved[identity, name]

    def _export_or_serve(self, model: Any, name: str) -> str:
        """Return a module's export if the program finds it to be exact, and otherwise the live object."""
        import torch

        reference = self._live.add(model, name)
        if self._sample and isinstance(model, torch.nn.Module) and not isinstance(model, torch.jit.ScriptModule):
            flags = {key: self._flags.get(key) for key in SAMPLE_FLAGS} | {"data": self._sample, "size": self._size}
            path = self._place(name, ".pt2")
            refusal = call("export-live", [reference, str(path)], flags, self._scratch.reword, self._live)["refusal"]
            if not refusal:
                return str(path)
            print(f"{name} is served from Python, as {refusal}", file=sys.stderr)
            self._live.failure = None
        return self.function(model, name)

    def study(self, value: Any, key: str = "") -> Any:
        """Return part of a study with a reference in place of each live object, and a file in place of its data."""
        if key == "data" and not (is_path(value) or isinstance(value, (Mapping, list))):
            return self.data(value)
        if key == "data" and isinstance(value, Mapping) and "train" in value:
            return self.data(value)
        if isinstance(value, Mapping):
            return {inner: self.study(one, inner) for inner, one in value.items()}
        if isinstance(value, (list, tuple, range)):
            return [self.study(one, key) for one in value]
        if callable(value) and key in ("model", "start", "substitutes", "targets"):
            return self._model(value, "")
        return self.function(value) if callable(value) or isinstance(value, os.PathLike) else value

    def file(self, name: str, text: str) -> str:
        (path := self._root / name).write_text(text)
        return str(path)

    def _place(self, name: str, suffix: str) -> Path:
        name = name.replace("/", "-")
        path, count = self._root / f"{name}{suffix}", 1
        while path.exists():
            count += 1
            path = self._root / f"{name}-{count}{suffix}"
        return path
