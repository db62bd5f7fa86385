"""Serve live objects to the program, through a socket in a folder that only this user can enter."""

from __future__ import annotations

import os
import secrets
import selectors
import socket
from pathlib import Path
from typing import Any


class Live:
    """The objects of one call. The program names each as live.py:NAME, and its workers connect one by one."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "live.py"
        self._objects: dict[str, Any] = {}
        self._state = secrets.token_hex(16)  # A live object's code cannot be named, so its results are never reused.
        self._listener = socket.socket(socket.AF_UNIX)
        handle = os.open(folder, os.O_RDONLY)  # A socket's address has room for only 107 bytes.
        try:
            self._listener.bind(f"/proc/self/fd/{handle}/{self._path.name}")
        finally:
            os.close(handle)
        self._listener.listen()
        self.failure: BaseException | None = None

    def close(self) -> None:
        self._listener.close()

    def add(self, value: Any, name: str) -> str:
        """Return the reference by which the program calls an object."""
        base = name = name.replace("/", "-").replace("\n", " ")
        count = 1
        while self._objects.setdefault(name, value) is not value:
            count += 1
            name = f"{base}-{count}"
        return f"{self._path}:{name}"

    def find(self, name: str) -> Any:
        return self._objects[name]

    def identity(self) -> dict[str, Any]:
        return {"state": self._state}

    def files(self) -> dict[str, str]:
        return {}

    def serve(self, until: int) -> None:
        """Answer the program on this thread, until the file descriptor can be read."""
        if not self._objects:
            return
        from ._server import randomness
        from ._server.channel import Gone
        from ._server.server import Server, sharing_cores

        channels = []
        with selectors.DefaultSelector() as waiting, randomness.restored(), sharing_cores():
            waiting.register(self._listener, selectors.EVENT_READ)
            waiting.register(until, selectors.EVENT_READ)
            try:
                while (ready := waiting.select()[0][0]).fd != until:
                    if ready.data is None:
                        channels.append(Server(self._listener.accept()[0], self).channel)
                        waiting.register(channels[-1].stream, selectors.EVENT_READ, channels[-1])
                        continue
                    try:
                        ready.data.answer_one()
                    except Gone:
                        waiting.unregister(ready.fd)
                        ready.data.kept.clear()
                    self.failure = ready.data.failure or self.failure
            finally:
                for channel in channels:
                    channel.stream.close()
