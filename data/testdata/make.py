"""Writes formats.tar.gz: the same few images in each layout, as its own tools write it.

The value of image i, channel c, row y and column x is (7i + 50c + 3y + x) mod 256.
Images 0 to 5 are for training and 6 to 8 for testing. Grey sets have channel 0 alone.
"""

import gzip
import io
import json
import pickle
import struct
import tarfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.io
from PIL import Image

i, c, row, column = np.indices((9, 3, 32, 32))
images = ((7 * i + 50 * c + 3 * row + column) % 256).astype(np.uint8)
splits = {
    "train": (images[:6], np.array([0, 0, 1, 1, 2, 2])),
    "test": (images[6:], np.array([0, 1, 2])),
}
classes = ["Zebra", "ant", "train"]
files: dict[str, io.BytesIO] = {}


def new(name: str) -> io.BytesIO:
    return files.setdefault(name, io.BytesIO())


def png(x: np.ndarray) -> bytes:
    file = io.BytesIO()
    Image.fromarray(x.transpose(1, 2, 0).squeeze()).save(file, "png")
    return file.getvalue()


def python2_batch(x: np.ndarray, y: np.ndarray) -> bytes:
    """The opcodes of Python 2's cPickle, whose strings Python 3 cannot write."""
    shape = b"K%cM\x00\x0c\x86" % len(x)
    dtype = b"cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb"
    values = b"T" + struct.pack("<I", x.size) + x.tobytes()
    return (
        b"\x80\x02}q\x01(U\x04datacnumpy.core.multiarray\n_reconstruct\n"
        b"cnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01%b%b\x89%btbU\x06labels](%beu."
    ) % (shape, dtype, values, b"".join(b"K%c" % label for label in y.tolist()))


def idx(values: np.ndarray) -> bytes:
    header = struct.pack(f">3sB{values.ndim}I", b"\0\0\x08", values.ndim, *values.shape)
    return header + values.astype(np.uint8).tobytes()


def parquet(name: str, x: np.ndarray, y: Any, keys: str, **options: Any) -> None:
    image, label = keys.split()
    cells = [{"bytes": png(one), "path": None} for one in x]
    table = pa.table({image: cells, "coarse_label": [7] * len(y), label: y})
    features = {image: {"_type": "Image"}, label: {"names": classes}}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    table = table.replace_schema_metadata(metadata)
    pq.write_table(table, new(name), row_group_size=2, **options)


for split, (x, y) in splits.items():
    flat = x.reshape(len(x), -1)
    size = 2 if split == "train" else 3
    for start in range(0, len(x), size):
        batch = f"data_batch_{start // 2 + 1}" if split == "train" else "test_batch"
        part = slice(start, start + size)
        records = np.column_stack([y[part], flat[part]]).astype(np.uint8)
        new(f"colour/cifar10-binary/{batch}.bin").write(records.tobytes())
        new(f"colour/cifar10-python/{batch}").write(python2_batch(x[part], y[part]))
        shard = f"{split}-{start // size:05}-of-{len(x) // size:05}.parquet"
        parquet(f"colour/parquet/data/{shard}", x[part], y[part], "img fine_label")
    records = np.column_stack([y + 7, y, flat]).astype(np.uint8)
    new(f"colour/cifar100-binary/{split}.bin").write(records.tobytes())
    for protocol in 2, 4, 5:
        content = {b"data": flat, b"fine_labels": y.tolist()}
        pickle.dump(content, new(f"colour/cifar100-python{protocol}/{split}"), protocol)
    for layout, dtype in ("svhn", np.uint8), ("svhn-plain", np.float64):
        digits = np.where(y == 0, 10, y).astype(dtype)[:, None]
        scipy.io.savemat(
            new(f"colour/{layout}/{split}_32x32.mat"),
            {"X": x.transpose(2, 3, 1, 0), "y": digits, "note": "text"},
            do_compression=layout == "svhn",
        )
    for n, (one, label) in enumerate(zip(x, y, strict=True)):
        new(f"colour/folders/{split}/{classes[label]}/{n}.png").write(png(one))
        other = {"train": "Training", "test": "val"}[split]
        new(f"grey/folders/{other}/{classes[label]}/{n}.PNG").write(png(one[:1]))
    prefix = {"train": "train", "test": "t10k"}[split]
    for kind, values in ("images-idx3", x[:, 0]), ("labels-idx1", y):
        new(f"grey/idx/{prefix}-{kind}-ubyte").write(idx(values))
        packed = gzip.compress(idx(values), mtime=0)
        new(f"grey/idx-gz/{prefix}-{kind}-ubyte.gz").write(packed)
    name = f"grey/parquet/{split.replace('test', 'validation')}.parquet"
    options = {"compression": "zstd", "data_page_version": "2.0"}
    parquet(name, x[:, :1], y.astype(np.int32), "image label", **options)

pickle.dump({"label_names": classes}, new("colour/cifar10-python/batches.meta"), 2)
new("colour/cifar10-binary/batches.meta.txt").write("\r\n".join(classes).encode())
styles: dict[str, Any] = {
    "colour/first.npz": lambda x, y: (x, y),
    "colour/last.npz": lambda x, y: (x.transpose(0, 2, 3, 1), y[:, None].astype("u1")),
    "colour/float32.npz": lambda x, y: (x.astype("f4") / 255, np.eye(3)[y]),
    "colour/float64.npz": lambda x, y: (x.transpose(0, 2, 3, 1) / 255, y * 1.0),
    "colour/fortran.npz": lambda x, y: (np.asfortranarray(x.astype("i4")), y),
    "grey/keras.npz": lambda x, y: (x[:, 0], y),
    "grey/last.npz": lambda x, y: (x[:, 0, :, :, None], y),
}
for name, style in styles.items():
    (a, b), (d, e) = style(*splits["train"]), style(*splits["test"])
    np.savez(new(name), X_train=a, y_train=b, x_test=d, y_test=e)

with tarfile.open(Path(__file__).with_name("formats.tar.gz"), "w:gz") as archive:
    for name, file in sorted(files.items()):
        member = tarfile.TarInfo(name)
        member.size = len(file.getvalue())
        archive.addfile(member, io.BytesIO(file.getvalue()))
