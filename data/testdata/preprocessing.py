"""Writes preprocessing.json: images of noise, and what torchvision's Resize and CenterCrop make of them."""

import base64
import io
import json
from pathlib import Path

import numpy as np
from PIL import Image
from torchvision.transforms import InterpolationMode
from torchvision.transforms import functional as F


def case(size: tuple[int, int], resize: list[int], crop: list[int], how: str) -> dict[str, object]:
    image = Image.fromarray(np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8))
    file = io.BytesIO()
    image.save(file, "png")
    settings: dict[str, object] = {}
    if resize:
        image = F.resize(image, resize, InterpolationMode(how))
        keys = ["short_side"] if len(resize) == 1 else ["height", "width"]
        settings = dict(zip(keys, resize, strict=True)) | {"interpolation": how}
    if crop:
        image = F.center_crop(image, crop)
        settings |= {"crop_height": crop[0], "crop_width": crop[1]}
    return {
        "File": base64.b64encode(file.getvalue()).decode(),
        "Preprocessing": settings,
        "Shape": {"Channels": 3, "Height": image.height, "Width": image.width},
        "Pixels": base64.b64encode(np.asarray(image).transpose(2, 0, 1).tobytes()).decode(),
    }


cases = [
    case((23, 37), [9], [8, 8], "bicubic"),
    case((37, 23), [11], [8, 8], "bilinear"),
    case((5, 7), [12], [9, 11], "bicubic"),
    case((12, 17), [12], [7, 7], "bicubic"),
    case((19, 13), [6, 15], [], "bicubic"),
    case((19, 13), [7], [], "bilinear"),
    case((11, 13), [], [8, 8], ""),
]
Path(__file__).with_suffix(".json").write_text(json.dumps(cases, separators=(",", ":")) + "\n")
