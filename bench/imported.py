"""Networks of the benchmark that advgap knows only as a .pt2."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

import torch
import torch.nn.functional as F
from torch import Tensor, nn

WIDTH, HEADS, DEPTH, PATCH, SIDE = 768, 12, 12, 16, 224


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.qkv = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4).unbind()
        x = x + self.mix(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))
        return x + self.mlp(x)


class ViT(nn.Module):
    """ViT-B/16 (Dosovitskiy et al., "An Image is Worth 16x16 Words"), with fused attention."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, WIDTH, PATCH, PATCH)
        self.token = nn.Parameter(torch.randn(1, 1, WIDTH))
        self.places = nn.Parameter(torch.randn(1, 1 + (SIDE // PATCH) ** 2, WIDTH))
        self.blocks = nn.Sequential(*(Encoder() for _ in range(DEPTH)), nn.LayerNorm(WIDTH))
        self.head = nn.Linear(WIDTH, classes)

    def forward(self, x: Tensor) -> Tensor:
        x = torch.cat([self.token.expand(len(x), -1, -1), self.patches(x).flatten(2).transpose(1, 2)], 1)
        return self.head(self.blocks(x + self.places)[:, 0])


class WideBlock(nn.Module):
    def __init__(self, inputs: int, out: int, stride: int) -> None:
        super().__init__()
        self.before = nn.Sequential(nn.BatchNorm2d(inputs), nn.SiLU())
        first, second = nn.Conv2d(inputs, out, 3, stride, 1, bias=False), nn.Conv2d(out, out, 3, 1, 1, bias=False)
        self.body = nn.Sequential(first, nn.BatchNorm2d(out), nn.SiLU(), second)
        self.shortcut = nn.Conv2d(inputs, out, 1, stride, bias=False) if inputs != out else None

    def forward(self, x: Tensor) -> Tensor:
        active = self.before(x)
        return self.body(active) + (self.shortcut(active) if self.shortcut else x)


def wide_resnet(classes: int) -> nn.Module:
    """Return WRN-28-10 with SiLU, as most of RobustBench's leaders are."""
    blocks = []
    for inputs, out, stride in (16, 160, 1), (160, 320, 2), (320, 640, 2):
        blocks += [WideBlock(inputs, out, stride), *(WideBlock(out, out, 1) for _ in range(3))]
    head = nn.BatchNorm2d(640), nn.SiLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(640, classes)
    return nn.Sequential(nn.Conv2d(3, 16, 3, 1, 1, bias=False), *blocks, *head)


def from_torchvision(name: str, classes: int, **settings: float) -> nn.Module:
    """Build one of torchvision's networks. The other rows run without that package."""
    return import_module("torchvision.models").get_model(name, num_classes=classes, **settings)


IMPORTED: dict[str, Callable[[int], nn.Module]] = {
    "vit": ViT,
    "wrn-silu": wide_resnet,
    "mobilenet": partial(from_torchvision, "mobilenet_v3_large"),
    # ConvNeXt's usual layer scale of 1e-6 would hide its blocks from the check of the gradients.
    "convnext": partial(from_torchvision, "convnext_tiny", layer_scale=0.5),
}
