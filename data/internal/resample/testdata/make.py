"""Writes pillow.json: planes of noise, and what Pillow resizes them to."""

import base64
import json
from pathlib import Path

import numpy as np
from PIL import Image


def case(height: int, width: int, size: int) -> dict[str, object]:
    plane = np.random.default_rng(0).integers(0, 256, (height, width), np.uint8)
    plane[: height // 3] = 255
    small, floats = (
        np.asarray(Image.fromarray(p).resize((size, size), Image.Resampling.BILINEAR))
        for p in (plane, plane.astype(np.float32) / 255)
    )
    return {
        "Height": height,
        "Width": width,
        "Size": size,
        "Plane": base64.b64encode(plane.tobytes()).decode(),
        "Bytes": base64.b64encode(small.tobytes()).decode(),
        "Floats": floats.astype(float).round(7).ravel().tolist(),
    }


sizes = [(28, 28, 32), (32, 32, 12), (47, 13, 16), (9, 40, 9), (1, 1, 3), (7, 5, 1)]
cases = json.dumps([case(*s) for s in sizes], separators=(",", ":"))
Path(__file__).with_name("pillow.json").write_text(cases + "\n")
