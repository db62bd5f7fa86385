"""The program and its temporary files last no longer than the Python that they are for."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy
import pytest
import torch

import advgap

# It tries its flags, and then attacks for hours, from a thread or not.
ENDLESS = """
import signal, sys, threading, advgap, numpy
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGUSR1, lambda *_: sys.exit(1))
data = numpy.random.default_rng(0).random((8, 1, 4, 4), "float32"), numpy.arange(8) % 2
flags = dict(data=data, attack="pgd", norm="linf", eps=1e-6, steps=1_000_000, restarts=100, exhaustive=True)
advgap.eval(sys.argv[1], **{**flags, "steps": 1, "restarts": 2})
print("ready", flush=True)
if sys.argv[2] == "thread":
    threading.Thread(target=advgap.eval, args=sys.argv[1:2], kwargs=flags).start()
else:
    advgap.eval(sys.argv[1], **flags)
"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    file = tmp_path_factory.mktemp("model") / "linear.pt2"
    torch.manual_seed(0)
    advgap.save(torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(16, 2)), file, size=(1, 4, 4))
    return file


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def running_in(group):
    """Return the processes of a group, less those that have ended and are not yet waited for."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, _, own = stat.read_text().rpartition(")")[2].split()[:3]
        except OSError:
            continue
        if int(own) == group and state != "Z":
            found.append(stat.parent.name)
    return found


@pytest.mark.parametrize(
    ("kill", "how", "caller"),
    [
        (os.kill, signal.SIGTERM, "main"),
        (os.kill, signal.SIGKILL, "main"),
        (os.kill, signal.SIGKILL, "thread"),
        (os.kill, signal.SIGINT, "main"),
        (os.kill, signal.SIGUSR1, "main"),
        (os.killpg, signal.SIGKILL, "main"),
    ],
)
def test_all_goes_with_python(model, tmp_path, kill, how, caller):
    line, environment = [sys.executable, "-c", ENDLESS, model, caller], {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen(line, env=environment, stdout=subprocess.PIPE, start_new_session=True) as python:
        try:
            assert python.stdout.readline() == b"ready\n"
            eventually(lambda: list(tmp_path.glob("advgap-*/data.npz")) and len(running_in(python.pid)) > 1)
            kill(python.pid, how)
            eventually(lambda: not running_in(python.pid) and not list(tmp_path.glob("advgap-*")))
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(python.pid, signal.SIGKILL)


def test_a_command_outlives_its_shell(model, tmp_path):
    numpy.savez(tmp_path / "data.npz", x=numpy.zeros((8, 1, 4, 4), "uint8"), y=numpy.arange(8) % 2)
    line = 'nohup "$ADVGAP_BIN" eval "$1" --data data.npz --json >result 2>messages </dev/null &'
    subprocess.run(["sh", "-c", line, "sh", model], cwd=tmp_path, check=True)
    eventually(lambda: (tmp_path / "result").exists() and '"correct": 4' in (tmp_path / "result").read_text())
