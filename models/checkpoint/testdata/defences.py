"""Export tiny defences, which draw random numbers or hide their gradient.

defences.py DIR writes DIR/NAME.pt2, and PyTorch's results in DIR/NAME.safetensors. Each column of a
model's logits tries one operator. Run it with internal/testkit/parity/testdata on PYTHONPATH.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import safetensors.torch
import torch
from exported import save_program
from torch import Tensor, nn
from torch.nn import functional as F

SHAPE, DRAWS = (3, 2, 2), 200_000
Columns = Callable[[Tensor], list[Tensor]]


class Net(nn.Module):
    def __init__(self, columns: Columns) -> None:
        super().__init__()
        self.columns = columns

    def forward(self, x: Tensor) -> Tensor:
        return torch.stack([c.flatten(1).square().mean(1) for c in self.columns(x)], 1)


def noisy(x: Tensor) -> list[Tensor]:
    n, rows = len(x), x.flatten(1)
    return [
        x + torch.randn_like(x),
        x * torch.rand_like(x),
        x + torch.randn(x.shape),
        x * torch.rand(n, 1, 1, 1),
        x + torch.randint(-1, 3, (n, 3, 1, 1)),
        x + torch.randint_like(x, 3),
        x + torch.bernoulli(x),
        x * torch.bernoulli(torch.full((n, 3, 1, 1), 0.3)),
        x + torch.normal(x, x / 2),
        x + torch.normal(1.0, 0.5, x.shape),
        x + torch.empty_like(x).uniform_(-1, 2),
        x + x.clone().normal_(1, 2),
        x * x.new_empty(n, 1, 1, 1).bernoulli_(0.8),
        x * torch.empty_like(x).exponential_(2),
        rows.gather(1, torch.multinomial(rows, 5)),
        rows.gather(1, torch.multinomial(rows, 5, replacement=True)),
        F.dropout(x, 0.7).add_(x),
        F.dropout(x + 1, 0.2, inplace=True),
        F.dropout2d(x, 0.4),
        F.alpha_dropout(x, 0.3, training=True),
        F.feature_alpha_dropout(x, 0.3, training=True),
        F.scaled_dot_product_attention(x, x, x, dropout_p=0.3),
    ]


class Shared(nn.Module):
    """Draws that a batch shares. Its buffer has as many rows as the example has images."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("noise", torch.zeros(2, 12))

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(1)
        shuffled = F.rrelu(-rows[:, torch.randperm(12)], training=True)
        return torch.cat([F.linear(rows, self.noise.normal_()), shuffled[:, :1] * torch.rand(())], 1)


def through(values: Tensor, surrogate: Tensor) -> Tensor:
    return values.detach() + (surrogate - surrogate.detach())


def stepped(x: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Return steps with no gradient, each with its surrogate."""
    y, levels = x * 7 - 3, (x * 255).to(torch.uint8)
    return [
        (y.round(), y),
        (y.floor().sin(), through(y.floor(), y).sin()),
        (y.ceil() + y.trunc() + y, 3 * y),
        (y.sign(), y),
        (torch.heaviside(y, y.detach()), y),
        (y // 0.3, y / 0.3),
        (torch.div(y, 2, rounding_mode="trunc"), y / 2),
        (y - y % 0.5, y),
        (y.double().long().double().float(), y),
        ((levels // 16 * 16 + 8).flip(1) / 255, x.flip(1)),
        ((levels >> 5 << 4).float() / 255, x / 2),
        ((levels & 0xF0).float() / 255, x),
        (torch.linspace(0, 1, 256)[levels.long()], x * 255),
        (y.int().clamp(-1, 1) * x, through(y.int(), y).clamp(-1, 1) * x),
        *[(own, own) for own in tricks(x)],
    ]


def tricks(x: Tensor) -> list[Tensor]:
    """Return steps whose gradient is as their author wants it."""
    y = x * 7 - 3
    return [
        y + (y.round() - y).detach(),
        (x * 7).round() / 7 + x - x.detach(),
        y.floor() + (y - y.detach()),
        (y.sign() - y.tanh()).detach() + y.tanh(),
        y * (y > 0),
        y / y.detach().exp(),
        torch.fake_quantize_per_tensor_affine(y, 0.5, 0, -4, 4),
    ]


def hidden(x: Tensor) -> list[Tensor]:
    with torch.no_grad():
        smooth = x.sin()
    return [smooth, (x > 0.5).float(), torch.where(x < 0.7, 3.0, 1.0)]


def floored(x: Tensor) -> list[Tensor]:
    return list((x * 255).floor().chunk(3, 1))


def main(out: Path) -> None:
    def write(name: str, model: nn.Module, batch: int = 2, decompose: bool = False) -> None:
        program = torch.export.export(model.eval(), (torch.zeros(batch, *SHAPE),))
        save_program(program.run_decompositions() if decompose else program, out / f"{name}.pt2")

    def record(name: str, **tensors: Tensor) -> None:
        safetensors.torch.save_file(
            {k: t.detach().contiguous() for k, t in tensors.items()}, out / f"{name}.safetensors"
        )

    def record_moments(name: str, model: Callable[[Tensor], Tensor], draws: int) -> None:
        """Record the mean and the standard deviation of each logit, and then of the sum of all their gradients."""
        many = x[:1].repeat(draws, 1, 1, 1).requires_grad_()
        z = model(many)
        slope = torch.autograd.grad(z.sum(), many)[0].sum((1, 2, 3))
        values = torch.cat([z, slope[:, None]], 1).double()
        record(name, x=x[:1], mean=values.mean(0), std=values.std(0))

    def record_gradients(name: str, columns: Columns, x: Tensor) -> None:
        z = Net(columns)(x.requires_grad_())
        gradients = [torch.autograd.grad(c.sum(), x, retain_graph=True)[0] for c in z.unbind(1)]
        record(name, x=x, logits=z, gradients=torch.stack(gradients))

    torch.manual_seed(0)
    x = torch.rand(3, *SHAPE)
    write("noisy", Net(noisy))
    write("noisy-decomposed", Net(noisy), batch=1, decompose=True)
    record_moments("noisy", Net(noisy), DRAWS)
    write("shared", Shared())
    record_moments("shared", lambda many: torch.cat([Shared()(one) for one in many.split(1)]), DRAWS // 10)
    write("mixup", Net(lambda x: [x, x + x[torch.randperm(len(x))]]))
    write("stepped", Net(lambda x: [values for values, _ in stepped(x)]))
    record_gradients("stepped", lambda x: [through(*pair) for pair in stepped(x)], x)
    write("tricks", Net(tricks))
    write("hidden", Net(hidden))
    record_gradients("hidden", lambda x: [x.sin(), through(x > 0.5, x), through(x < 0.7, -x) * 2 + 1], x)
    write("floored", Net(floored))
    record_gradients(
        "floored", lambda x: list(through((x * 255).floor(), x * 255).chunk(3, 1)), (x * 255).round() / 255
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
