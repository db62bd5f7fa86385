"""Write inside.jsonl: the examples that sgm, ilpd, bpa and ws make in PyTorch, with hooks, in float64.

Run it with PYTHONPATH=../../internal/testkit/parity/testdata.
"""

import json
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
import torch.nn.functional as F
from networks import CLASSES, PreActivated, Residual, catalog, fill, images, normalize
from torch import Tensor, nn

STEPS, EPS, SPACING = 3, 0.5, 769
LABELS = torch.arange(len(images())) % CLASSES

# The settings that advgap gets, and the module that its ilpd should find by itself.
CASES: list[tuple[list[str], dict[str, object], str]] = [
    (["resnet20"], {"name": "sgm"}, ""),
    (["resnet18-torchvision"], {"name": "sgm", "options": {"sgm_gamma": 0.5}}, ""),
    (["resnet50-xiao"], {"name": "sgm", "options": {"sgm_modules": "layer2,layer3.1"}}, ""),
    (["wrn-10-1", "preactresnet18"], {"name": "sgm"}, ""),
    (["resnet20"], {"name": "ilpd", "options": {"ilpd_noise": 0}}, "layer2"),
    (["resnet50-xiao"], {"name": "ilpd", "options": {"ilpd_noise": 0, "ilpd_module": "layer1.1"}}, "layer1.1"),
    (["preactresnet18", "resnet18"], {"name": "ilpd", "options": {"ilpd_noise": 0}}, "layer2"),
    (["vgg16"], {"name": "ilpd", "options": {"ilpd_noise": 0}}, "features.12"),
    (["resnet20"], {"name": "sgm+ilpd", "target_class": "1", "options": {"ilpd_noise": 0}}, "layer2"),
    (["resnet20"], {"name": "si+ilpd", "options": {"ilpd_noise": 0, "scales": 2}}, "layer2"),
    (["resnet20"], {"name": "bpa"}, ""),
    (["resnet18-torchvision"], {"name": "bpa"}, ""),
    (["resnet18-torchvision", "vgg11"], {"name": "mi+ws"}, ""),
]


def damp(model: nn.Module, gamma: float, modules: str) -> None:
    def hook(_module: nn.Module, _inputs: object, out: Tensor) -> None:
        if out.requires_grad:
            out.register_hook(lambda gradient: gamma * gradient)

    for name, block in model.named_modules():
        chosen = modules == "all" or any(f"{name}.".startswith(f"{m}.") for m in modules.split(","))
        if chosen and isinstance(block, Residual):
            block.get_submodule(f"bn{block.depth}").register_forward_hook(hook)
        elif chosen and isinstance(block, PreActivated):
            block.conv2.register_forward_hook(hook)


def decayed(model: nn.Module, module: str, x: Tensor, clean: Tensor) -> Tensor:
    features: list[Tensor] = []
    with model.get_submodule(module).register_forward_hook(lambda _m, _i, h: features.append(h)), torch.no_grad():
        model(clean)
    with model.get_submodule(module).register_forward_hook(lambda _m, _i, h: 0.1 * h + 0.9 * features[0]):
        return model(x)


class SoftReLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.slope = x.sigmoid() * (1 + x * (1 - x.sigmoid()))
        return x.clamp_min(0)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        return gradients[0] * ctx.slope


class SoftPool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        windows = F.unfold(F.pad(x, [1] * 4, value=-torch.inf), 3, stride=2).unflatten(1, (-1, 9))
        ctx.shares, ctx.size = (10 * windows).softmax(2), x.shape[2:]
        return F.max_pool2d(x, 3, 2, 1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        spread = ctx.shares * gradients[0].flatten(2).unsqueeze(2)
        return F.fold(spread.flatten(1, 2), ctx.size, 3, padding=1, stride=2)


def soften(model: nn.Module) -> None:
    def softly(block: nn.Module, x: Tensor) -> Tensor:
        with patch.object(Tensor, "relu", lambda x: SoftReLU.apply(x)):
            return type(block).forward(block, x)

    for name, block in model.named_modules():
        if isinstance(block, Residual) and name > "layer3.0":
            block.forward = partial(softly, block)
        elif isinstance(block, nn.MaxPool2d):
            block.forward = SoftPool.apply


def attack(archs: list[str], settings: dict, module: str) -> Tensor:
    models = [fill(make(divisor)).double() for divisor, make in (catalog()[arch] for arch in archs)]
    options, target = settings.get("options", {}), settings.get("target_class")
    for model in models:
        if "sgm" in settings["name"]:
            damp(model, options.get("sgm_gamma", 0.2), options.get("sgm_modules", "all"))
        if "bpa" in settings["name"]:
            soften(model)
        for layer in model.modules():
            if "ws" in settings["name"] and isinstance(layer, nn.Conv2d):
                layer.weight.data *= 0.93

    def loss(x: Tensor, scale: float) -> Tensor:
        x, clean = normalize(x * scale), normalize(images() * scale)
        logits = torch.stack([decayed(m, module, x, clean) if module else m(x) for m in models]).mean(0)
        aimed = -F.cross_entropy(logits, torch.full_like(LABELS, int(target or 0)))
        return aimed if target else F.cross_entropy(logits, LABELS)

    x, momentum = images(), torch.zeros_like(images())
    for _ in range(STEPS):
        x = x.detach().requires_grad_()
        (gradient,) = torch.autograd.grad([loss(x, 2**-i) for i in range(options.get("scales", 1))], x)
        momentum = momentum + gradient / gradient.abs().mean((1, 2, 3), keepdim=True)
        x = (x + EPS / STEPS * momentum / momentum.square().sum((1, 2, 3), keepdim=True).sqrt()).clamp(0, 1)
    return x.detach() - images()


def line(archs: list[str], settings: dict[str, object], module: str) -> str:
    delta = attack(archs, settings, module).flatten()[::SPACING]
    settings = {**settings, "eps": str(EPS), "steps": STEPS, "step_size": str(EPS / STEPS)}
    return json.dumps({"archs": archs, "attack": settings, "delta": [float(f"{v:.6g}") for v in delta.tolist()]})


if __name__ == "__main__":
    Path(__file__).with_name("inside.jsonl").write_text("".join(line(*case) + "\n" for case in CASES))
