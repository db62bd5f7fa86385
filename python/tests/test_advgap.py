"""They need PyTorch, and the program in ADVGAP_BIN."""

import re
import subprocess
import sys

import pytest
import torch
from torch import nn

import advgap


def network(seed):
    torch.manual_seed(seed)
    return nn.Sequential(
        nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.SiLU(), nn.Dropout(), nn.Flatten(), nn.Linear(144, 3)
    )


@pytest.fixture
def case():
    model, x = network(0).eval(), torch.rand(40, 3, 8, 8)
    return model, x, model(x).argmax(1)


def fgsm(model, x, y, eps):
    (gradient,) = torch.autograd.grad(nn.functional.cross_entropy(model(x.requires_grad_()), y), x)
    return (x + eps * gradient.sign()).clamp(0, 1).detach()


def test_eval_agrees_with_pytorch_and_leaves_the_mode(case):
    model, x, y = case
    want = (model(fgsm(model, x, y, 2 / 255)).argmax(1) == y).sum().item()
    got = advgap.eval(model.train(), data=(x, y), attack="fgm", norm="linf", eps=2 / 255)
    assert (got["correct"], got["robust_correct"], got["attack"]["eps"]) == (40, want, "2/255")
    assert 0 < want < 40
    assert model[1].training


def test_transfer_names_its_modules(case, tmp_path, capsys):
    model, x, y = case
    models = {"mine": model, "other": network(1)}
    got = advgap.transfer(models, data=(x, y), matrix=True, attack=["fgm", "mi"], norm="linf", eps=0.1, out=tmp_path)
    assert [row["from"] for row in got["runs"][0]["matrix"]] == ["mine", "other"]
    assert "| mine | other |" in (tmp_path / "tables" / "transfer.md").read_text()
    assert "attack mine with mi" in capsys.readouterr().err


def test_a_model_keeps_each_name_that_it_is_given(case, tmp_path):
    model, x, y = case
    advgap.save(network(1), file := tmp_path / "a.pt2", size=(3, 8, 8))
    sources, targets = {"mine": model, "file": file}, {"again": model, "file": file}
    got = advgap.transfer(sources, targets, data=(x, y), attack="fgm", eps=1)
    assert [target["model"] for target in got["targets"]] == ["again", "file"]


def test_no_temporary_file_is_named(case, tmp_path, capsys):
    model, x, y = case
    advgap.save(network(1), file := tmp_path / "a.pt2", size=(3, 8, 8))
    said = [advgap.bound([file, model], data=(x, y))]
    for _ in range(2):  # The second call takes the stored results.
        attack = {"attack": "fgm", "norm": "linf", "eps": 0.1}
        said += [advgap.transfer({"mine": model}, [model, file], data=(x, y), out=tmp_path / "run", **attack)]
    for start, wrong in {"data: ": {"data": (x, y[:5])}, "examples: ": {"data": (x, y), "examples": x[:, :2]}}.items():
        with pytest.raises(advgap.AdvgapError, match="^" + start):
            advgap.transfer(to=model, **{"examples": x, **wrong})
    said += [capsys.readouterr().err, *(f.read_bytes() for f in (tmp_path / "run").rglob("*") if f.is_file())]
    assert not re.findall(r"advgap-[0-9a-f]{16}|data\.npz|(?:mine|Sequential)\.pt2", str(said))
    assert "mine" in (tmp_path / "run" / "report.html").read_text()


def test_save_replaces_only_its_own_file(tmp_path):
    (file := tmp_path / "a.pt2").write_text("my notes")
    with pytest.raises(advgap.AdvgapError, match="overwrite=True"):
        advgap.save(network(0), file, size=(3, 8, 8))
    assert file.read_text() == "my notes"
    advgap.save(network(0), file, size=(3, 8, 8), overwrite=True)
    advgap.save(network(1), file, size=(3, 8, 8))
    assert torch.equal(torch.export.load(file).state_dict["0.weight"], network(1)[0].weight)


def test_a_module_keeps_its_precision(tmp_path):
    advgap.save(network(0).bfloat16(), tmp_path / "a.pt2", size=(3, 8, 8))
    assert torch.export.load(tmp_path / "a.pt2").state_dict["0.weight"].dtype == torch.bfloat16


def test_other_types_are_refused_plainly(case):
    model, x, y = case
    with pytest.raises(TypeError, match="or an nn.Module, not OrderedDict"):
        advgap.eval(model.state_dict(), data=(x, y))
    with pytest.raises(TypeError, match="not this Tensor"):
        advgap.eval(model, data=x)


def test_examples_from_pytorch_are_scored(case):
    model, x, y = case
    examples = fgsm(model, x, y, 0.01)
    examples[7] = fgsm(model, x, y, 0.03)[7]
    got = advgap.transfer(to=model, data=(x, y), examples=examples, norm="linf", eps=0.01)
    fooled = model(examples).argmax(1) != y
    assert fooled[7]  # It is over the budget, so it counts as a failure.
    assert got["targets"][0]["fooled"] == fooled.sum().item() - 1
    assert got["linf"] == pytest.approx(0.03, abs=1e-6)
    assert got["l2"] == pytest.approx((examples - x).flatten(1).norm(dim=1).max().item(), rel=1e-5)
    assert got["over_budget"] == ["7"]


def test_a_saved_module_is_bounded(case, tmp_path):
    model, x, y = case
    advgap.save(model, tmp_path / "a.pt2", size=(3, 8, 8))
    got = advgap.bound([tmp_path / "a.pt2", model], data=(x, y))
    assert got["models"][0]["log10_phi"] == got["models"][1]["log10_phi"]


def test_certify_at_eps_zero_gives_pytorchs_margins(case):
    model, x, y = case
    model[2] = nn.ReLU()
    got = advgap.certify(model, data=(x, y), norm="linf", eps=0)
    logits = model.eval()(x).detach()
    others = logits.scatter(1, y[:, None], -torch.inf).amax(1)
    assert got["margins"] == pytest.approx((logits.gather(1, y[:, None])[:, 0] - others).tolist(), abs=1e-3)


def test_run_takes_settings_as_a_dictionary(tmp_path):
    got = advgap.run("demo", out=tmp_path, dry_run=True, set={"beta": [1, 2], "early_stop": False})
    assert any("β=2" in job["label"] for job in got["jobs"])


def test_the_programs_message_is_the_exception(case):
    model, x, y = case
    with pytest.raises(advgap.AdvgapError, match=r'^(--attack: )?unknown attack "pdg"') as failure:
        advgap.eval(model, data=(x, y), attack="pdg", eps=1)
    assert failure.value.status == 2


def test_a_missing_program_says_how_to_build_it(monkeypatch, tmp_path):
    monkeypatch.setenv("ADVGAP_BIN", str(tmp_path / "none"))
    with pytest.raises(advgap.AdvgapError, match="build.sh"):
        advgap.run("demo")


def test_torch_is_not_imported_without_a_module():
    subprocess.run([sys.executable, "-c", "import advgap, sys; assert 'torch' not in sys.modules"], check=True)


def test_a_module_in_bf16_gets_no_certificate(case):
    _, x, y = case
    with pytest.raises(advgap.AdvgapError, match="^Sequential: ") as failure:
        advgap.certify(nn.Sequential(nn.Flatten(), nn.Linear(192, 3)).bfloat16(), data=(x, y), norm="linf", eps=1e-5)
    assert failure.value.status == 2
