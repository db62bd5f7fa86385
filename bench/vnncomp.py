"""Run advgap verify on a folder of instances, and compare with known verdicts.

vnncomp.py ADVGAP VERDICTS.csv [--timeout S] [--only REGEX] takes a table with the columns network, property and
verdict, whose paths are relative to it. Each counterexample is checked in onnxruntime, against the property's own text.
It exits with 1 if a verdict contradicts the table, a counterexample does not hold or advgap fails.
"""

import argparse
import csv
import gzip
import json
import math
import re
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

OPERATORS: dict[str, Any] = {
    "and": all,
    "or": any,
    "assert": all,
    "<=": lambda v: v[0] <= v[1],
    ">=": lambda v: v[0] >= v[1],
    "+": sum,
    "*": math.prod,
    "-": lambda v: v[0] - sum(v[1:]) if v[1:] else -v[0],
}


def holds(network: Path, spec: Path, inputs: list[float]) -> bool:
    """Report whether an input, with onnxruntime's outputs, meets every assertion."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(network, options)
    first = session.get_inputs()[0]
    shape = [n if isinstance(n, int) and n > 0 else 1 for n in first.shape]
    outputs = session.run(None, {first.name: np.array(inputs, np.float32).reshape(shape)})[0].ravel()
    values = {f"X_{i}": x for i, x in enumerate(inputs)} | {f"Y_{i}": float(y) for i, y in enumerate(outputs)}
    raw = spec.read_bytes()
    text = re.sub(";.*", "", (gzip.decompress(raw) if raw[:2] == b"\x1f\x8b" else raw).decode())
    stack: list[list[Any]] = [[]]
    for word in re.findall(r"[()]|[^\s()]+", text):
        if word == "(":
            stack.append([])
        elif word != ")":
            stack[-1].append(values.get(word, word))
        else:
            head, *operands = stack.pop()
            if head in OPERATORS:
                stack[-1].append(OPERATORS[head]([float(v) for v in operands]))
    return all(stack[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("advgap")
    parser.add_argument("verdicts", type=Path)
    parser.add_argument("--timeout", default="60")
    parser.add_argument("--only", default="", help="a pattern that NETWORK,PROPERTY must contain")
    args = parser.parse_args()
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row in csv.DictReader(args.verdicts.read_text().splitlines()):
        if not re.search(args.only, f"{row['network']},{row['property']}"):
            continue
        network, spec = args.verdicts.parent / row["network"], args.verdicts.parent / row["property"]
        command = [args.advgap, "verify", network, spec, "--timeout", args.timeout, "--json"]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        failure = {"result": "error", "seconds": 0, "subdomains": 0}
        out: dict[str, Any] = json.loads(done.stdout) if done.returncode == 0 else failure
        result = out["result"]
        wrong = result == "error" or {result, row["verdict"]} == {"sat", "unsat"}
        wrong = wrong or (result == "sat" and not holds(network, spec, out["counterexample"]))
        for name in (row["network"], "all"):
            counts[name].update(["instances", "wrong" if wrong else result])
            counts[name]["known"] += row["verdict"] in ("sat", "unsat")
        note = f" WRONG {done.stderr}" if wrong else ""
        print(
            f"{network.name} {spec.name}: {result} in {out['seconds']:.1f} s and {out['subdomains']} subdomains;",
            f"known: {row['verdict']}{note}",
            flush=True,
        )
    columns = ["instances", "unsat", "sat", "timeout", "unknown", "wrong", "known"]
    print("\n| network |", " | ".join(columns), "|\n|---|" + "--:|" * len(columns))
    for name in sorted(counts, key=lambda name: name == "all"):
        print("|", name, "|", " | ".join(str(counts[name][column]) for column in columns), "|")
    sys.exit(1 if counts["all"]["wrong"] or not counts["all"]["instances"] else 0)


if __name__ == "__main__":
    main()
