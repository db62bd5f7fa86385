"""Answer the program's calls on a user's objects."""

from __future__ import annotations

import ctypes
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Protocol

import torch

from . import randomness
from .channel import Channel, Message, Refusal
from .export import export
from .model import Model
from .proxy import Proxy


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Let idle threads sleep soon. Under LLVM's and Intel's OpenMP they would spin through the program's turn."""
    process = ctypes.CDLL(None)
    if not hasattr(process, "kmp_set_blocktime"):
        yield
        return
    milliseconds = process.kmp_get_blocktime()
    process.kmp_set_blocktime(1)
    try:
        yield
    finally:
        process.kmp_set_blocktime(milliseconds)


class Objects(Protocol):
    """Where the objects come from: a file, or a running Python."""

    def find(self, name: str) -> Any: ...

    def identity(self) -> Message:
        """Return the files that the objects were made from, and a digest of whatever else decides them."""

    def files(self) -> Mapping[str, str]:
        """Return the SHA-256 of each file that they have read so far, by its path."""


class Server:
    """One connection's end."""

    def __init__(self, stream: socket.socket, objects: Objects) -> None:
        self.channel, self._objects = Channel(stream), objects
        self._trained: dict[str, Any] = {}
        self._models: dict[tuple[str, str], Model] = {}
        self.channel.handlers = {
            "identify": self._identify,
            "files": lambda _: {"files": objects.files()},
            "probe": self._probe,
            "forward": self._forward,
            "backward": self._backward,
            "export": self._export,
            "attack": self._attack,
            "train": self._train,
        }

    def _find(self, name: str) -> Any:
        found = self._trained[name] if name in self._trained else self._objects.find(name)
        if isinstance(found, type):
            raise Refusal(f"{name} is a class; make an instance of it in the file, and name that")
        if not callable(found):
            raise Refusal(f"{name} is of the type {type(found).__name__}, and is no module or function")
        return found

    def _model(self, call: Message) -> Model:
        if (key := (call["name"], call.get("output", ""))) not in self._models:
            self._models[key] = Model(self._find(key[0]), key[1], call["tensors"][0])
        return self._models[key]

    def _identify(self, call: Message) -> Message:
        self._find(call["name"])
        return self._objects.identity()

    def _probe(self, call: Message) -> Message:
        return self._model(call).probe(call["tensors"][0])

    def _forward(self, call: Message) -> Message:
        if "seed" in call:
            randomness.seed_all(call["seed"])
        outputs = self._model(call)(call["tensors"][0].requires_grad_("key" in call))
        if "key" in call:
            self.channel.kept[call["key"]] = call | {"outputs": outputs}
        return {"tensors": [outputs.float()]}

    def _backward(self, call: Message) -> Message:
        if "outputs" not in (forward := self.channel.kept[call["key"]]):  # An earlier backward pass used its graph up.
            self._forward(forward)
        x, outputs = forward["tensors"][0], self.channel.kept[call["key"]].pop("outputs")
        if not outputs.requires_grad:  # A branch may leave autograd on some batches only.
            return {"tensors": [torch.zeros_like(x)]}
        given = call["tensors"][0].reshape(outputs.shape).to(outputs)
        return {"tensors": torch.autograd.grad(outputs, x, given, materialize_grads=True)}

    def _export(self, call: Message) -> Message:
        export(self._model(call), call["tensors"][0], call["path"], call.get("random", False))
        return {}

    def _attack(self, call: Message) -> Message:
        device = torch.device(call["device"] if torch.cuda.is_available() else "cpu")
        x, y = (tensor.to(device) for tensor in call["tensors"])
        randomness.seed_all(call["seed"])
        with torch.inference_mode(False), torch.enable_grad():
            examples = self._find(call["name"])(
                Proxy(self.channel, device), x, y, eps=float(call["eps"]), norm=call["norm"]
            )
        if not hasattr(examples, "shape"):
            raise Refusal(f"it returns {examples!r:.60}, and not the adversarial examples as one tensor")
        return {"tensors": [torch.as_tensor(examples).float()]}

    def _train(self, call: Message) -> Message:
        randomness.seed_all(call["seed"])
        with torch.inference_mode(False), torch.enable_grad():
            module = self._find(call["name"])(*call["tensors"], seed=call["seed"])
        if not isinstance(module, torch.nn.Module):
            raise Refusal(f"it returns {module!r:.60}, and not the trained nn.Module")
        self._trained, self._models = {call["name"] + "()": module}, {}
        return {}
