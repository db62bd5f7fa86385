"""Find the program, and run it. It is a subprocess, so that its libtorch and its allocator stay out of this one."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ._live import Live


class AdvgapError(RuntimeError):
    """The program's own message. Its status is 2 for bad input, and None if the program is missing."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


def find() -> str:
    given = os.environ.get("ADVGAP_BIN")
    program = shutil.which(os.path.expanduser(given) if given else "advgap")
    if program is None:
        missing = f"ADVGAP_BIN is {given}, which is no program" if given else "the program advgap is not on the PATH"
        raise AdvgapError(f"{missing}; run ./build.sh in a clone of advgap, and set ADVGAP_BIN to its bin/advgap")
    return program


def arguments(flags: Mapping[str, Any]) -> Iterator[str]:
    for key, value in flags.items():
        flag = "--" + key.strip("_").replace("_", "-")
        value = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(value, Mapping):
            value = [
                f"{name}={setting if isinstance(setting, str) else json.dumps(setting)}"
                for name, setting in value.items()
            ]
        for one in value if isinstance(value, (list, tuple, range)) else [value]:
            if isinstance(one, bool):
                yield f"{flag}={str(one).lower()}"
            elif one is not None:
                yield f"{flag}={in_levels(one) if key == 'eps' else one}"


def in_levels(eps: Any) -> Any:
    """Write 8 / 255 as 8/255, which is the same number and reads better in a table."""
    if isinstance(eps, float) and 0 < eps < 1 and round(255 * eps) / 255 == eps and round(eps, 4) != eps:
        return f"{round(255 * eps)}/255"
    return eps


def call(
    command: str,
    operands: Sequence[str],
    flags: Mapping[str, Any],
    reword: Callable[[str], str] = str,
    live: Live | None = None,
) -> dict[str, Any]:
    """Return a command's JSON. Its progress goes to sys.stderr, where a notebook shows it too."""
    line = [find(), command, "--json", *arguments(flags), "--", *operands]
    # The program ends once its input has a byte, or closes.
    environment = {"ADVGAP_PYTHON": sys.executable, **os.environ, "ADVGAP_LIFELINE": "1"}
    ended, ending = os.pipe()
    with (
        open(ended, "rb"),
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            line,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
        ) as program,
        ThreadPoolExecutor(1) as thread,
    ):
        relayed = thread.submit(relay, program.stderr or (), reword, ending)
        try:
            if live is not None:
                live.serve(until=ended)
            message = relayed.result()
        except BaseException:  # A notebook's interrupt, or a signal's handler, reaches only this process.
            with contextlib.suppress(OSError):
                print(file=program.stdin, flush=True)
            raise
        if program.wait() != 0:
            cause = message.removeprefix("advgap: ").strip() or f"advgap ended with status {program.returncode}"
            raise AdvgapError(cause, program.returncode) from (live.failure if live else None)
        output.seek(0)
        result: dict[str, Any] = json.loads(reword(output.read().decode()))
        return result


def relay(lines: Iterable[str], reword: Callable[[str], str], ending: int) -> str:
    """Print the program's progress and return its last message. Closing ending then says that it is done."""
    message = ""
    with open(ending, "wb"):
        for text in lines:
            if message or text.startswith("advgap: "):
                message += reword(text)
            else:
                print(reword(text), end="", file=sys.stderr, flush=True)
    return message
