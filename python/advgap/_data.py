"""Write tensors, a Dataset or a DataLoader as an .npz file."""

from __future__ import annotations

import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ._program import AdvgapError


def as_array(values: Any) -> Any:
    import numpy

    if hasattr(values, "detach"):
        values = values.detach().cpu()
        values = (values.float() if values.is_floating_point() else values).numpy()
    return numpy.asarray(values)


def write_data(path: Path, data: Any, limit: int | None) -> None:
    """Write one split, or a dictionary of train and test. Only a batch is in memory at a time."""
    with zipfile.ZipFile(path, "w") as archive:
        if not isinstance(data, Mapping):
            return write_split(archive, "", batches_of(data, limit))
        if set(data) != {"train", "test"}:
            raise TypeError(f"a dictionary of data has the keys train and test, not {', '.join(map(str, data))}")
        for split, images in data.items():
            write_split(archive, f"_{split}", batches_of(images, None))


def batches_of(data: Any, limit: int | None) -> Iterator[tuple[Any, Any]]:
    if isinstance(data, (tuple, list)) and len(data) == 2:
        yield as_array(data[0]), as_array(data[1])
        return
    from torch.utils.data import DataLoader, Dataset, IterableDataset

    if not isinstance(data, (Dataset, DataLoader)):
        raise TypeError(f"data is a path, a name, (x, y), a Dataset or a DataLoader, not this {type(data).__name__}")
    if isinstance(data, DataLoader):
        batches = (pair(batch) for batch in data)
    else:
        items = data if isinstance(data, IterableDataset) else (data[i] for i in positions(data, limit))
        batches = ((x[None], y[None]) for x, y in map(pair, items))
    labels: list[Any] = []
    for x, y in batches:
        yield x, y
        labels += y.tolist()
        if limit and len(labels) >= limit and not is_grouped(labels):  # Otherwise the program samples from them all.
            return


def pair(item: Any) -> tuple[Any, Any]:
    if not isinstance(item, (tuple, list)) or len(item) < 2:
        raise TypeError(f"data must yield (image, label), not this {type(item).__name__}")
    return as_array(item[0]), as_array(item[1])


def is_grouped(labels: list[Any]) -> bool:
    """Say whether equal labels come in runs, as an ImageFolder's do."""
    changes = sum(a != b for a, b in zip(labels, labels[1:], strict=False))
    return changes < len(set(map(str, labels))) and changes < len(labels) - 1


def positions(dataset: Any, limit: int | None) -> Iterable[int]:
    """Return those of the first images or, where they are grouped by class, evenly spaced ones."""
    n = len(dataset)
    if limit and limit < n and is_grouped([pair(dataset[i])[1].tolist() for i in range(min(limit, 64))]):
        return (i * n // limit for i in range(limit))
    return range(n)


def write_split(archive: zipfile.ZipFile, suffix: str, batches: Iterable[tuple[Any, Any]]) -> None:
    import numpy

    first, count, labels = None, 0, []
    with tempfile.TemporaryFile() as pixels:  # An array's header has its length, which is known only at the end.
        for x, y in batches:
            first = x if first is None else first
            if (x.shape[1:], x.dtype) != (first.shape[1:], first.dtype):
                raise AdvgapError(
                    f"data: it has images of {first.shape[1:]} and of {x.shape[1:]}; resize them alike", 2
                )
            x.tofile(pixels)
            count += len(x)
            labels.append(y)
        if first is None:
            raise AdvgapError("data: it has no images", 2)
        pixels.seek(0)
        with archive.open(f"x{suffix}.npy", "w", force_zip64=True) as member:
            header = {"descr": first.dtype.str, "fortran_order": False, "shape": (count, *first.shape[1:])}
            numpy.lib.format.write_array_header_1_0(member, header)
            shutil.copyfileobj(pixels, member)
    with archive.open(f"y{suffix}.npy", "w") as member:
        numpy.save(member, numpy.concatenate(labels))
