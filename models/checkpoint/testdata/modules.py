"""The PyTorch side of TestAgainstPyTorchModulesOfPrograms.

modules.py DIR runs each exported NAME.pt through its NAME.py, and compares it with NAME.json.
"""

import contextlib
import json
import runpy
import sys
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

DRAWS = 2000


def check_values(model: nn.Module, x: Tensor, want: dict) -> None:
    for count in (1, 2, 3, len(x)):
        images = x[:count].clone().requires_grad_()
        logits = model(images)
        assert logits.dtype == torch.float32
        (gradient,) = torch.autograd.grad(logits[:, 0].sum() + 0 * images.sum(), images)  # Some models hide theirs.
        for name, got in {"logits": logits, "gradient": gradient}.items():
            expected = torch.tensor([float(v) for v in want[name]]).view(len(x), *got.shape[1:])[:count]
            scale = expected.nan_to_num(0, 0, 0).abs().max().item()
            torch.testing.assert_close(got, expected, rtol=0, atol=want["tolerance"] * scale)


def check_distribution(model: nn.Module, want: dict[str, Tensor]) -> None:
    """One batch holds copies of one image, so the spread is the original's only if each has draws of its own."""
    x = want["x"].expand(DRAWS, 3, 2, 2).clone().requires_grad_()
    logits = model(x)
    (gradient,) = torch.autograd.grad(logits.sum(), x)
    values = torch.cat([logits.detach(), gradient.sum((1, 2, 3))[:, None]], 1).to(want["mean"].dtype)
    assert ((values.mean(0) - want["mean"]).abs() <= 5 * want["std"] / DRAWS**0.5).all()
    torch.testing.assert_close(values.std(0), want["std"], rtol=0.15, atol=0)


def check(path: Path) -> None:
    module = runpy.run_path(str(path.with_suffix(".py")))
    model, want = module["load"](str(path)), json.loads(path.with_suffix(".json").read_text())
    assert torch.load(path, weights_only=True).keys() == model.state_dict().keys()
    assert set(want["parameters"]) == dict(model.named_parameters()).keys()
    x = torch.tensor(want["x"]).view(-1, *module["INPUT"])
    if want["distribution"]:
        check_distribution(model, safetensors.torch.load_file(want["distribution"]))
    else:
        check_values(model, x, want)
    with contextlib.suppress(NotImplementedError):  # A few operators have no kernel for this device.
        assert model.to("meta")(x.to("meta")).is_meta  # Like a GPU, it refuses a tensor that stayed on the CPU.


if __name__ == "__main__":
    torch.manual_seed(0)
    for file in sorted(Path(sys.argv[1]).glob("*.pt")):
        print(file.stem, flush=True)
        check(file)
