"""Write steps.json: a few steps of each training method in PyTorch, in float64. Run it from this folder."""

import copy
import json

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.transforms import v2

EPOCHS, CLASSES, SIDE = 4, 3, 8


def network() -> nn.Module:
    """Its second convolution has the 8 channels from which advgap's own kernel takes over."""
    layers = {
        "conv1": nn.Conv2d(1, 8, 3, padding=1, bias=False),
        "bn": nn.BatchNorm2d(8),
        "relu1": nn.ReLU(),
        "conv2": nn.Conv2d(8, 8, 3, padding=1),
        "relu2": nn.ReLU(),
        "pool": nn.MaxPool2d(2),
        "flatten": nn.Flatten(),
        "fc": nn.Linear(8 * 16, CLASSES),
    }
    model = nn.Sequential()
    for name, layer in layers.items():
        model.add_module(name, layer)
    return model


def seed_of(*keys: int) -> int:
    """Return the seed that advgap gives libtorch's generator."""
    state = 0
    for key in keys:
        state = (state + key + 0x9E3779B97F4A7C15) % 2**64
        state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
        state ^= state >> 31
    return state


def fgsm(model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
    x = x.clone().requires_grad_()
    (g,) = torch.autograd.grad(F.cross_entropy(model.eval()(x), y), x)
    return (x + 0.05 * g.sign()).clamp(0, 1).detach()


def cutmix(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Draw the box as advgap does, and leave the rest to torchvision."""
    gammas = torch._standard_gamma(torch.ones(2))
    half = int((gammas[0] / gammas.sum()).sqrt() * SIDE / 2)
    top, left = int(torch.randint(SIDE, [1])), int(torch.randint(SIDE, [1]))
    box = max(left - half, 0), max(top - half, 0), min(left + half, SIDE), min(top + half, SIDE)
    params = {
        "box": box,
        "lam_adjusted": 1 - (box[2] - box[0]) * (box[3] - box[1]) / SIDE**2,
        "labels": y,
        "batch_size": len(y),
    }
    mix = v2.CutMix(num_classes=CLASSES)
    return mix.transform(x, params), mix.transform(y, params).double()


def train(start: nn.Module, images: Tensor, labels: Tensor, extra: Tensor, method: list[str]) -> dict[str, list[float]]:
    model = copy.deepcopy(start).double()
    if "freeze" in method:
        model.conv1.requires_grad_(False), model.bn.requires_grad_(False)
    params = [p for p in model.parameters() if p.requires_grad]
    optimizer = (
        torch.optim.AdamW(params, 0.01, weight_decay=2) if "adamw" in method else torch.optim.SGD(params, 0.02, 0.9)
    )
    warmup = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min(1, (step + 1) / 6) if "lr_warmup" in method else 1
    )
    average, steps, losses = copy.deepcopy(model), 0, []

    def loss(model: nn.Module, x: Tensor, y: Tensor) -> Tensor:
        model.train()
        if "freeze" in method:
            model.bn.eval()
        x = x.clone().requires_grad_()
        each = F.cross_entropy(model(x), y, reduction="none", label_smoothing=0.2 * ("label_smoothing" in method))
        if "gradient_penalty" in method:
            each = each + 0.5 * torch.autograd.grad(each.sum(), x, create_graph=True)[0].flatten(1).norm(dim=1)
        return each

    for epoch in range(1, EPOCHS + 1):
        torch.manual_seed(seed_of(0, epoch))
        total = 0
        for batch in torch.randperm(len(images)).split(2 if "extra" in method else 6):
            x, y = images[batch], labels[batch]
            if "extra" in method:
                drawn = torch.randint(len(extra), [4])
                x, y = torch.cat([x, extra[drawn]]), torch.cat([y, labels[drawn]])
            if "cutmix" in method:
                x, y = cutmix(x, y)
            if "fgsm" in method:
                x = fgsm(model, x, y)
            each = loss(model, x, y)
            total += each[: len(batch)].sum().item()
            gradients = torch.autograd.grad(each.mean(), params)
            if {"sam", "awp"} & set(method):
                moved, norm = copy.deepcopy(model), torch.cat([g.flatten() for g in gradients]).norm()
                for w, g in zip(moved.parameters(), gradients, strict=True):
                    w.data += (
                        0.05 * g / norm if "sam" in method else (w.dim() > 1) * 0.02 * w.data.norm() * g / g.norm()
                    )
                gradients = torch.autograd.grad(loss(moved, x, y).mean(), list(moved.parameters()))
            for p, g in zip(params, gradients, strict=True):
                p.grad = g
            optimizer.step(), warmup.step()
            for mean, w in zip(average.state_dict().values(), model.state_dict().values(), strict=True):
                if w.is_floating_point():
                    mean.lerp_(w, 1 - min(0.35, (1 + steps) / (10 + steps)))
            steps += 1
        losses.append(total / len(images))
    kept = average if "ema" in method else model
    return {"losses": losses, "logits": kept.eval()(images).flatten().tolist()}


torch.manual_seed(0)
start, labels = network(), torch.arange(12) % CLASSES
pixels = torch.randint(256, [2, 12, 1, SIDE, SIDE])
methods = "sgd adamw lr_warmup label_smoothing cutmix cutmix+label_smoothing ema sam awp+fgsm gradient_penalty"
methods += " gradient_penalty+sam+fgsm extra freeze"
images, extra = pixels.double() / 255
out = {
    "weights": {key: w.flatten().tolist() for key, w in start.state_dict().items() if w.is_floating_point()},
    "pixels": pixels.flatten(1).tolist(),
    "runs": {method: train(start, images, labels, extra, method.split("+")) for method in methods.split()},
}
with open("steps.json", "w") as file:
    json.dump(
        json.loads(json.dumps(out), parse_float=lambda text: float(f"{float(text):.9g}")), file, separators=(",", ":")
    )
