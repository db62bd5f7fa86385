"""Run the program advgap on PyTorch modules, functions and data.

    advgap.eval(model, data=(x, y), norm="linf", eps="8/255")

Each function returns what its command prints under --json. A keyword is that command's flag,
with _ for -; True is a flag with no value, and a list gives the flag several times.

A model is a path, a module, or a function from images in [0,1] to logits, probabilities or labels. An
attack is a name, or a function that is called as attack(model, x, y, eps=..., norm=...). Data is a
name, a path, (x, y), a Dataset, a DataLoader, or a dictionary of train and test.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

from ._modules import load, save
from ._program import AdvgapError
from ._workspace import Model, Models, Workspace

__all__ = ["AdvgapError", "bound", "certify", "eval", "load", "run", "save", "transfer"]


def eval(model: Model, *, data: Any, size: Sequence[int] | None = None, **flags: Any) -> dict[str, Any]:
    """Measure a model's accuracy, clean and under attacks. With a budget and no attack, that is auto.

    A module takes images of the given size (channels, height, width), or else those of the data.
    """
    with Workspace(flags, size) as files:
        data = files.data(data)
        return files.call("eval", files.models([model]), data=data)


def transfer(
    source: Models | None = None,
    to: Models | None = None,
    *,
    data: Any = None,
    examples: Any = None,
    size: Sequence[int] | None = None,
    **flags: Any,
) -> dict[str, Any]:
    """Attack the source, or take the given examples, and show them to the targets.

    Several sources are one ensemble, or with matrix=True a row each. A dictionary names its models, attacks
    or sets of examples. A set of examples is a path, or a tensor in the order of the data.
    """
    with Workspace(flags, size) as files:
        given = {"data": files.data(data, paired=examples is not None), "examples": files.examples(examples)}
        return files.call("transfer", [], **given, **{"from": files.models(source), "to": files.models(to)})


def bound(
    model: Models, *, data: Any, target: Models | None = None, size: Sequence[int] | None = None, **flags: Any
) -> dict[str, Any]:
    """Compute the generalization bounds of one model, or of several side by side."""
    with Workspace(flags, size) as files:
        data = files.data(data)
        return files.call("bound", files.models(model), data=data, target=files.models(target))


def certify(model: Model, *, data: Any, size: Sequence[int] | None = None, **flags: Any) -> dict[str, Any]:
    """Prove images robust within a budget, and bound the model's true robust error."""
    with Workspace(flags, size) as files:
        data = files.data(data)
        return files.call("certify", files.models([model]), data=data)


def run(study: str | PathLike[str] | Mapping[str, Any], **flags: Any) -> dict[str, Any]:
    """Run a study, and write its report. It is a file, a preset's name, or a dictionary that may hold live objects."""
    with Workspace(flags) as files:
        settings = flags.get("set")
        if isinstance(study, Mapping):  # As assignments, its paths are relative to the working folder.
            settings = {**study, **(settings or {})}
            study = files.file("study.yaml", json.dumps({"name": study.get("name", "study")}))
        return files.call("run", [str(study)], set=files.study(settings) if isinstance(settings, Mapping) else settings)
