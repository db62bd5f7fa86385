"""Cuts the sample from the folder of Fashion-MNIST's four files that is given."""

import gzip
import struct
import sys
from pathlib import Path

import numpy as np


def read(name: str, header: int) -> np.ndarray:
    content = gzip.decompress(Path(sys.argv[1], name).read_bytes())
    return np.frombuffer(content, np.uint8, offset=header)


def write(name: str, values: np.ndarray) -> None:
    header = struct.pack(f">3sB{values.ndim}I", b"\0\0\x08", values.ndim, *values.shape)
    packed = gzip.compress(header + values.tobytes(), mtime=0)
    Path(__file__).with_name(name).write_bytes(packed)


for split, each in ("train", 500), ("t10k", 300):
    images, labels = f"{split}-images-idx3-ubyte.gz", f"{split}-labels-idx1-ubyte.gz"
    x, y = read(images, 16).reshape(-1, 28, 28), read(labels, 8)
    kept = np.sort(np.concatenate([np.flatnonzero(y == c)[:each] for c in range(10)]))
    write(images, x[kept])
    write(labels, y[kept])
