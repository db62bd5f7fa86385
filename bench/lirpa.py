"""Compare CROWN's margins and speed with auto_LiRPA's, on one thread.

lirpa.py ADVGAP MODEL DATA EPS IMAGES certifies the first test images in L∞ with both.
Times are CPU times, without start-up.
"""

import json
import os
import resource
import runpy
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import torch


def call(*command: str) -> tuple[Any, float]:
    """Return what a command of advgap's prints, and its seconds."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    printed = subprocess.check_output([*command, "--json"], env={**os.environ, "OMP_NUM_THREADS": "1"})
    return json.loads(printed), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def lirpa_margins(net: Any, x: torch.Tensor, y: torch.Tensor, eps: float, batch: int) -> tuple[Any, float]:
    lirpa: Any = import_module("auto_LiRPA")
    bounded, margins = lirpa.BoundedModule(net, x[:batch]), []
    eye = torch.eye(net(x[:1]).shape[1])
    mean, std = getattr(net, "mean", 0), getattr(net, "std", 1)
    began = time.process_time()
    for images, labels in zip(x.split(batch), y.split(batch), strict=True):
        low, clean, high = (((images + shift).clamp(0, 1) - mean) / std for shift in (-eps, 0, eps))
        box = lirpa.BoundedTensor(clean, lirpa.PerturbationLpNorm(norm=np.inf, x_L=low, x_U=high))
        rows = torch.stack([(eye[label] - eye)[eye[label] == 0] for label in labels])
        with torch.no_grad():
            least, _ = bounded.compute_bounds((box,), C=rows, method="CROWN", bound_upper=False)
        margins.append(least.amin(1))
    return torch.cat(margins).numpy(), time.process_time() - began


def main(advgap: str, model: str, data: str, eps: str, count: str) -> None:
    torch.set_num_threads(1)
    certify = [advgap, "certify", model, "--data", data, "--norm", "linf", "--eps", eps]
    ours, seconds = call(*certify, "--limit", count)
    seconds -= call(*certify, "--limit", "1", "--method", "ibp")[1]
    print(f"advgap: {ours['certified']} certified, {1e3 * seconds / ours['n']:.0f} ms an image")
    with tempfile.TemporaryDirectory() as folder:
        call(advgap, "export", model, "--out", f"{folder}/net.pt", "--module", f"{folder}/net.py")
        call(advgap, "eval", model, "--data", data, "--limit", count, "--save", f"{folder}/images.npz")
        source = Path(folder, "net.py")  # auto_LiRPA takes normalised images.
        source.write_text(source.read_text().replace("x = (x - self.mean) / self.std", ""))
        net = runpy.run_path(f"{folder}/net.py")["Network"]().eval()
        net.load_state_dict(torch.load(f"{folder}/net.pt"))
        saved = np.load(f"{folder}/images.npz")
        x, y = torch.tensor(saved["x"]), torch.tensor(saved["y"])
    for batch in 1, 10:
        theirs, their_seconds = lirpa_margins(net, x, y, ours["eps"], batch)
        lead = np.array(ours["margins"]) - theirs
        print(
            f"auto_LiRPA in batches of {batch}: {(theirs > 0).sum()} certified,"
            f" {1e3 * their_seconds / len(x):.0f} ms an image, {their_seconds / seconds:.1f} times as long;"
            f" our margins lead by {lead.min():.4f} to {lead.max():.4f}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
