"""Serve a file to the program that started this process."""

from __future__ import annotations

import contextlib
import faulthandler
import fcntl
import os
import signal
import socket
import sys

STREAM, LIFELINE = 3, 4


def end_with_parent() -> None:
    """Have the kernel kill this process group when the lifeline closes. That works even while a call holds the GIL."""
    fcntl.fcntl(LIFELINE, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(LIFELINE, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(LIFELINE, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    with contextlib.suppress(BlockingIOError):
        os.read(LIFELINE, 1)
        sys.exit(1)  # It closed before that.


def main(path: str) -> None:
    end_with_parent()
    faulthandler.enable()
    os.set_inheritable(STREAM, False)

    from .channel import Gone  # PyTorch takes seconds to import, and the parent may end meanwhile.
    from .server import Server, sharing_cores
    from .source import Source

    server = Server(socket.socket(fileno=STREAM), Source(path))
    with contextlib.suppress(Gone), sharing_cores():
        while True:
            server.channel.answer_one()
