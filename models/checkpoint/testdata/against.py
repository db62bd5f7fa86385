"""The PyTorch side of the tests named AgainstPyTorch.

against.py write DIR   saves every network, and one of them in every layout
against.py load DIR    runs each exported NAME.pt through its NAME.py
Both leave the logits of each file in DIR/logits.json.
"""

import copy
import json
import runpy
import sys
from pathlib import Path

import torch
import torchvision
from layouts import save_all
from networks import CLASSES, catalog, fill, images, normalize, vgg
from torch import nn

X = images().float()


def settle(model: nn.Module) -> nn.Module:
    """Take the running statistics from the images, so the logits depend on them."""
    for module in fill(model).modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
    model.train()(normalize(X))
    return model.eval()


def write(folder: Path) -> dict[str, torch.Tensor]:
    models = {name: make(d) for name, (d, make) in catalog().items()}
    models["resnet18-torchvision"] = torchvision.models.resnet18(num_classes=CLASSES)
    models["vgg13-chenyaofo+nobn"] = vgg(16, 13, "-chenyaofo", norm=False)
    logits = {}
    for name, model in models.items():
        torch.save(settle(model).state_dict(), folder / f"{name}.pt")
        logits[f"{name}.pt"] = copy.deepcopy(model).double()(normalize(X.double()))
    for name in ("vgg11-xiao", "resnet20", "wrn-10-1", "mlp"):
        save_all(models[name], folder / name)
        for path in (folder / name).iterdir():
            stored = getattr(torch, path.stem) if "float" in path.stem else torch.float32
            rounded = copy.deepcopy(models[name]).to(stored).double()
            logits[f"{name}/{path.name}"] = rounded(normalize(X.double()))
    return logits


def load(folder: Path) -> dict[str, torch.Tensor]:
    originals, logits = catalog(), {}
    for path in folder.glob("*.pt"):
        module = runpy.run_path(str(path.with_suffix(".py")))
        model = module["load"](str(path))
        logits[path.name] = model(X)
        (folder / f"{path.stem}.json").write_text(json.dumps(module["CLASSES"]))
        weights = torch.load(path, weights_only=True)
        assert weights.keys() == model.state_dict().keys(), path
        if path.stem in originals:
            divisor, make = originals[path.stem]
            original = make(divisor).eval()
            original.load_state_dict(weights, strict=True)
            assert weights.keys() == original.state_dict().keys(), path
            torch.testing.assert_close(original(normalize(X)), logits[path.name])
    return logits


if __name__ == "__main__":
    directory = Path(sys.argv[2])
    with torch.no_grad():
        results = {"write": write, "load": load}[sys.argv[1]](directory)
    flat = {name: values.flatten().tolist() for name, values in results.items()}
    (directory / "logits.json").write_text(json.dumps(flat))
