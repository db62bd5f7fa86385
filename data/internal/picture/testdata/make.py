"""Writes pillow.json: image files of each kind, and what Pillow reads from them."""

import base64
import io
import json
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

rng = np.random.default_rng(0)
rgba = Image.fromarray(rng.integers(0, 256, (9, 11, 4), np.uint8))
rgb = rgba.convert("RGB")


def saved(image: Image.Image, kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def deep(colour_type: int, channels: int) -> bytes:
    """A 16-bit PNG file, which Pillow reads but cannot write."""
    rows = b"".join(b"\0" + rng.bytes(3 * channels * 2) for _ in range(2))
    header = struct.pack(">IIBB3x", 3, 2, 16, colour_type)
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND")
    )


modes = "1", "L", "LA", "RGB", "RGBA"
files = {f"{mode}.png": saved(rgba.convert(mode), "png") for mode in modes}
files |= {
    "palette.png": saved(rgb.quantize(16), "png"),
    "palette-alpha.png": saved(rgba.quantize(16), "png"),
    "L-keyed.png": saved(rgb.convert("L"), "png", transparency=100),
    "RGB-keyed.png": saved(rgb, "png", transparency=rgb.getpixel((0, 0))),
    "L-16.png": deep(0, 1),
    "LA-16.png": deep(4, 2),
    "RGB-16.png": deep(2, 3),
    "RGBA-16.png": deep(6, 4),
    "L.jpg": saved(rgb.convert("L"), "jpeg"),
    "CMYK.jpg": saved(rgb.convert("CMYK"), "jpeg"),
    "progressive.jpg": saved(rgb, "jpeg", progressive=True),
    "narrow.jpg": saved(rgb.crop((0, 0, 4, 8)), "jpeg"),
}
for sampling in "4:4:4", "4:2:2", "4:2:0":
    files[f"{sampling}.jpg"] = saved(rgb, "jpeg", subsampling=sampling, quality=95)


def sampled(content: bytes, luma: int) -> bytes:
    """A JPEG file whose blocks are read under sampling factors that Pillow cannot write."""
    at = content.index(b"\xff\xc0") + 11
    return content[:at] + bytes([luma]) + content[at + 1 :]


def without_tables(content: bytes) -> bytes:
    """A frame of Motion JPEG, which relies on the standard's Huffman tables."""
    return content[: content.index(b"\xff\xc4")] + content[content.index(b"\xff\xda") :]


large = rgb.resize((37, 21))
square = rgb.resize((32, 32))
cmyk = saved(Image.frombytes("CMYK", rgba.size, rgba.tobytes()), "jpeg")
transform = cmyk.index(b"Adobe") + 11
restarts = saved(large, "jpeg", restart_marker_blocks=1)
files |= {
    "restarts.jpg": restarts,
    "restart-lost.jpg": restarts.replace(b"\xff\xd1", b""),
    "progressive-restarts.jpg": saved(large, "jpeg", progressive=True, restart_marker_blocks=2),
    "4:4:0.jpg": sampled(saved(square, "jpeg", subsampling="4:2:2"), 0x12),
    "4:1:1.jpg": sampled(saved(square, "jpeg", subsampling="4:2:0"), 0x41),
    "L-sampled.jpg": sampled(files["L.jpg"], 0x22),
    "rgb.jpg": saved(rgb, "jpeg", keep_rgb=True),
    "black-ink.jpg": cmyk,
    "YCCK.jpg": cmyk[:transform] + b"\2" + cmyk[transform + 1 :],
    "motion.jpg": without_tables(saved(rgb, "jpeg")),
    "stray-bytes.jpg": saved(rgb, "jpeg").replace(b"\xff\xda", b"\0\0\xff\xda"),
    "long-header.jpg": saved(rgb, "jpeg", comment=b"x" * 4200),
}

cases = {}
for name, content in files.items():
    image = Image.open(io.BytesIO(content))
    values = np.asarray(image.convert("RGB"))
    if image.mode == "I;16":  # Pillow clips these; we scale them
        values = np.stack([np.asarray(image) >> 8] * 3, -1).astype(np.uint8)
    cases[name] = {
        "File": base64.b64encode(content).decode(),
        "RGB": base64.b64encode(values.transpose(2, 0, 1).tobytes()).decode(),
    }
Path(__file__).with_name("pillow.json").write_text(json.dumps(cases, indent=0) + "\n")
