"""Writes pillow.json: image files of each kind, and what Pillow reads from them."""

import base64
import io
import json
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

rng = np.random.default_rng(0)
rgba = Image.fromarray(rng.integers(0, 256, (9, 11, 4), np.uint8))
rgb = rgba.convert("RGB")


def saved(image: Image.Image, kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def png(*chunks: bytes) -> bytes:
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    )


def deep(colour_type: int, channels: int) -> bytes:
    """A 16-bit PNG file, which Pillow reads but cannot write."""
    rows = b"".join(b"\0" + rng.bytes(3 * channels * 2) for _ in range(2))
    header = struct.pack(">IIBB3x", 3, 2, 16, colour_type)
    return png(b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND")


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


def flawed(colour_type: int, rows: list[int], *extra: bytes, interlace: int = 0) -> bytes:
    """A PNG file of 3×2 pixels with rows of the given lengths, some more chunks and no end."""
    header = struct.pack(">IIBB2xB", 3, 2, 8, colour_type, interlace)
    content = b"".join(b"\0" + rng.bytes(length) for length in rows)
    return png(b"IHDR" + header, *extra, b"IDAT" + zlib.compress(content))


def tagged(image: Image.Image, kind: str, orientation: int, **options: Any) -> bytes:
    exif = Image.Exif()
    exif[274] = orientation
    return saved(image, kind, exif=exif, **options)


def on_larger_canvas(content: bytes) -> bytes:
    return content[:6] + struct.pack("<HH", 13, 10) + content[10:]


def multiplied(content: bytes) -> bytes:
    """A TIFF file whose ExtraSamples tag says that its colours are multiplied by their opacity."""
    tag = struct.pack("<HHI", 338, 3, 1)
    return content.replace(tag + b"\2", tag + b"\1")


files |= {
    "no-end.png": flawed(2, [9, 9]),
    "extra-rows.png": flawed(2, [9, 9, 9]) + png(b"IEND")[8:],
    "RGBA-keyed.png": flawed(6, [12, 12], b"tRNS" + bytes(6)) + png(b"IEND")[8:],
    "L-palette.png": flawed(0, [3, 3], b"PLTE" + bytes(6)),
    "long-key.png": flawed(3, [3, 3], b"tRNS" + bytes(2), b"PLTE" + rng.bytes(600)),
    "interlaced.png": flawed(2, [3, 3, 3, 9], interlace=1),
    "lossless.webp": saved(rgba, "webp", lossless=True),
    "lossy.webp": saved(large, "webp"),
    "lossy-even.webp": saved(rgb.resize((18, 16)), "webp", quality=30),
    "lossy-alpha.webp": saved(rgba, "webp"),
    "palette.gif": saved(rgb.quantize(16), "gif"),
    "L.gif": saved(rgb.convert("L"), "gif"),
    "keyed.gif": saved(rgb.quantize(16), "gif", transparency=3, comment=b"a cat"),
    "canvas.gif": on_larger_canvas(saved(rgb.quantize(16), "gif", transparency=3)),
    "animated.gif": saved(rgb, "gif", save_all=True, append_images=[rgb.rotate(90)]),
    "palette.bmp": saved(rgb.quantize(16), "bmp"),
    "palette.tiff": saved(rgb.quantize(16), "tiff"),
    "L-16.tiff": saved(Image.fromarray(rng.integers(0, 65536, (2, 3), np.uint16)), "tiff"),
    "multiplied.tiff": multiplied(saved(rgba, "tiff")),
    "rotated.tiff": tagged(rgb, "tiff", 6),
    "1-plain.ppm": b"P1\n# a comment\n3 2\n010\n1 1 0\n",
    "L-plain.ppm": b"P2 3 1 10 1 3 10\n",
    "RGB-plain.ppm": b"P3 1 2 255\n1 2 3\n40 50 60\n",
    "L-16.ppm": b"P5 3 2 65535\n" + rng.bytes(12),
    "RGB-16.ppm": b"P6 3 2 65535\n" + rng.bytes(36),
    "rotated.png": tagged(rgb, "png", 8),
    "rotated.webp": tagged(rgb, "webp", 6),
    "rotated-xmp.jpg": saved(rgb, "jpeg", xmp=b'<x tiff:Orientation="6"/>'),
}
for mode in "1", "L", "RGB", "RGBA":
    for kind in "bmp", "tiff", "ppm":
        files[f"{mode}.{kind}"] = saved(rgba.convert(mode), kind)
for compression in "tiff_lzw", "tiff_adobe_deflate", "packbits":
    files[f"{compression}.tiff"] = saved(rgb, "tiff", compression=compression)
for orientation in range(1, 9):
    files[f"rotated-{orientation}.jpg"] = tagged(rgb.crop((0, 0, 5, 3)), "jpeg", orientation)


def planes(image: Image.Image) -> str:
    values = np.asarray(image.convert("RGB"))
    if image.mode.startswith("I"):  # Pillow clips these; we scale them
        values = np.stack([np.asarray(image) >> 8] * 3, -1).astype(np.uint8)
    return base64.b64encode(values.transpose(2, 0, 1).tobytes()).decode()


cases: dict[str, dict[str, Any]] = {}
for name, content in files.items():
    image = Image.open(io.BytesIO(content))
    cases[name] = {"File": base64.b64encode(content).decode(), "RGB": planes(image)}
    if name.startswith("rotated"):
        upright = ImageOps.exif_transpose(image)
        cases[name] |= {"Upright": planes(upright), "UprightWidth": upright.width}
Path(__file__).with_name("pillow.json").write_text(json.dumps(cases, indent=0) + "\n")
