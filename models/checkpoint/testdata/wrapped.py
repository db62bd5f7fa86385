"""Save the network of small.yaml under parametrizations and inside wrappers.

It writes wrapped/NAME.pt, and in wrapped.json the logits that PyTorch gives for each.
Run it with internal/testkit/parity/testdata on PYTHONPATH.
"""

import copy
import json
from collections import OrderedDict
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from layouts import Normalize
from networks import CLASSES, Stack, fill, images
from torch import Tensor, nn
from torch.nn import utils
from torch.nn.utils import parametrizations, prune


def pruned(layer: nn.Module, name: str = "weight") -> nn.Module:
    return prune.l1_unstructured(layer, name, 0.3)


PARAMETRIZATIONS: dict[str, Callable[[nn.Module], object]] = {
    "old-spectral": utils.spectral_norm,
    "old-weight": utils.weight_norm,
    "old-weight-by-column": lambda layer: utils.weight_norm(layer, dim=1),
    "old-weight-whole": lambda layer: utils.weight_norm(layer, dim=None),
    "spectral": parametrizations.spectral_norm,
    "weight": parametrizations.weight_norm,
    "weight-spectral": lambda layer: parametrizations.spectral_norm(parametrizations.weight_norm(layer)),
    "pruned": lambda layer: pruned(pruned(layer), "bias"),
    "pruned-weight": lambda layer: pruned(utils.weight_norm(layer), "weight_g"),
    "spectral-by-column": lambda layer: parametrizations.spectral_norm(layer, dim=1),
}


def network() -> nn.Module:
    features = [nn.Conv2d(3, 2, 3, 4), nn.BatchNorm2d(2), nn.ReLU(), nn.MaxPool2d(4)]
    return fill(Stack(features, "linear", nn.Linear(8, CLASSES))).eval()


def contents() -> Iterator[tuple[str, nn.Module, dict[str, Tensor]]]:
    """Yield each name, the network that it stands for, and what is saved. + precedes a key."""
    for name, apply in PARAMETRIZATIONS.items():
        model = network()
        for layer in (model.features[0], model.linear):
            apply(layer)
        with torch.no_grad():
            for parameter in model.parameters():
                parameter.mul_(1 + torch.rand_like(parameter))
        model.eval()(images().float())  # The hooks of one layer may feed each other.
        yield name, model, model.state_dict()
    model, other = network(), network()
    nn.init.ones_(other.linear.weight)
    yield "averaged", model, torch.optim.swa_utils.AveragedModel(model).state_dict()
    loss = nn.CrossEntropyLoss(torch.ones(CLASSES))
    for name, modules in {
        "criterion": {"net": model, "criterion": loss},
        "nested": {"system": nn.ModuleDict({"backbone": nn.DataParallel(model)})},
        "ema": {"online_model": other, "ema_model": model},
        "chosen+online": {"online": model, "ema": other},
        "teacher+student": {"teacher": nn.Linear(2, 2), "student": model},
    }.items():
        yield name, model, {**nn.ModuleDict(modules).state_dict(), "step": torch.tensor(7)}
    yield "scores", model, {**model.state_dict(), "best_acc": torch.tensor(0.9), "val_acc.tp": torch.ones(3).long()}
    average = nn.ModuleDict({"ema_model": model})
    yield "inner+ema_model", model, nn.ModuleDict({"model": other, "ema": average}).state_dict()
    yield "buffers", model, nn.Sequential(Normalize(), model).state_dict()


if __name__ == "__main__":
    torch.manual_seed(0)
    folder = Path(__file__).parent / "wrapped"
    folder.mkdir(exist_ok=True)
    logits = {}
    for name, model, weights in contents():
        torch.save(weights, folder / f"{name}.pt")
        logits[f"{name}.pt"] = model(Normalize()(images().float())).flatten().tolist()
    folder.with_suffix(".json").write_text(json.dumps(logits))
    model = network()
    twins = nn.Sequential(OrderedDict(first=model, second=copy.deepcopy(model)))
    torch.save(twins.state_dict(), folder / "twins.pt")
    parametrizations.orthogonal(model.linear)
    torch.save(model.state_dict(), folder / "orthogonal.pt")
    square = parametrizations.spectral_norm(nn.Linear(2, 2, bias=False), dim=1, n_power_iterations=50)
    square.parametrizations.weight.original.data = torch.tensor([[0.0, 4.0], [1.0, 0.0]])
    square(torch.ones(2))
    torch.save(nn.Sequential(OrderedDict(fc=square)).state_dict(), folder / "square.pt")
    lazy = {"fc.weight": torch._neg_view(torch.tensor([[1.0], [-2.0]]))}
    torch.save(lazy, folder / "negated.pt")
