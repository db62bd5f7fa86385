"""Models, attacks and training functions that are named as FILE.py:NAME, or given live."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy
import pytest
import torch
import torchattacks
from safetensors.torch import save_file
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import advgap

PLUGIN = """
import os, sys, time
import torch
from torch import nn
print("{ no JSON")

def network():
    return nn.Sequential(nn.Flatten(), nn.Linear(16, 8), nn.Tanh(), nn.Linear(8, 3))

model = network()
model.load_state_dict(torch.load("weights.pt"))

def attack(model, x, y, eps, norm):
    if os.path.exists("crash"):
        os.abort()
    from safetensors.torch import load_file
    scale = load_file(os.path.join(".", "scale" + ".safetensors"))["scale"]
    (gradient,) = torch.autograd.grad(nn.functional.cross_entropy(model(x.requires_grad_()), y), x)
    return (x + scale * eps * gradient.sign()).clamp(0, 1)

def train(x, y, seed):
    net = nn.Sequential(nn.Flatten(), nn.Linear(16, 3))
    optimizer = torch.optim.Adam(net.parameters(), 0.1)
    for _ in range(50):
        optimizer.zero_grad()
        nn.functional.cross_entropy(net(x), y).backward()
        optimizer.step()
    return net

def endless(x):
    print(os.getpid(), file=sys.stderr)
    sum(range(10**15))  # It never lets go of the GIL.
"""

STUDY = """
data: data.npz
seeds: [0, 1]
substitutes: [{arch: mlp, hidden: 8}, {name: ours, train: "plugin.py:train"}]
training: {epochs: 10, batch_size: 16, lr: 0.02}
targets: [plugin.py:model]
eval_attacks: [{name: "plugin.py:attack", norm: linf, eps: 0.1}]
"""

BUDGET = {"norm": "linf", "eps": 0.1}


@pytest.fixture
def case(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ADVGAP_PYTHON", sys.executable)
    torch.manual_seed(0)
    model, x = nn.Sequential(nn.Flatten(), nn.Linear(16, 8), nn.Tanh(), nn.Linear(8, 3)), torch.rand(200, 1, 4, 4)
    model[3].bias.data -= model(x).mean(0).detach()
    y = model(x).argmax(1)
    torch.save(model.state_dict(), "weights.pt")
    numpy.savez("data.npz", x_train=x[:140], y_train=y[:140], x_test=x[140:], y_test=y[140:])
    for name, text in {"plugin.py": PLUGIN, "study.yaml": STUDY}.items():
        Path(name).write_text(text)
    save_file({"scale": torch.tensor(1.0)}, "scale.safetensors")
    return model, x[140:], y[140:]


def test_an_attack_of_torchattacks_is_a_row(case):
    model, x, y = case

    def theirs(model, x, y, eps, norm):
        return torchattacks.PGD(model, eps, alpha=eps / 10, steps=15, random_start=False)(x, y)

    def twice(model, x, y, eps, norm):  # Two backward passes share one forward pass.
        logits = model(x.requires_grad_())
        first, second = (torch.autograd.grad(logits[:, i].sum(), x, retain_graph=True)[0] for i in (0, 1))
        assert torch.allclose(
            first - second, torch.autograd.grad((case[0](x) @ torch.tensor([1.0, -1, 0])).sum(), x)[0]
        )
        return x

    got = advgap.eval(model.forward, data=(x, y), attack=["pgd", theirs, twice], norm="linf", eps=0.03, no_checks=True)
    want = (model(theirs(model, x, y, 0.03, "linf")).argmax(1) == y).sum().item()
    assert [(run["robust_correct"], run["gradients"]) for run in got["runs"]] == [(want, 15), (want, 15), (60, 2)]
    assert 0 < want < 60


def curvature(model, x):
    (gradient,) = torch.autograd.grad(model(x)[:, 0].sum(), x, create_graph=True)
    return torch.autograd.grad(gradient.norm() + x.sum(), x)[0]


@pytest.mark.parametrize(
    ("model", "attack", "message"),
    [
        (lambda x: 1 / 0, "fgm", r'(?s)raised an exception\nTraceback.*test_plugins.py", line.*ZeroDivisionError'),
        (lambda x: x, "fgm", r"returns the shape \[4, 1, 4, 4\] for 4 images"),
        (lambda x: x.flatten(1)[:, :3] * torch.nan, "fgm", "returns NaN"),
        (lambda x: ["cat"] * len(x), "auto", "not logits, probabilities or class numbers"),
        (lambda x: [-1] * len(x), "auto", "returns the label -1"),
        (None, lambda model, x, y, eps, norm: (x + 2 * eps).clamp(0, 1), "past its budget of 0.1"),
        (None, lambda model, x, y, eps, norm: x[0], r"returns the shape \[1 4 4\]"),
        (None, lambda model, x, y, eps, norm: x * torch.nan, "NaN"),
        (None, lambda model, x, y, eps, norm: model(x[0]), "shows the model a batch of the shape"),
        (None, lambda model, x, y, eps, norm: (x, y), "as one tensor"),
        (None, lambda model, x, y, eps, norm: curvature(model, x.requires_grad_()), "second derivative"),
    ],
)
def test_a_mistake_is_named(case, model, attack, message):
    with pytest.raises(advgap.AdvgapError, match=message) as failure:
        advgap.eval(model or case[0].forward, data=case[1:], attack=attack, **BUDGET)
    assert "_server" not in str(failure.value)
    assert str(failure.value).startswith("lambda: ")


def test_a_dataset_and_a_loader_are_data(case):
    model, x, y = case
    script, dataset = torch.jit.script(model), TensorDataset(x, y)
    results = [
        advgap.eval(script, data=data, attack="fgm", **BUDGET) for data in ((x, y), dataset, DataLoader(dataset, 7))
    ]
    assert results[0] == results[1] == results[2]
    ordered = TensorDataset(x[y.argsort()], y.sort().values)
    assert all(one["n"] > 0 for one in advgap.eval(script, data=ordered, limit=12)["per_class"])


def program(*arguments):
    return subprocess.run([os.environ["ADVGAP_BIN"], *arguments], capture_output=True, text=True)


def done_times(run):
    return {json.loads((f.parent / "job.json").read_text())["content"]["label"]: f.stat().st_mtime_ns
            for f in sorted(Path(run).glob("jobs/*/result.json"), key=lambda f: f.stat().st_mtime_ns)}  # fmt: skip


def test_a_crash_loses_no_job_and_an_edit_reruns_what_read_it(case):
    def transfer():
        before = done_times("run")
        out = program("transfer", "--from=a.pt2", "--to=plugin.py:model", "--data=data.npz", "--attack=fgm",
                      "--attack=plugin.py:attack", "--norm=linf", "--eps=0.1", "--out=run", "--json")  # fmt: skip
        return out, sorted(label for label, when in done_times("run").items() if before.get(label) != when)

    advgap.save(case[0], "a.pt2", size=(1, 4, 4))
    Path("crash").touch()
    out, done = transfer()
    assert out.returncode != 0
    assert "plugin.py:attack: its Python process ended in the middle of a call (signal: aborted)" in out.stderr
    assert "attack a with fgm linf 0.1" in done

    Path("crash").unlink()
    out, done = transfer()
    assert done == ["attack a with attack linf 0.1", "score model on attack linf 0.1 examples of a"]
    fgm, ours = json.loads(out.stdout)["runs"]
    assert (ours["targets"][0]["fooled"], ours["gradients"]) == (fgm["targets"][0]["fooled"], 1)

    save_file({"scale": torch.tensor(0.0)}, "scale.safetensors")  # Only running the attack reads it, in Rust.
    out, done = transfer()
    assert "attack a with fgm linf 0.1" not in done
    assert json.loads(out.stdout)["runs"][1]["targets"][0]["fooled"] == 0

    torch.save({key: 1.01 * value for key, value in case[0].state_dict().items()}, "weights.pt")
    assert "score model on clean images" in transfer()[1]

    Path("plugin.py").write_text("open('ran', 'w')")
    assert program("report", "run").returncode == 0
    assert not Path("ran").exists()


def check_study(run):
    with open(Path(run, "results.csv")) as file:
        ours = [row for row in csv.DictReader(file) if row["arch"] == "ours"]
    assert [(row["seed"], row["eval_attack"], row["gradients"]) for row in ours] == [(s, "attack", "1") for s in "01"]
    assert all(float(row["train_acc"]) > 0.8 and row["rate_change"] for row in ours)
    assert ours[0]["test_acc"] != ours[1]["test_acc"] or ours[0]["rate"] != ours[1]["rate"]


def test_a_study_trains_in_python_and_resumes(case):
    advgap.run("study.yaml", out="run")
    check_study("run")
    before = done_times("run")
    advgap.run("study.yaml", out="run")
    assert done_times("run") == before


@pytest.mark.skipif("ADVGAP_TEST_SLURM" not in os.environ, reason="it needs .ci/slurm.sh")
def test_a_study_with_plugins_runs_under_slurm(case, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", os.environ["ADVGAP_TEST_SLURM"])
    advgap.run("study.yaml", out="run", executor="slurm", seed=0, set={"slurm": {"gpus": 0, "partition": "main"}})
    deadline = time.monotonic() + 300
    while not Path("run/report.html").exists():
        assert time.monotonic() < deadline
        time.sleep(0.5)
    summary = json.loads(program("report", "run", "--json").stdout)
    assert summary["done"] == summary["job_count"]


def test_a_study_takes_live_objects(case):
    exec(PLUGIN, plugin := {})
    study = {
        "data": "data.npz",
        "seeds": [0, 1],
        "substitutes": [{"arch": "mlp", "hidden": 8}, {"name": "ours", "train": plugin["train"]}],
        "training": {"epochs": 10, "batch_size": 16, "lr": 0.02},
        "targets": [{"name": "target", "model": plugin["model"]}],
        "eval_attacks": [{"name": plugin["attack"], **BUDGET}],
    }
    advgap.run(study, out="run")
    check_study("run")


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_python_ends_with_the_program(case, how):
    line = [os.environ["ADVGAP_BIN"], "eval", "plugin.py:endless", "--data=data.npz"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as running:
        assert next(text for text in running.stderr if text.strip().isdigit())
        running.send_signal(how)
        running.communicate(timeout=20)  # Python holds the same pipe, so this waits for it too.
    assert running.returncode == (130 if how == signal.SIGINT else -how)


def test_a_missing_python_says_what_to_set(case, monkeypatch):
    monkeypatch.setenv("ADVGAP_PYTHON", "no-such-python")
    assert "set ADVGAP_PYTHON" in program("eval", "plugin.py:model", "--data=data.npz").stderr
