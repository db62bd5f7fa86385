"""The program's model, as a module for a user's attack."""

from __future__ import annotations

import itertools
import weakref
from typing import Any

import torch

from .channel import Channel, Refusal

keys = itertools.count(1)


class Last(torch.autograd.Function):
    """A gradient at x that cannot be differentiated again. Without this it would pass for a constant."""

    @staticmethod
    def forward(context: Any, gradient: torch.Tensor, *inputs: torch.Tensor) -> torch.Tensor:
        return gradient.clone()

    @staticmethod
    def backward(context: Any, _: torch.Tensor) -> Any:
        raise Refusal("it asks for a second derivative, and the model that it is given has only first ones")


class Remote(torch.autograd.Function):
    """One forward pass in the program, which keeps it for as long as autograd does here."""

    @staticmethod
    def forward(context: Any, x: torch.Tensor, channel: Channel, keep: bool) -> torch.Tensor:
        context.channel, context.key, context.x = channel, next(keys) if keep else 0, x
        if keep:
            weakref.finalize(context, lambda key: channel.released.append(key), context.key)
        logits: torch.Tensor = channel.call("forward", key=context.key, tensors=[x.float()])["tensors"][0]
        return logits.to(x.device)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        found = context.channel.call("backward", key=context.key, tensors=[gradient.float()])["tensors"][0]
        found = found.to(gradient.device, context.x.dtype)
        return Last.apply(found, context.x, gradient) if torch.is_grad_enabled() else found, None, None


class Proxy(torch.nn.Module):
    """A differentiable function from images in [0,1] to logits."""

    def __init__(self, channel: Channel, device: torch.device) -> None:
        super().__init__()
        self._channel = channel
        # Libraries of attacks find a model's device from its first parameter.
        self.anchor = torch.nn.Parameter(torch.zeros(1, device=device), requires_grad=False)
        self.eval()

    def __deepcopy__(self, _: object) -> Proxy:
        return self  # It holds no state of the model.

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = Remote.apply(x, self._channel, x.requires_grad and torch.is_grad_enabled())
        return logits
