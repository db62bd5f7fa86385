"""Draw small modules from views, copies, casts, in-place steps and no_grad blocks, and export them.

drawn.py DIR FIRST COUNT writes DIR/SEED.pt2 for each seed, and DIR/SEED-decomposed.pt2 for every
fourth. Beside each lie the module's source, and PyTorch's results for that file.
"""

import random
import re
import sys
import textwrap
import warnings
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

SHAPE = (2, 4, 4)

# Each keeps the batch first. a and b stand for earlier tensors.
VIEWS = """
a.transpose(1, -1); a.mT; a.movedim(1, -1); a.permute(0, 2, 3, 1); a[:, 1:]; a[..., ::2]; a[:, 0]; a[:, None]
a.narrow(-1, -2, 2); a.flatten(1); a.flatten(2); a.flatten(1, 1); a.reshape(len(a), 2, -1); a.view(len(a), -1)
a.squeeze(1); a.unflatten(-1, (2, -1)); a.chunk(2, 1)[1]; a.split(1, -1)[0]; a.unbind(1)[1]; a.diagonal(0, -2, -1)
a.detach(); a.view_as(b); a[:, :1].expand_as(a); a.unfold(-1, 2, 2); torch.dropout(a, 0.5, False)
torch.einsum('nchw->nwch', a)
"""
COPIES = """
a.clone(); a.contiguous(); a.contiguous(memory_format=torch.channels_last); a.to(a.dtype, copy=True); a.to(a.dtype)
a.to(memory_format=torch.channels_last); a.type_as(b); a.float(); a.double(); a * 2; a + b; a * b; a.relu()
torch.zeros_like(a)
"""
ROUNDINGS = """
a.bfloat16(); a.half(); (a * 4).int(); (a.abs() * 9).to(torch.uint8); a > 0.25; (a * 4).round()
a.view(torch.int32).bitwise_and(-65536).view(torch.float32)
"""
CHANGES = """
a.mul_(1.5); a.add_(0.25); a.relu_(); a.neg_(); a.clamp_(-0.3, 0.6); a.add_(b); a.sub_(b.detach(), alpha=2); a.mul_(b)
a.copy_(b); a.copy_(b * 0.5); a.pow_(2); a **= 2; a[:, 0] = 0.5; a[:, 0] = a[:, 1] * 2; a[..., 1:] += 1
a[:, :1].zero_(); a[:, 1].fill_(-1); a.masked_fill_(b > 0.2, 0.1); a[a < 0] = 0; a.transpose_(1, -1); a.unsqueeze_(1)
a.squeeze_(1); a.detach_(); a.detach().mul_(3); a.transpose(0, 1)[0].mul_(2); a.view(-1).add_(1)
a.reshape(-1).mul_(2)
"""
ROUNDING_CHANGES = "a.mul_(4).round_(); a //= 2; a.gt_(0); a %= 3; a &= b; a.view(torch.int32).bitwise_and_(-65536)"


def choices(text: str) -> list[str]:
    return text.strip().replace("\n", "; ").split("; ")


class Drawn(nn.Module):
    """Runs some lines of Python, and reads every tensor that they name."""

    def __init__(self, lines: list[str], names: list[str]) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.conv, self.scale = nn.Conv2d(2, 2, 3, padding=1), nn.Parameter(torch.randn(SHAPE))
        self.head = nn.Parameter(torch.randn(len(names), 256, 3))
        self.source = "def body(m, x):\n" + textwrap.indent("\n".join([*lines, f"return {', '.join(names)},"]), "    ")
        self.scope: dict[str, Any] = {"torch": torch}
        exec(self.source, self.scope)

    def forward(self, x: Tensor) -> Tensor:
        rows = [t.float().reshape(len(x), -1) for t in self.scope["body"](self, x)]
        return torch.stack([row @ self.head[i, : row.shape[1]] for i, row in enumerate(rows)]).sum(0)


def results(model: nn.Module, x: Tensor, batch: int) -> dict[str, Tensor]:
    x = x.clone().requires_grad_()
    logits = torch.cat([model(part.clone()) for part in x.split(batch)])
    found = {"x": x.detach(), "logits": logits.detach()}
    try:
        found["gradient"] = torch.autograd.grad(logits[:, 0].sum(), x)[0].contiguous()
    except RuntimeError:  # A tensor that autograd saved was changed, or a decomposed copy has no derivative.
        pass
    return found


def works(lines: list[str], names: list[str], x: Tensor) -> bool:
    """Whether PyTorch runs and differentiates the lines, and treats each image alone."""
    try:
        whole, halves = (results(Drawn(lines, names), x, batch) for batch in (6, 3))
    except (RuntimeError, IndexError, ValueError):
        return False
    tame = bool(whole["logits"].abs().max() < 1e4)
    return "gradient" in whole and tame and torch.allclose(whole["logits"], halves["logits"], atol=1e-3)


def draw(rng: random.Random, x: Tensor) -> Drawn:
    # Rounding would magnify the last bits of a convolution, so those modules begin with a product, which is exact.
    rounds = rng.random() < 0.5
    lines, names = ["t0 = x * m.scale" if rounds else "t0 = m.conv(x)"], ["t0"]
    makers = [VIEWS, VIEWS, COPIES] + [ROUNDINGS] * rounds
    while len(lines) < 11:
        changes, name = rng.random() < 0.45, f"t{len(names)}"
        line = rng.choice(choices(rng.choice([CHANGES, CHANGES] + [ROUNDING_CHANGES] * rounds if changes else makers)))
        operands = {"a": rng.choice(names + names[-2:]), "b": rng.choice(names)}
        line = re.sub(r"\b[ab]\b", lambda letter, known=operands: known[letter[0]], line)
        line = line if changes else f"{name} = {line}"
        if rng.random() < 0.25:
            line = f"with torch.no_grad():\n    {line}"
        longer = [*lines, line], names if changes else [*names, name]
        if works(*longer, x):
            lines, names = longer
    return Drawn(lines, names).eval()


def write(folder: Path, seed: int) -> None:
    rng = random.Random(seed)
    x = torch.rand(6, *SHAPE, generator=torch.Generator().manual_seed(seed))
    model, batch = draw(rng, x), rng.choice([1, 2, 3])
    for suffix in ["", "-decomposed"] if seed % 4 == 0 else [""]:  # Decomposing is slow.
        try:
            program = torch.export.export(model, (x[:batch].clone(),))
            program = program.run_decompositions() if suffix else program
            found = results(program.module(), x, batch)
        except Exception as error:  # PyTorch cannot export or run all that it runs eagerly.
            print(f"{seed}{suffix}: {error!r:.200}")
            continue
        stem = folder / f"{seed}{suffix}"
        torch.export.save(program, stem.with_suffix(".pt2"))
        safetensors.torch.save_file(found, stem.with_suffix(".safetensors"))
        stem.with_suffix(".txt").write_text(model.source)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    first, count = int(sys.argv[2]), int(sys.argv[3])
    for number in range(first, first + count):
        write(Path(sys.argv[1]), number)
