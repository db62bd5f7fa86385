"""The guides that need Python run as they are written."""

import os
import re
import subprocess
import sys
from pathlib import Path

GUIDES = Path(__file__).parents[2] / "docs" / "guides"


def blocks(guide, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (GUIDES / guide).read_text())


def run(folder, *command):
    path = f"{Path(os.environ['ADVGAP_BIN']).parent}:{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "ADVGAP_PYTHON": sys.executable}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    print(done.stdout)
    return done.stdout


def test_two_functions_become_tables_with_intervals(tmp_path):
    (tmp_path / "mine.py").write_text(blocks("python.md", "python")[1])
    (tmp_path / "mine.yaml").write_text(blocks("python.md", "yaml")[0])
    study, table = (run(tmp_path, "bash", "-ec", commands) for commands in blocks("python.md", "sh"))
    assert re.search(r"\| noisy \|.*\[.*\]", study)
    assert "noisy_fgsm" in table


def test_three_defences_are_evaluated(tmp_path):
    plain = run(tmp_path, "bash", "-ec", blocks("robustness.md", "sh")[0].replace("--limit 100", "--limit 20"))
    undefended = int(re.search(r"(?m)^auto .* (\d+) of 20", plain)[1]) / 20

    def briefly(page):
        code = blocks(page, "python")[0].replace("limit=20,", "limit=20, eot=2, queries=500,")
        return [line.split() for line in run(tmp_path, sys.executable, "-c", code).splitlines()]

    (noisy,) = briefly("../../README.md")
    rounded, labels = briefly("robustness.md")
    assert abs(float(noisy[1]) - undefended) < 0.1
    assert float(rounded[2]) < float(rounded[1])
    assert labels[3] == "2"  # It was only queried, and briefly.
    run(tmp_path, "bash", "-ec", next(block for block in blocks("robustness.md", "sh") if "queries.pdf" in block))
    assert (tmp_path / "queries.pdf").stat().st_size > 0
