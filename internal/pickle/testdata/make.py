"""Writes protocols.pkl: one value, pickled at each protocol in turn."""

import argparse
import collections
import pickle
from pathlib import Path

import numpy as np

loop: list[object] = []
loop.append(loop)
value = {
    "ordered": collections.OrderedDict(b=1, a=-70000),
    "default": collections.defaultdict(list, key=[1.5, None, True]),
    "args": argparse.Namespace(lr=0.25),
    "scalar": np.float64(0.5),
    "bytes": b"abc",
    "others": [{1}, frozenset({b"x"}), bytearray(b"y"), 2**80, np.eye(2), Path("p")],
    "loop": loop,
}
pickles = b"".join(pickle.dumps(value, protocol) for protocol in range(6))
Path(__file__).with_name("protocols.pkl").write_bytes(pickles)
