"""Time advgap and PyTorch in turn, on the same weights, images and threads."""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
import timeit
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

import numpy as np
import torch
import torch.nn.functional as F
from baseline import network, set_up_cuda
from contenders import BIN, Command, Contender, Worker
from rows import CLASSES, MEAN, ROWS, STD, Job, Row
from torch.utils.flop_counter import FlopCounterMode


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)} (default: all)")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--precision", choices=["fp32", "bf16"], default="fp32")
    parser.add_argument(
        "--rounds", type=int, choices=range(2, 100), metavar="N", default=3, help="timed runs of each (default: 3)"
    )
    parser.add_argument("--batches", type=int, metavar="N", help="in each run (default: 1, or 10 on a GPU)")
    parser.add_argument("--cuda-graphs", action="store_true", help="let advgap use them")
    parser.add_argument("--no-compile", action="store_true", help="leave torch.compile out, to save time")
    args = parser.parse_args()
    if unknown := set(args.rows) - set(ROWS):
        parser.error(f"unknown row {min(unknown)}; the rows are {', '.join(ROWS)}")
    args.batches = args.batches or (1 if args.device == "cpu" else 10)
    return args


def convolution_peak(args: argparse.Namespace) -> float:
    """Return the most FLOP/s that libtorch reaches on a 3×3 convolution."""
    dtype = torch.bfloat16 if args.precision == "bf16" else torch.float32
    best, repeats = 0.0, 1 if args.device == "cpu" else 100
    for channels, side in [(64, 16), (128, 16), (256, 8), (512, 4)]:
        x, w = (
            torch.randn(n, channels, s, s, device=args.device).to(dtype, memory_format=torch.channels_last)
            for n, s in [(128, side), (channels, 3)]
        )

        def convolve(x: torch.Tensor = x, w: torch.Tensor = w) -> None:
            [F.conv2d(x, w, padding=1) for _ in range(repeats)][-1][0, 0, 0, 0].item()

        best = max(best, repeats * 2 * 9 * channels * x.numel() / min(timeit.repeat(convolve, number=1, repeat=5)))
    return best


def prepare(row: Row, args: argparse.Namespace, folder: Path) -> tuple[Job, int]:
    """Write seeded weights and images. Return the job, and the FLOPs of one batch."""
    torch.manual_seed(0)
    model = network(row.arch)
    x = F.interpolate(torch.rand(row.batch, 3, 8, 8), size=row.side, mode="bilinear")
    y = torch.randint(CLASSES, [row.batch])
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1  # so that one batch sets the running statistics
        elif isinstance(module, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(module.weight)
    for name, weight in model.named_parameters():
        # With whole branches a random ResNet-50 is chaotic, and PyTorch's own two layouts disagree on it.
        if name.endswith("bn3.weight"):
            weight.data.fill_(0.1)
    for module in model.modules():
        if getattr(module, "use_res_connect", False):  # So is MobileNet, whose blocks end with a batch norm.
            module.get_submodule("block")[-1][1].weight.data.fill_(0.1)  # type: ignore[index]
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        model((x - torch.tensor(MEAN).view(3, 1, 1)) / torch.tensor(STD).view(3, 1, 1))
    weights, images, copies = folder / "weights.pt", folder / "images.npz", 1 if row.startup else args.batches
    torch.save(model.state_dict(), weights)
    np.savez(images, x_test=(255 * x).byte().repeat(copies, 1, 1, 1), y_test=y.repeat(copies))
    exported = str(folder / "network.pt2") if row.exported else ""
    if exported:
        torch.export.save(torch.export.export(model.eval(), (x[:2].clone(),)), exported)
    bf16 = args.precision == "bf16" and not row.startup
    job = Job(
        row.arch,
        str(weights),
        exported,
        str(images),
        row.batch,
        MEAN,
        STD,
        row.steps,
        0.5,
        row.train,
        row.beta,
        args.device,
        bf16,
        args.cuda_graphs,
    )
    return job, counter.get_total_flops() * row.passes()


def tuned_styles(row: Row, args: argparse.Namespace) -> list[str]:
    styles = ["eager", "channels-last"]
    if not args.no_compile and not row.startup:
        styles.append("channels-last compile")
        if args.device != "cpu":
            styles.append("channels-last compile graphs")
    return styles


def measure(name: str, job: Job, args: argparse.Namespace) -> dict[str, Contender]:
    row = ROWS[name]
    with ExitStack() as stack:

        def start(style: str) -> Contender:
            print(f"{row.title}: starting {style}", file=sys.stderr)
            return stack.enter_context(closing((Command if row.startup else Worker)(job, style)))

        contenders = {"advgap": start("advgap"), "plain": start("plain")}
        contenders["tuned"], *slower = sorted(map(start, tuned_styles(row, args)), key=lambda c: c.trial)
        for contender in slower:
            contender.close()
        if name == "pgd-resnet18":
            contenders["by hand"] = start("channels-last folded")
        for _ in range(args.rounds):
            for contender in contenders.values():
                contender.run()
    return contenders


def difference(values: list[float], plain: list[float]) -> float:
    """Return how far values are from plain PyTorch's, as a share of how much those vary."""
    return float(np.linalg.norm(np.subtract(values, plain)) / np.linalg.norm(np.subtract(plain, np.mean(plain))))


def gradient_error(c: Contender, plain: Contender) -> float:
    """Return the median over the images of how far a gradient is from plain PyTorch's, as a share of its length."""
    if c.gradient is None or plain.gradient is None:
        return 0
    return float(
        np.median(np.linalg.norm(c.gradient - plain.gradient, axis=1) / np.linalg.norm(plain.gradient, axis=1))
    )


def judged(value: float, limit: float) -> str:
    return f"{value:.0e}" + ("" if value <= limit else " TOO FAR")


def report(name: str, contenders: dict[str, Contender], flops: int, peak: float, args: argparse.Namespace) -> bool:
    """Print a row's lines, and return whether all computed the same thing."""
    row, agree = ROWS[name], True
    batches = 1 if row.startup else args.batches
    # bf16 rounds coarsely, and each side shuffles several batches its own way.
    tolerance = 0.1 if args.precision == "fp32" and batches == 1 else 0.5
    limit = 0.01 if args.precision == "fp32" else 0.7
    for who, c in contenders.items():
        error = gradient_error(c, contenders["plain"])
        seconds, apart = median(c.seconds), difference(c.values, contenders["plain"].values)
        agree &= apart <= tolerance and error <= limit
        cells = [
            row.title if who == "advgap" else "",
            f"{who}: {c.style}" if who == "tuned" else who,
            f"{seconds / batches:.3g}",
            f"{(max(c.seconds) - min(c.seconds)) / seconds:.0%}",
            "" if who == "advgap" else f"{seconds / median(contenders['advgap'].seconds):.2f}×",
            "" if row.startup else f"{flops * batches / seconds / peak:.0%}",
            f"{c.peak / 2**20:,.0f}" if c.peak else "",
            "" if who == "plain" else judged(apart, tolerance),
            "" if who == "plain" or row.startup else judged(error, limit),
        ]
        print("| " + " | ".join(cells) + " |", flush=True)
    return agree


def main() -> None:
    args = options()
    ours = json.loads(subprocess.check_output([BIN / "advgap", "doctor", "--json", "--device", args.device]))[
        "libtorch"
    ]
    if not torch.__version__.startswith(ours["version"]):
        sys.exit(f"advgap was built against libtorch {ours['version']}, and this Python has {torch.__version__}")
    os.environ["OMP_NUM_THREADS"] = str(torch.get_num_threads())
    set_up_cuda()
    peak = convolution_peak(args)
    hardware = platform.machine() + " CPU" if args.device == "cpu" else torch.cuda.get_device_name(args.device)
    print(f"{hardware}, {torch.get_num_threads()} threads, libtorch {ours['version']}, {args.precision}, ", end="")
    print(f"{args.rounds} rounds; convolution peak {peak / 1e9:,.0f} GFLOP/s\n")
    print("| Row | Program | Seconds | Spread | advgap's gain | Of peak | Peak MiB | Difference | Gradient |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|", flush=True)
    agree = True
    for name in args.rows or ROWS:
        with tempfile.TemporaryDirectory() as folder:
            job, flops = prepare(ROWS[name], args, Path(folder))
            try:
                agree &= report(name, measure(name, job, args), flops, peak, args)
            except (ChildProcessError, subprocess.CalledProcessError) as failure:
                print(f"| {ROWS[name].title} | FAILED: {failure} |", flush=True)
                agree = False
    if not agree:
        sys.exit("a program failed, or the programs did not compute the same thing, so their times do not compare")


if __name__ == "__main__":
    main()
