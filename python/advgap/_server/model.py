"""A user's module or function, as a classifier of batches in [0,1]."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import torch

from . import randomness
from .channel import Message, Refusal


def evaluate(model: Any) -> dict[torch.nn.Module, bool]:
    """Put a module in evaluation mode, and return the modes that its parts had.

    A part that is in that mode already keeps the modes inside it, since a dropout that is on there is a defence.
    """
    if not (isinstance(model, torch.nn.Module) and getattr(model, "training", False)):
        return {}
    modes = {part: part.training for part in model.modules() if hasattr(part, "training")}
    with suppress(NotImplementedError):  # A loaded export has the mode that it was exported in.
        model.eval()
    for kept in {inner for part, training in modes.items() if not training for inner in part.modules()} & modes.keys():
        kept.training = modes[kept]
    return modes


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    """Put a module in evaluation mode for a while."""
    modes = evaluate(model)
    try:
        yield
    finally:
        for part, training in modes.items():
            part.training = training


def refuse_batch_statistics(module: torch.nn.Module, _: object) -> None:
    """Stop a batch norm in training mode, before it changes its running statistics."""
    if module.training and isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
        raise Refusal("it calls a batch norm in training mode; call eval() on the network first")


def pick(outputs: Any, name: str) -> Any:
    """Return the logits among several outputs: the named one, that called logits, or the only one."""
    if hasattr(outputs, "_asdict"):
        outputs = outputs._asdict()
    elif isinstance(outputs, (tuple, list)) and any(getattr(one, "ndim", 0) > 1 for one in outputs):
        outputs = {str(i): one for i, one in enumerate(outputs)}
    elif hasattr(outputs, "logits") and not isinstance(outputs, Mapping):
        outputs = vars(outputs)
    if not isinstance(outputs, Mapping):
        return outputs
    choices = {str(i): one for i, one in enumerate(outputs.values())} | dict(outputs)
    name = name or ("0" if len(outputs) == 1 else "logits")
    if name not in choices:
        raise Refusal(f"it returns {', '.join(map(str, outputs))}; name the logits with `output`")
    return choices[name]


def as_rows(outputs: Any, images: int) -> torch.Tensor:
    """Return outputs as a tensor with a row for each image."""
    if isinstance(outputs, (tuple, list)) and outputs and all(isinstance(one, torch.Tensor) for one in outputs):
        outputs = torch.stack(list(outputs))
    elif not isinstance(outputs, torch.Tensor):
        try:
            outputs = torch.tensor(outputs.tolist() if hasattr(outputs, "tolist") else outputs)
        except (TypeError, ValueError, RuntimeError):
            raise Refusal(f"it returns {outputs!r:.60}, and not logits, probabilities or class numbers") from None
    shape = list(outputs.shape)
    row = shape[1:] if shape[:1] == [images] else shape if images == 1 else [0]  # squeeze() takes a batch of one away.
    if 0 in row or sum(length > 1 for length in row) > 1:
        raise Refusal(f"it returns the shape {shape} for {images} images, and not a row of logits or a label for each")
    rows: torch.Tensor = outputs.reshape(images, -1)
    return rows


def are_labels(rows: torch.Tensor) -> bool:
    """Say whether outputs are class numbers, or one-hot rows."""
    if rows.requires_grad:
        return False
    if rows.shape[1] == 1:
        return not rows.is_floating_point() or bool((rows == rows.round()).all())
    return bool(((rows == 0) | (rows == 1)).all() and (rows.sum(1) == 1).all())


class Model:
    """A classifier, with the device and the type of the images that it takes."""

    def __init__(self, function: Any, output: str, x: torch.Tensor) -> None:
        self.function, self.output = function, output
        tensors = [*function.parameters(), *function.buffers()] if isinstance(function, torch.nn.Module) else []
        devices = [t.device for t in tensors[:1]] or [torch.device("cpu")] + [
            torch.device("cuda")
        ] * torch.cuda.is_available()
        dtypes = dict.fromkeys([torch.float32, *(t.dtype for t in tensors if t.is_floating_point())])
        failures = []
        for device in devices:
            for dtype in dtypes:
                self.device, self.dtype = device, dtype
                try:
                    with torch.nn.modules.module.register_module_forward_pre_hook(refuse_batch_statistics):
                        self(x)
                except RuntimeError as failure:
                    failures.append(failure)
                else:
                    return
        raise failures[0]

    def __call__(self, x: torch.Tensor) -> torch.Tensor:
        with evaluating(self.function), torch.inference_mode(False), torch.set_grad_enabled(x.requires_grad):
            outputs = self.function(x.to(self.device, self.dtype, copy=True))  # It may change its input.
            return as_rows(pick(outputs, self.output), len(x))

    def probe(self, x: torch.Tensor) -> Message:
        """Find what the model gives, and whether it draws random numbers, which its outputs may not depend on."""
        before = randomness.state()
        rows = self(x)
        found = {"random": randomness.state() != before, "access": "gradients"}
        try:
            rows = self(x := x.clone().requires_grad_())
        except Exception as error:  # noqa: BLE001
            found |= {"access": "scores", "limit": f"it fails on images that require a gradient ({error!s:.100})"}
        if are_labels(rows):
            return found | {"access": "labels", "limit": "it returns only labels"}
        if not reaches(rows, x):
            return {"limit": "autograd does not lead from its outputs to its input"} | found | {"access": "scores"}
        return found


def reaches(outputs: torch.Tensor, x: torch.Tensor) -> bool:
    """Say whether autograd recorded a path from x to outputs. It runs no backward pass, as that may fail."""
    seen, waiting = set(), [outputs.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            if getattr(node, "variable", None) is x:
                return True
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return False
