"""PyTorch's side of the benchmark.

Usage: baseline.py JOB STYLE. It saves one gradient, warms up, prints the time of a short
trial, and then answers each line of its input with one timed run.
"""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import replace

import networks
import numpy as np
import torch
import torch.nn.functional as F
from imported import IMPORTED
from rows import CHECKED, CLASSES, Job
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.grad import conv2d_input
from torch.nn.utils.fusion import fuse_conv_bn_eval

Classifier = Callable[[Tensor], Tensor]


def set_up_cuda() -> None:
    """Let cuDNN time its kernels, and make fp32 mean fp32, as advgap does."""
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False


def network(arch: str) -> nn.Module:
    """Build a network at full width, as the parity tests define it."""
    networks.CLASSES = CLASSES
    model = IMPORTED[arch](CLASSES) if arch in IMPORTED else networks.catalog()[arch][1](1)
    for module in model.modules():
        if isinstance(module, nn.ReLU):
            module.inplace = True
    return model


def fold(model: nn.Module) -> None:
    """Merge each batch norm into the conv that was declared before it."""
    for parent in list(model.modules()):
        children = list(parent.named_children())
        for (first, conv), (second, norm) in zip(children, children[1:], strict=False):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, first, fuse_conv_bn_eval(conv, norm))
                setattr(parent, second, nn.Identity())


def lengths(v: Tensor) -> Tensor:
    return v.flatten(1).norm(dim=1).view(-1, 1, 1, 1)


def gradient(f: Classifier, x: Tensor, y: Tensor) -> Tensor:
    x = x.detach().requires_grad_()
    return torch.autograd.grad(F.cross_entropy(f(x), y, reduction="sum"), x)[0]


def pgd(f: Classifier, clean: Tensor, y: Tensor, job: Job) -> Tensor:
    x = clean
    for _ in range(job.steps):
        g = gradient(f, x, y)
        delta = x + 1.5 * job.eps / job.steps * g / (lengths(g) + 1e-20) - clean
        x = (clean + delta * (job.eps / lengths(delta)).clamp(max=1)).clamp(0, 1)
    return x


class Clipper:
    """W / max(1, σ/β), by one step of power iteration on the layer at each update."""

    def __init__(self, layer: nn.Module, v: Tensor, beta: float) -> None:
        assert isinstance(layer, nn.Conv2d | nn.Linear)
        self.layer, self.beta, self.v = layer, beta, v

    def __call__(self) -> Tensor:
        layer, w = self.layer, self.layer.weight
        if isinstance(layer, nn.Linear):
            u = F.linear(self.v, w.detach())
            v = u / u.norm() @ w
        else:
            u = F.conv2d(self.v, w.detach(), None, layer.stride, layer.padding)
            v = conv2d_input(self.v.shape, w, u / u.norm(), layer.stride, layer.padding)
        sigma = v.norm()
        self.v = (v / sigma).detach()
        return w / (sigma / self.beta).clamp(min=1)


class Baseline:
    """One style of running a job: plain, or words such as channels-last and compile."""

    def __init__(self, job: Job, style: str) -> None:
        self.job, self.style = job, style
        with np.load(job.images) as data:
            self.x = torch.from_numpy(data["x_test"]).to(job.device)
            self.y = torch.from_numpy(data["y_test"]).to(job.device)
        self.mean, self.std = (torch.tensor(v, device=job.device).view(3, 1, 1) for v in (job.mean, job.std))
        self.layout = torch.channels_last if "channels-last" in style else torch.contiguous_format
        self.dtype = torch.bfloat16 if job.bf16 and "folded" in style else torch.float32
        self.autocast = job.bf16 and style != "plain" and "folded" not in style
        self.model = network(job.arch).to(job.device).eval()
        self.reset()
        if "folded" in style:
            fold(self.model)
        self.model.to(self.dtype, memory_format=self.layout)  # type: ignore[call-overload]
        self.model.requires_grad_(job.train or style == "plain")
        self.forward: Callable[[dict[str, Tensor], Tensor], Tensor] = self.logits
        if "compile" in style:
            mode = "reduce-overhead" if "graphs" in style else None
            self.forward = torch.compile(self.logits, mode=mode, dynamic=False)

    def reset(self) -> None:
        self.model.load_state_dict(torch.load(self.job.weights))
        if self.job.train:
            self.optimizer = torch.optim.Adam(self.model.parameters(), fused=self.style != "plain" or None)
        self.clippers: dict[str, Clipper] = {}
        if self.job.beta:
            with np.load(self.job.weights + ".vectors.npz") as vectors:  # advgap's worker has written them
                for name, v in vectors.items():
                    start = torch.from_numpy(v).to(self.job.device)
                    self.clippers[f"{name}.weight"] = Clipper(self.model.get_submodule(name), start, self.job.beta)

    def logits(self, weights: dict[str, Tensor], x: Tensor) -> Tensor:
        x = ((x - self.mean) / self.std).to(self.dtype, memory_format=self.layout)
        with torch.autocast(x.device.type, torch.bfloat16, self.autocast):
            return (functional_call(self.model, weights, x) if weights else self.model(x)).float()

    def attack(self, x: Tensor, y: Tensor, job: Job) -> Tensor:
        """Return the margins under the attack."""
        x = pgd(lambda x: self.forward({}, x), x, y, job)
        with torch.no_grad():
            z = self.forward({}, x)
            return z.gather(1, y[:, None])[:, 0] - z.scatter(1, y[:, None], -torch.inf).amax(1)

    def update(self, x: Tensor, y: Tensor, job: Job) -> Tensor:
        """Take one step, and return its loss."""
        weights = {key: clipper() for key, clipper in self.clippers.items()}
        fixed = {key: w.detach() for key, w in (dict(self.model.named_parameters()) | weights).items()}
        self.model.eval()
        x = pgd(lambda x: self.forward(fixed, x), x, y, job)
        self.model.train()
        loss = F.cross_entropy(self.forward(weights, x), y)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.detach()[None]

    def run(self, job: Job) -> dict[str, object]:
        began, values = time.perf_counter(), []
        order = torch.randperm(len(self.y)) if job.train else torch.arange(len(self.y))
        for batch in order.to(job.device).split(job.batch):
            if "graphs" in self.style:
                torch.compiler.cudagraph_mark_step_begin()
            values.append((self.update if job.train else self.attack)(self.x[batch] / 255, self.y[batch], job))
        result = torch.cat(values)
        numbers = [result.mean().item()] if job.train else result.tolist()
        return {"values": numbers, "seconds": time.perf_counter() - began}


def main() -> None:
    job, style = Job(**json.loads(sys.argv[1])), sys.argv[2]
    set_up_cuda()
    baseline = Baseline(job, style)
    if sys.argv[3:] == ["once"]:
        print(json.dumps(baseline.run(job)))
        return
    g = gradient(lambda x: baseline.forward({}, x), baseline.x[: job.batch] / 255, baseline.y[: job.batch])
    np.savez(f"{job.weights}.{style}.npz", gradient=g[:CHECKED].cpu())
    trials = [baseline.run(replace(job, steps=min(job.steps, 1))) for _ in range(2)]
    if job.train:
        baseline.reset()
    print(json.dumps(trials[-1]), flush=True)
    for _ in sys.stdin:
        print(json.dumps(baseline.run(job)), flush=True)


if __name__ == "__main__":
    main()
