"""Run the program advgap on PyTorch modules and tensors.

    advgap.eval(model, data=(x, y), norm="linf", eps="8/255")

Each function returns what its command prints under --json. A keyword is that command's flag,
with _ for -; True is a flag with no value, and a list gives the flag several times.
"""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike
from typing import Any

from ._files import Data, Model, Models, Workspace, save
from ._program import AdvgapError, call

__all__ = ["AdvgapError", "bound", "certify", "eval", "run", "save", "transfer"]


def eval(model: Model, *, data: Data, size: Sequence[int] | None = None, **flags: Any) -> dict[str, Any]:
    """Measure a model's accuracy, clean and under an attack. With a budget and no attack, that is auto.

    A module takes images in [0,1], of the given size (channels, height, width) or that of x.
    """
    with Workspace(data, size) as files:
        return files.call("eval", files.models([model]), data=files.data(), **flags)


def transfer(
    source: Models | None = None,
    to: Models | None = None,
    *,
    data: Data | None = None,
    examples: Any = None,
    size: Sequence[int] | None = None,
    **flags: Any,
) -> dict[str, Any]:
    """Attack the source, or take the given examples, and show them to the targets.

    Several sources are one ensemble, or with matrix=True a row each. A dictionary names its
    models. Examples are a path, or a tensor in the order of the data.
    """
    with Workspace(data, size, examples) as files:
        flags = {"from": files.models(source), "to": files.models(to), "examples": files.examples(), **flags}
        return files.call("transfer", [], data=files.data(), **flags)


def bound(
    model: Models, *, data: Data, target: Models | None = None, size: Sequence[int] | None = None, **flags: Any
) -> dict[str, Any]:
    """Compute the generalization bounds of one model, or of several side by side."""
    with Workspace(data, size) as files:
        return files.call("bound", files.models(model), data=files.data(), target=files.models(target), **flags)


def certify(model: Model, *, data: Data, size: Sequence[int] | None = None, **flags: Any) -> dict[str, Any]:
    """Prove images robust within a budget, and bound the model's true robust error."""
    with Workspace(data, size) as files:
        return files.call("certify", files.models([model]), data=files.data(), **flags)


def run(study: str | PathLike[str], **flags: Any) -> dict[str, Any]:
    """Run a study, given as a file or a preset's name, and write its report."""
    return call("run", [str(study)], flags)
