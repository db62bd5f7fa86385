"""The processes that are timed, each asked for one run at a time."""

import json
import os
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from rows import CHECKED, Job

HERE = Path(__file__).parent
BIN = Path(os.environ["ADVGAP_BIN"])

# With these, glibc keeps its pages, as advgap's allocator does.
KEEP_PAGES = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**30)}


def baseline_command(job: Job, style: str) -> list[str]:
    return [sys.executable, str(HERE / "baseline.py"), json.dumps(asdict(job)), style]


class Contender:
    """A style's times, the numbers that it computed, and its peak memory in bytes."""

    def __init__(self, job: Job, style: str) -> None:
        self.job, self.style, self.peak, self.trial = job, style, 0, 0.0
        self.seconds: list[float] = []
        self.values: list[float] = []
        self.gradient: np.ndarray | None = None  # of the loss, by each of a few images

    def run(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        pass


class Worker(Contender):
    """A process that stays warm between runs."""

    def __init__(self, job: Job, style: str) -> None:
        super().__init__(job, style)
        free = self.free_on_gpu()
        command = baseline_command(job, style)
        if style == "advgap":
            command = [str(BIN / "worker"), json.dumps(asdict(job))]
        environment = os.environ | (KEEP_PAGES if "folded" in style else {})
        pipe = subprocess.PIPE
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=environment)
        self.trial, _ = self.read()
        with np.load(f"{job.weights}.{style}.npz") as saved:
            self.gradient = saved["gradient"].reshape(CHECKED, -1)
        self.peak = free - self.free_on_gpu()

    def free_on_gpu(self) -> int:
        return 0 if self.job.device == "cpu" else torch.cuda.mem_get_info(self.job.device)[0]

    def read(self) -> tuple[float, list[float]]:
        assert self.process.stdout
        if not (line := self.process.stdout.readline()):
            raise ChildProcessError(f"the {self.style} worker ended early")
        answer = json.loads(line)
        return answer["seconds"], answer["values"]

    def run(self) -> None:
        print(file=self.process.stdin, flush=True)
        seconds, values = self.read()
        self.seconds.append(seconds)
        self.values += values
        if self.job.device == "cpu":
            status = Path(f"/proc/{self.process.pid}/status").read_text()
            self.peak = 1024 * int(status.split("VmHWM:")[1].split()[0])

    def close(self) -> None:
        if self.process.returncode is None:
            self.process.communicate()


class Command(Contender):
    """A new process for each run: advgap eval, or a script that does the same."""

    def __init__(self, job: Job, style: str) -> None:
        super().__init__(job, style)
        self.command = [*baseline_command(job, style), "once"]
        self.saved = Path(job.weights).with_name("saved.npz")
        if style == "advgap":
            advgap, model = str(BIN / "advgap"), job.weights + ".safetensors"
            mean, std = (",".join(map(str, v)) for v in (job.mean, job.std))
            self.time([advgap, "import", job.weights, "--arch", job.arch, "--mean", mean, "--std", std, "--out", model])
            self.command = [
                advgap,
                "eval",
                model,
                "--data",
                job.images,
                "--device",
                job.device,
                "--save",
                str(self.saved),
            ]
        self.trial, _ = self.time(self.command)

    def time(self, command: list[str]) -> tuple[float, str]:
        began = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        return time.perf_counter() - began, done.stdout

    def run(self) -> None:
        seconds, output = self.time(self.command)
        self.seconds.append(seconds)
        self.values += (
            np.load(self.saved)["margin"].tolist() if self.style == "advgap" else json.loads(output)["values"]
        )
