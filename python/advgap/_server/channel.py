"""Calls in both directions over one stream. docs/architecture.md describes the protocol."""

from __future__ import annotations

import ctypes
import json
import socket
import traceback
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import torch

PROTOCOL = 1
DTYPES = {"float32": torch.float32, "int64": torch.int64}

Message: TypeAlias = dict[str, Any]
Handlers: TypeAlias = Mapping[str, Callable[[Message], Message]]


class Refusal(Exception):
    """A mistake that its text explains, so that it needs no traceback."""


class Gone(BaseException):
    """The program has closed the stream. A plug-in's `except Exception` must not catch this."""


def memory_of(tensor: torch.Tensor) -> memoryview:
    return memoryview((ctypes.c_char * tensor.nbytes).from_address(tensor.data_ptr())).cast("B")


def explain(error: BaseException) -> str:
    """Return an exception's traceback, without the frames of this folder."""
    if isinstance(error, Refusal):
        return str(error)
    trace = traceback.TracebackException.from_exception(error)
    trace.stack[:] = [f for f in trace.stack if "advgap/_server/" not in f.filename and "<frozen" not in f.filename]
    return "it raised an exception\n" + "".join(trace.format()).rstrip()


class Channel:
    """One end of the stream. While it waits for a reply it answers the other end's calls, so calls nest."""

    def __init__(self, stream: socket.socket) -> None:
        self.stream = stream
        self.handlers: Handlers = {}
        self.kept: dict[int, Any] = {}  # forward passes of this end, until the other lets them go
        self.released: list[int] = []  # and those of the other end that this one has let go
        self.failure: BaseException | None = None  # the last that the user's code raised

    def call(self, op: str, **arguments: Any) -> Message:
        self._send({"op": op, **arguments})
        while (message := self._receive())["op"] != "return":
            self._answer(message)
        if "error" in message:
            raise Refusal(message["error"])
        return message

    def answer_one(self) -> None:
        self._answer(self._receive())

    def _answer(self, message: Message) -> None:
        try:
            if message.get("protocol", PROTOCOL) != PROTOCOL:
                raise Refusal("the Python package and the program are of different versions; install both anew")
            reply = self.handlers[message["op"]](message)
        except (Exception, SystemExit) as error:
            reply = {"error": explain(error)}
            self.failure = self.failure if isinstance(error, Refusal) else error
        self._send({"op": "return", **reply})

    def _send(self, message: Message) -> None:
        tensors = [t.detach().cpu().resolve_neg().contiguous() for t in message.get("tensors", ())]
        message["tensors"] = [{"dtype": str(t.dtype).removeprefix("torch."), "shape": t.shape} for t in tensors]
        message["release"], self.released = self.released, []
        header = json.dumps(message).encode()
        try:
            self.stream.sendall(len(header).to_bytes(4, "little") + header)
            for tensor in tensors:
                self.stream.sendall(memory_of(tensor))
        except ConnectionError:
            raise Gone from None

    def _receive(self) -> Message:
        length = int.from_bytes(self._fill(memoryview(bytearray(4))), "little")
        message: Message = json.loads(bytes(self._fill(memoryview(bytearray(length)))))
        layouts = message.get("tensors", ())
        message["tensors"] = [torch.empty(t["shape"], dtype=DTYPES[t["dtype"]], device="cpu") for t in layouts]
        for tensor in message["tensors"]:
            self._fill(memory_of(tensor))
        for key in message.get("release", ()):
            self.kept.pop(key, None)
        return message

    def _fill(self, buffer: memoryview) -> memoryview:
        rest = buffer
        while rest:
            try:
                count = self.stream.recv_into(rest, 0, socket.MSG_WAITALL)
            except ConnectionError:
                count = 0
            if count == 0:
                raise Gone
            rest = rest[count:]
        return buffer
