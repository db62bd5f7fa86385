"""Export 1-Lipschitz networks as their users write them, each beside PyTorch's results.

lipschitz.py DIR writes DIR/NAME.pt2 and DIR/NAME.safetensors. The latter also holds the Lipschitz constant
of all before the last layer, from the singular values of the weights that PyTorch computes.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils import parametrizations


class Net(nn.Module):
    def __init__(self, activation: Callable[[Tensor], Tensor], constrain: Callable[[nn.Module], nn.Module]) -> None:
        super().__init__()
        self.activation = activation
        self.mix = parametrizations.spectral_norm(nn.Conv2d(12, 4, 1))
        self.first, self.second = constrain(nn.Linear(64, 8)), constrain(nn.Linear(8, 8))
        self.rows = nn.Parameter(torch.randn(3, 8))

    def forward(self, x: Tensor) -> Tensor:
        x = self.activation(self.mix(F.pixel_unshuffle(x, 2))).roll(1, 2).flatten(1)
        return F.linear(self.activation(self.second(self.activation(self.first(x * 0.5)) / -0.25)), self.rows)


def max_min(x: Tensor) -> Tensor:
    a, b = x.chunk(2, 1)
    return torch.cat([torch.max(a, b), torch.min(b, a)], 1)


def group_sort(x: Tensor) -> Tensor:
    return x.unflatten(1, (-1, 2)).sort(2).values.flatten(1, 2)


def max_max(x: Tensor) -> Tensor:
    """It looks like MaxMin, and stretches by √2."""
    a, b = x.chunk(2, 1)
    return torch.cat([torch.max(a, b), torch.max(a, b)], 1)


def main(folder: Path) -> None:
    torch.manual_seed(0)
    for name, net in {
        "max-min": Net(max_min, parametrizations.orthogonal),
        "group-sort": Net(group_sort, lambda layer: parametrizations.orthogonal(layer, orthogonal_map="cayley")),
        "abs": Net(torch.abs, parametrizations.weight_norm),
        "rounding": Net(lambda x: x + 2**23 - 2**23, parametrizations.weight_norm),
        "mixing": Net(lambda x: x + 1e-6 * x.roll(1, 0), parametrizations.weight_norm),
        "max-max": Net(max_max, parametrizations.spectral_norm),
    }.items():
        x = torch.rand(4, 3, 8, 8)
        torch.export.save(torch.export.export(net.eval(), (x,)), folder / f"{name}.pt2")
        norms = [torch.linalg.matrix_norm(layer.weight.flatten(1), 2) for layer in (net.mix, net.first, net.second)]
        results = {"x": x, "logits": net(x).detach(), "constant": 2 * torch.stack(norms).prod().detach()}
        safetensors.torch.save_file(results, folder / f"{name}.safetensors")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
