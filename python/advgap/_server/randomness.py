"""The generators that a plug-in is likely to draw from."""

from __future__ import annotations

import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import torch


def gpus_in_use() -> range:
    return range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)


def seed_all(seed: int) -> None:
    random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if gpus_in_use():
        torch.cuda.manual_seed_all(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed % 2**32)


def state() -> list[object]:
    states: list[object] = [random.getstate()]
    states += [bytes(s.tolist()) for s in (torch.get_rng_state(), *map(torch.cuda.get_rng_state, gpus_in_use()))]
    if numpy := sys.modules.get("numpy"):
        states += [numpy.asarray(part).tobytes() for part in numpy.random.get_state()]
    return states


@contextmanager
def restored() -> Iterator[None]:
    """Leave the generators as they were."""
    numpy = sys.modules.get("numpy")
    pythons, numpys = random.getstate(), numpy and numpy.random.get_state()
    try:
        with torch.random.fork_rng(gpus_in_use()):
            yield
    finally:
        random.setstate(pythons)
        if numpy:
            numpy.random.set_state(numpys)
