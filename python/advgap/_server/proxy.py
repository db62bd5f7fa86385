"""The program's model, as a module for a user's attack."""

from __future__ import annotations

import itertools
import weakref
from typing import Any

import torch

from .channel import Channel

keys = itertools.count(1)


class Remote(torch.autograd.Function):
    """One forward pass in the program, which keeps it for as long as autograd does here."""

    @staticmethod
    def forward(context: Any, x: torch.Tensor, channel: Channel, keep: bool) -> torch.Tensor:
        context.channel, context.key, context.dtype = channel, next(keys) if keep else 0, x.dtype
        if keep:
            weakref.finalize(context, lambda key: channel.released.append(key), context.key)
        logits: torch.Tensor = channel.call("forward", key=context.key, tensors=[x.float()])["tensors"][0]
        return logits.to(x.device)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        found = context.channel.call("backward", key=context.key, tensors=[gradient.float()])["tensors"][0]
        return found.to(gradient.device, context.dtype), None, None


class Proxy(torch.nn.Module):
    """A differentiable function from images in [0,1] to logits."""

    def __init__(self, channel: Channel, device: torch.device) -> None:
        super().__init__()
        self._channel = channel
        # Libraries of attacks find a model's device from its first parameter.
        self.anchor = torch.nn.Parameter(torch.zeros(1, device=device), requires_grad=False)
        self.eval()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = Remote.apply(x, self._channel, x.requires_grad and torch.is_grad_enabled())
        return logits
