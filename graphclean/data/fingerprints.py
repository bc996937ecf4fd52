"""A short name for each example's content, by which a decision finds its row again."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from graphclean.data.images import image_source
from graphclean.data.inputs import Inputs
from graphclean.data.kinds import is_missing
from graphclean.data.tensors import is_sparse


def fingerprints(inputs: Inputs) -> list[str]:
    """One for each row, which ends in `x3` if there are three copies. The first letter keeps it text in a sheet."""
    rows = range(len(inputs.index))
    contents = _table_contents(inputs) if inputs.kind == "table" else (_content(inputs, row) for row in rows)
    names = ["r" + hashlib.sha256(content).hexdigest()[:15] for content in contents]
    copies = Counter(names)
    return [name if copies[name] == 1 else f"{name}x{copies[name]}" for name in names]


def _table_contents(inputs: Inputs) -> Iterator[bytes]:
    columns: list[Iterable[bytes]] = []
    for name in sorted(inputs.roles, key=str):
        cells, role = inputs.items[name], inputs.roles[name]
        if role in ("image", "vector"):
            part = Inputs("image", [None if is_missing(cell) else cell for cell in cells], inputs.index)
            columns.append(map(partial(_content, part), range(len(cells))))
        elif cells.dtype == object:
            columns.append(" ".join(cell.split()).encode() for cell in cells.fillna(""))
        else:
            columns.append(map(np.ndarray.tobytes, cells.to_numpy(np.float32 if role == "number" else None)[:, None]))
    return map(b"\0".join, zip(*columns, strict=True))


def _content(inputs: Inputs, row: int) -> bytes:
    if inputs.kind == "matrix":
        if not is_sparse(matrix := inputs.items):
            return matrix[row].tobytes()
        cells = slice(matrix.indptr[row], matrix.indptr[row + 1])
        return matrix.indices[cells].astype(np.int64).tobytes() + matrix.data[cells].tobytes()
    item: Any = None
    try:
        item = inputs.items[row]
        if inputs.kind == "text":
            return " ".join(item.split()).encode(errors="replace")
        item = image_source(item)
        if isinstance(item, str | Path):
            return Path(item).expanduser().read_bytes()
        return item if isinstance(item, bytes) else np.asarray(b"" if item is None else item).tobytes()
    except OSError, ValueError:
        return Path(item).name.encode(errors="replace") if isinstance(item, str | Path) else b""
