"""Each defence gets an honest number from one call. The network is linear, so the true numbers have closed forms."""

import random

import numpy
import pytest
import torch
from torch import nn
from torchvision import transforms

import advgap

EPS = 0.02


@pytest.fixture(scope="module")
def linear():
    """Return a network of two classes, images, their labels, and their margins under the worst attack."""
    torch.manual_seed(0)
    net, x = nn.Sequential(nn.Flatten(), nn.Linear(36, 2)).requires_grad_(False), torch.rand(60, 1, 6, 6) * 0.8 + 0.1
    net[1].bias -= net(x).mean(0)
    net[1].weight *= 10
    net[1].bias *= 10
    w = net[1].weight[0] - net[1].weight[1]
    return net, x, net(x).argmax(1), (net(x)[:, 0] - net(x)[:, 1]).abs() - EPS * w.abs().sum(), w


def evaluate(model, linear, **flags):
    return advgap.eval(model, data=linear[1:3], norm="linf", eps=EPS, **flags)


class Before(nn.Module):
    def __init__(self, step, net):
        super().__init__()
        self.step, self.net = step, net

    def forward(self, x):
        return self.net(self.step(x))


class Round(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return (x * 255).round() / 255

    @staticmethod
    def backward(context, gradient):
        return gradient


def rounded_truth(linear):
    net, x, y, _, w = linear
    worst = x - EPS * (1 - 2 * y[:, None, None, None]) * w.sign().reshape(1, 1, 6, 6)
    return (net(Round.apply(worst)).argmax(1) == y).sum().item()


@pytest.mark.parametrize("kind", ["exported", "served"])
def test_random_noise(linear, kind, capsys):
    net, _, _, margins, w = linear
    draw = torch.randn_like if kind == "exported" else lambda x: torch.tensor(numpy.random.randn(*x.shape)).float()
    model, state = Before(lambda x: x + 0.05 * draw(x), net), torch.get_rng_state()
    got = evaluate(model, linear, eot=2)
    want = torch.distributions.Normal(0, 0.05 * w.norm()).cdf(margins).sum().item()
    assert got["random"]
    assert got["robust_correct"] == pytest.approx(want, abs=1.5)
    assert "eot" in got["doubts"][-1]
    assert got["gradients"] == 2 * 100 * 2
    assert ("served from Python" in capsys.readouterr().err) == (kind == "served")
    assert torch.equal(torch.get_rng_state(), state)
    again = [evaluate(model.forward, linear, attack="fgm", seed=seed)["robust_correct"] for seed in (0, 0, 1)]
    assert again[0] == again[1] != again[2]


def test_rounding_with_its_own_backward_pass(linear, capsys):
    got = evaluate(Before(Round.apply, linear[0]), linear, attack="pgd")
    assert 0 < got["robust_correct"] == rounded_truth(linear) < 60
    assert "other gradients" in capsys.readouterr().err


@pytest.mark.parametrize("kind", ["exported", "served"])
def test_rounding_with_no_gradient(linear, kind):
    model = Before(lambda x: (x * 255).round() / 255, linear[0])
    got = evaluate(model if kind == "exported" else model.forward, linear, queries=10)
    assert got["robust_correct"] == rounded_truth(linear)
    assert got["stages"][0] == {"name": "apgd-ce (BPDA)", "removed": got["correct"] - got["robust_correct"]}


def test_a_label_only_function(linear):
    net, _, _, margins, _ = linear
    shown = []

    def labels(x):
        shown.append(len(x))
        return net(x).argmax(1).tolist()

    got = evaluate(labels, linear, queries=500)
    assert (margins > 0).sum() <= got["robust_correct"] <= (margins > -0.05).sum()
    assert got["queries"]["median"] < 500
    assert "only queried" in got["doubts"][-1]
    # The rest are the clean pass, the scoring pass, and a few dozen images that find what the function gives.
    assert 0 <= sum(shown) - sum(got["queries"]["counts"]) - 500 * got["robust_correct"] <= 6 * 60
    with pytest.raises(advgap.AdvgapError, match="pgd needs the model's gradients, but it returns only labels"):
        evaluate(labels, linear, attack="pgd")
    assert evaluate(labels, linear, attack="pgd", substitute=net)["robust_correct"] == (margins > 0).sum()


def test_a_branch_needs_an_adaptive_attack_and_the_worst_case_counts_it(linear):
    net, x, y, _, w = linear
    marked = x.clone()
    marked[:, 0, 0, 0] = 0.5

    class Guarded(nn.Module):
        def forward(self, x):  # It enlarges its margin once the first pixel has moved.
            return torch.cat([net(one) if abs(one[0, 0, 0, 0] - 0.5) < 0.005 else 50 * net(one) for one in x.split(1)])

    def adaptive(model, x, y, eps, norm):
        return x - eps * (1 - 2 * y[:, None, None, None]) * w.sign().reshape(1, 1, 6, 6)

    def idle(model, x, y, eps, norm):
        return x

    flags = {"data": (marked, y), "norm": "linf", "eps": EPS}
    got = advgap.eval(Guarded(), attack=["fgm", adaptive, idle], **flags)
    assert [run["attack"]["name"] for run in got["runs"]] == ["fgm", "adaptive", "idle"]
    assert got["worst_case_correct"] == got["runs"][1]["robust_correct"] < got["runs"][2]["robust_correct"]
    assert "adaptive attack" in got["runs"][0]["doubts"][0]


def test_randomness_is_found_where_it_hides(linear):
    net, generator = linear[0], numpy.random.default_rng(0)

    def rarely(x):
        return net(x) if random.random() > 0.05 else net(x.flip(3))

    def own_generator(x):
        return net(x + 0.02 * torch.tensor(generator.normal(size=x.shape)).float()).argmax(1)

    def draws_in_vain(x):
        return net(x) + 0 * torch.rand(1)

    found = [
        evaluate(f, linear, attack="fgm", substitute=net.forward).get("random")
        for f in (rarely, own_generator, draws_in_vain)
    ]
    assert found == [True, True, None]


def test_a_function_must_not_leave_a_batch_norm_training(linear):
    net = nn.Sequential(nn.BatchNorm2d(1), nn.Dropout(), linear[0])
    with pytest.raises(advgap.AdvgapError, match="batch norm in training mode"):
        evaluate(lambda x: net(x), linear)
    assert net[0].num_batches_tracked == 0


def scripted(net):
    torch.jit.save(torch.jit.script(nn.Sequential(net)), "script.pt")
    return "script.pt"


@pytest.mark.parametrize("wrap", [lambda net: net, nn.Sequential, scripted, lambda net: advgap.load(scripted(net))])
def test_a_dropout_that_was_switched_back_on_stays_on(linear, wrap, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    net = nn.Sequential(linear[0], nn.Dropout(0.8)).eval()
    net[1].train()
    want = torch.stack([net(linear[1]).argmax(1) == linear[2] for _ in range(200)]).float().mean().item()
    got = evaluate(wrap(net), linear, attack="fgm", no_checks=True)
    assert got["random"]
    assert got["accuracy"] == pytest.approx(want, abs=0.08)
    assert want < 0.8
    with pytest.raises(advgap.AdvgapError, match="smooth"):
        advgap.certify(wrap(net), data=linear[1:3], norm="linf", eps=EPS)


def test_torchvisions_older_normalize_is_certified(linear):
    net, x, y, margins, _ = linear
    whole = nn.Sequential(transforms.Normalize([0.0], [0.5]), transforms.Normalize([0.0], [2.0]), net)
    assert advgap.certify(whole, data=(x, y), norm="linf", eps=EPS)["certified"] == (margins > 0).sum()
