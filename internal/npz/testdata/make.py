"""Writes numpy.npz: the numbers 0 to 23, in each way that NumPy can store them."""

from pathlib import Path
from typing import Any

import numpy as np

x = np.arange(24).reshape(2, 3, 4)
types = [f"{kind}{size}" for kind in "ui" for size in (1, 2, 4, 8)]
types += ["f2", "f4", "f8", ">i4", ">f8"]
arrays: dict[str, Any] = {t: x.astype(t) for t in types}
arrays["fortran"] = np.asfortranarray(x.astype("f4"))
arrays["text"] = np.array(["cat", "dog"])
arrays["object"] = np.array([{}, None])
np.savez_compressed(Path(__file__).with_name("numpy.npz"), **arrays)
