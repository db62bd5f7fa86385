"""Compare the speed and the strength of auto and auto-fast with AutoAttack's, on one thread.

auto.py ADVGAP MODEL DATA NORM EPS IMAGES attacks the first test images with each, in one batch.
It needs the package pyautoattack. Times are CPU times, without start-up and the checks for masked gradients.
"""

import runpy
import sys
import tempfile
import time
from importlib import import_module

import numpy as np
import torch
from lirpa import call


def main(advgap: str, model: str, data: str, norm: str, eps: str, count: str) -> None:
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        call(advgap, "export", model, "--out", f"{folder}/net.pt", "--module", f"{folder}/net.py")
        net = runpy.run_path(f"{folder}/net.py")["Network"]().eval()
        net.load_state_dict(torch.load(f"{folder}/net.pt"))
        clean = [advgap, "eval", model, "--data", data, "--limit", count, "--batch-size", count]
        call(*clean, "--save", f"{folder}/images.npz")
        saved = np.load(f"{folder}/images.npz")
        x, y = torch.tensor(saved["x"]), torch.tensor(saved["y"])
    _, start_up = call(*clean)
    budget = ["--norm", norm, "--eps", eps, "--no-checks"]
    ours = {name: call(*clean, "--attack", name, *budget) for name in ("auto", "auto-fast")}

    radius = ours["auto"][0]["eps"]
    attack = import_module("pyautoattack").AutoAttack(net, norm=norm.title(), eps=radius, seed=0, device="cpu")
    began = time.process_time()
    _, predicted = attack.run_standard_evaluation(x, y, batch_size=len(x))
    theirs = time.process_time() - began
    print(f"AutoAttack: {(predicted == y).sum()} of {len(x)} images are robust, in {theirs:.1f} s")
    for name, (result, total) in ours.items():
        seconds = total - start_up
        print(f"{name}: {result['robust_correct']} are, in {seconds:.2f} s, {theirs / seconds:.1f} times as fast")


if __name__ == "__main__":
    main(*sys.argv[1:])
