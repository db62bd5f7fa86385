"""Measure whether a substitute that generalizes better saves the attack gfcs queries.

queries.py ADVGAP RUN attacks each seed's target on that seed's reporting images, once with each of its substitutes.
RUN is the folder of a finished run of queries.yaml. It needs the package scipy.
"""

import csv
import json
import math
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

ATTACK = ["--attack", "gfcs", "--norm", "l2", "--eps", "3", "--queries", "200"]


def variant(row: Any) -> str:
    """Name a substitute of plan.json or of results.csv."""
    return "stopped early" if row["early_stop"] in (True, "true") else f"β = {row['beta']}"


def attack(advgap: str, jobs: Path, target: Any, substitute: Any) -> tuple[float, float]:
    """Return the success rate in percent and the median queries, over the images that the target classifies correctly.

    An image that is not broken counts as infinitely many queries, so every substitute's median is of the same images.
    """
    weights = "early-stop.safetensors" if substitute["early_stop"] else "model.safetensors"
    models = [jobs / target["model"]["job"] / "model.safetensors", "--substitute"]
    models.append(jobs / substitute["model"]["job"] / weights)
    saved = np.load(jobs / substitute["on_report"] / "examples.npz")
    with tempfile.TemporaryDirectory() as folder:
        np.savez(f"{folder}/clean.npz", x_test=saved["x"], y_test=saved["y"])
        flags = [*ATTACK, "--data", f"{folder}/clean.npz", "--seed", str(target["seed"]), "--json"]
        printed = json.loads(subprocess.check_output([advgap, "eval", *map(str, models), *flags]))
    counts, correct = printed["queries"]["counts"], round(printed["correct"])
    return 100 * len(counts) / correct, statistics.median(counts + [math.inf] * (correct - len(counts)))


def change(values: Any, baseline: Any) -> str:
    """Format the mean change over seeds, with the 95% interval and the unadjusted p of a paired t-test."""
    test = import_module("scipy.stats").ttest_rel(values, baseline)
    low, high = test.confidence_interval()
    return f"{(values - baseline).mean():+.1f} [{low:.1f}, {high:.1f}], p = {test.pvalue:.2g}"


def main(advgap: str, run: Path) -> None:
    plan = json.loads((run / "plan.json").read_text())["content"]
    targets = {target["seed"]: target for target in plan["targets"]}
    with (run / "results.csv").open() as file:
        gaps = {(variant(row), int(row["seed"])): 100 * float(row["gen_err"]) for row in csv.DictReader(file)}
    measured = defaultdict(list)
    for substitute in sorted(plan["substitutes"], key=lambda substitute: substitute["seed"]):
        name, seed = variant(substitute), substitute["seed"]
        gap, (success, median) = gaps[name, seed], attack(advgap, run / plan["store"], targets[seed], substitute)
        measured[name].append((gap, success, median))
        print(f"seed {seed}, {name}: Gen. Err. {gap:.1f}%, success {success:.1f}%, median queries {median:g}")

    for column, title in enumerate(["Gen. Err.", "Success rate", "Median queries"]):
        values = {name: np.array(rows)[:, column] for name, rows in measured.items()}
        baseline = values.pop("β = inf")
        print(f"{title}: baseline {baseline.mean():.1f}")
        for name, own in values.items():
            print(f"  {name}: {own.mean():.1f}, change {change(own, baseline)}")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
