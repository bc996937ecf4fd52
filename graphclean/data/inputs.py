"""What kind of thing `X` is, checked once."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import islice
from os import PathLike
from typing import Any, Literal, cast

import numpy as np
import pandas as pd
from PIL import Image
lazy from scipy.sparse import csr_array

from graphclean.data.frames import Roles, read_frame, role_of, roles_of
from graphclean.data.kinds import is_missing, kind_of_cells, read_vector, url_error
from graphclean.data.pairs import Pair
from graphclean.data.tensors import is_sparse, is_tensor
from graphclean.errors import InputError, some

Kind = Literal["text", "image", "matrix", "table"]
MAX_ROWS = 5_000_000
SUPPORTED = "X can be texts, pairs of texts, image paths, PIL images, a batch of image arrays, a matrix or a DataFrame."
TEXT_ROLES = {"text", "pair"}


@dataclass
class Inputs:
    """The examples of one call.

    Attributes:
        kind: Their modality.
        items: Indexable by position: strings, images in any form that `open_image` takes, or a float32 matrix.
            A `table` is a DataFrame as `read_frame` gives it. One that holds only numbers is a `matrix`.
        index: The rows' pandas index, or their positions.
        columns: The names of the columns of a matrix or a table.
        table: The columns that the examples were read from, if they came in a table.
        notices: What was left out as they were read.
        chosen: Whether the user named each of the columns, so that none may be left out.
        roles: How each column was read. An embedding has none.
    """

    kind: Kind
    items: Any
    index: pd.Index
    columns: pd.Index | None = None
    table: pd.DataFrame | None = None
    notices: list[str] = field(default_factory=list)
    chosen: bool = False
    roles: Roles = field(default_factory=dict)

    @property
    def is_table(self) -> bool:
        """Whether each column has a meaning of its own."""
        return bool(self.roles) and self.kind != "text"

    @property
    def holds_pairs(self) -> bool:
        """Whether these are pairs of texts."""
        return self.kind == "text" and any(isinstance(item, Pair) for item in self.items)

    def texts(self, rows: np.ndarray) -> list[str] | None:
        """The texts of `rows`, if these are texts."""
        return [self.items[row] for row in rows] if self.kind == "text" else None

    def take(self, rows: np.ndarray) -> Inputs:
        """Some of the rows."""
        items = getattr(self.items, "iloc", self.items)
        items = items[rows] if hasattr(self.items, "shape") else [items[row] for row in rows.tolist()]
        table = None if self.table is None else self.table.iloc[rows]
        return replace(self, items=items, index=self.index[rows], table=table)

    def without(self, positions: Collection[int]) -> Inputs:
        """A matrix or table without the columns at `positions`."""
        kept = np.delete(np.arange(self.items.shape[1]), list(positions))
        if self.columns is None or self.table is None:
            return replace(self, items=self.items[:, kept])
        items, columns = getattr(self.items, "iloc", self.items)[:, kept], self.columns[kept]
        roles = {name: role for name, role in self.roles.items() if name in columns}
        return replace(self, items=items, columns=columns, table=self.table.iloc[:, kept], roles=roles)


def read_inputs(X: Any, expected: Kind | None = None, roles: Roles | None = None) -> Inputs:
    """Finds out what `X` holds, and checks it.

    Strings are texts or paths as `expected`, and columns are read by their `roles`, or else each by its look.
    """
    if isinstance(X, Inputs):
        return X
    X = X.tocsr() if is_sparse(X) else X
    if isinstance(X, str | bytes | PathLike | dict | set) or not (hasattr(X, "__len__") or hasattr(X, "__array__")):
        raise InputError(f"X is a {type(X).__name__}, not a collection of examples. {SUPPORTED}")
    if is_tensor(X):
        X = (X.float() if str(X.dtype) == "torch.bfloat16" else X).numpy(force=True)
    elif not hasattr(X, "__len__"):
        X = np.asarray(X)
    rows = X.shape[0] if is_sparse(X) else len(X)
    if not 0 < rows <= MAX_ROWS:
        raise InputError(f"X has {rows:,} rows. It needs at least one, and the limit is {MAX_ROWS:,}.")
    index = X.index if isinstance(X, pd.Series | pd.DataFrame) else pd.RangeIndex(rows)
    table = X if isinstance(X, pd.DataFrame) else None
    if isinstance(X, pd.DataFrame):
        if roles := roles_of(X) if roles is None else roles:
            return _by_roles(X, roles)
        X = _from_frame(X)
    elif isinstance(X, pd.Series):
        X = X.tolist()
    elif isinstance(X, np.ndarray) and X.dtype.kind in "OU" and X.shape[1:] == (1,) and isinstance(X[0, 0], str):
        X = X[:, 0]

    kind = _kind_of(X, expected)
    if kind == "matrix":
        X = _matrix(X, index)
    elif kind == "text":
        X = [Pair(*map(_text, item)) if _is_pair(item) else _text(item) for item in X]
    elif isinstance(X, np.ndarray) and X.ndim > 2:
        _check_image_batch(X, index)
    has_names = kind == "matrix" and table is not None and table.shape[1] == X.shape[1]
    return Inputs(kind, X, index, table.columns if table is not None and has_names else None, table)


def embedded_part(frame: pd.DataFrame, roles: Roles, kind: str) -> Inputs | None:
    """A table's texts, or its first column of images or of vectors, in the rows that have any."""
    wanted = {"text": TEXT_ROLES, "image": {"image"}, "matrix": {"vector"}}[kind]
    names = [name for name, role in roles.items() if role in wanted][: None if kind == "text" else 1]
    if (cells := frame[names].dropna(how="all")).empty:
        return None
    return read_inputs(cells, cast(Kind, kind), roles if kind == "text" else {})


def _by_roles(frame: pd.DataFrame, roles: Roles) -> Inputs:
    roles = {name: roles[name] for name in frame}
    if set(roles.values()) <= TEXT_ROLES:
        texts = _joined_texts(frame[[name for name in frame if roles[name] == "text"]])
        if seconds := [name for name in frame if roles[name] == "pair"]:
            texts = list(map(Pair, texts, _joined_texts(frame[seconds]), strict=True))
        return Inputs("text", texts, frame.index, table=frame, roles=roles)
    cells, notices = read_frame(frame, roles)
    if set(roles.values()) == {"number"}:
        return Inputs("matrix", cells.to_numpy(np.float32), frame.index, frame.columns, cells, notices, roles=roles)
    return Inputs("table", cells, frame.index, frame.columns, cells, notices, roles=roles)


def _joined_texts(frame: pd.DataFrame) -> list[str]:
    """Each row's cells as one text, a line for each."""
    columns = [map(_text, column.tolist()) for _, column in frame.items()]
    return ["\n".join(filter(None, cells)) for cells in zip(*columns, strict=True)]


def _text(item: Any) -> str:
    if isinstance(item, Pair):
        return item
    # A lone surrogate, as left by a cut emoji, is not text that a tokenizer accepts.
    return "" if is_missing(item) else str(item).encode(errors="replace").decode()


def _is_pair(item: Any) -> bool:
    is_two = isinstance(item, tuple | list | np.ndarray) and len(item) == 2
    return is_two and all(isinstance(half, str) or is_missing(half) for half in item)


def _from_frame(frame: pd.DataFrame) -> Any:
    numeric = frame.select_dtypes(["number", "bool"])
    if numeric.shape[1] == frame.shape[1]:
        return numeric.to_numpy(np.float32, na_value=np.nan)
    if frame.shape[1] == 1:
        return frame.iloc[:, 0].tolist()
    if any(role_of(column) != "number" for _, column in frame.items()):
        return _joined_texts(frame)
    return read_frame(frame, dict.fromkeys(frame, "number"))[0].to_numpy(np.float32)


def _kind_of(X: Any, expected: Kind | None) -> Kind:
    if is_sparse(X):
        return "matrix"
    if type(getattr(X, "features", None)).__name__ == "Image":
        return "image"
    if hasattr(X, "column_names"):
        raise InputError(f"X is a whole data set. Leave y out, or pass one of its columns: {some(X.column_names)}.")
    sample = list(islice((item for item in X if not is_missing(item)), 100))
    if not sample:
        raise InputError("Every row of X is missing or NaN.")
    if any(isinstance(item, PathLike | Image.Image | bytes | dict) for item in sample):
        return "image"
    if strings := [item for item in sample if isinstance(item, str) and item.strip()]:
        return "text" if expected == "text" else _kind_of_strings(strings, expected)
    if all(isinstance(item, str) for item in sample):
        return "text"
    if all(map(_is_pair, sample)) and kind_of_cells(half for item in sample for half in item) in ("word", "prose"):
        return "text"
    if isinstance(sample[0], tuple) and not all(map(np.isscalar, sample[0])):
        raise InputError(
            f"X holds tuples, such as (image, label). Pass the examples as X and the labels as y. {SUPPORTED}"
        )
    return "image" if len(getattr(sample[0], "shape", None) or np.shape(sample[0])) > 1 else "matrix"


def _kind_of_strings(strings: list[str], expected: Kind | None) -> Kind:
    kind = kind_of_cells(strings)
    if kind == "url":
        raise url_error("X")
    if kind == "vector" or (kind == "other" and expected == "matrix"):
        return "matrix"
    return "image" if "image" in (kind, expected) else "text"


def _matrix(X: Any, index: pd.Index) -> Any:
    if is_sparse(X):
        matrix = csr_array(X).astype(np.float32)
        bad = np.unique(np.searchsorted(matrix.indptr, np.flatnonzero(~np.isfinite(matrix.data)), "right") - 1)
    else:
        if np.iscomplexobj(X if isinstance(X, np.ndarray) else X[0]):
            raise InputError(f"Complex data not supported. {SUPPORTED}")
        is_numeric = hasattr(X, "__array__") and np.asarray(X[:1]).dtype.kind not in "OU"
        try:
            matrix = np.asarray(X if is_numeric else [read_vector(row) for row in X], dtype=np.float32)
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"X is not a matrix of numbers, with rows of one length. {SUPPORTED}") from error
        if matrix.ndim != 2:
            raise InputError("X has one number for each row. Reshape your data with X.reshape(-1, 1) if that is meant.")
        bad = np.flatnonzero(~np.isfinite(matrix).all(1))
    if not matrix.shape[1]:
        raise InputError(f"X has 0 feature(s) (shape={matrix.shape}) while a minimum of 1 is required.")
    _refuse_rows(bad, index)
    return matrix


def _check_image_batch(batch: np.ndarray, index: pd.Index) -> None:
    if batch.ndim > 4 or (batch.ndim == 4 and min(batch.shape[1], batch.shape[3]) > 4):
        raise InputError(f"X has the shape {batch.shape}, which is no batch of grey, RGB or RGBA images. {SUPPORTED}")
    if batch.dtype.kind == "f":
        _refuse_rows(np.flatnonzero([not np.isfinite(image).all() for image in batch]), index)


def _refuse_rows(bad: np.ndarray, index: pd.Index) -> None:
    if len(bad):
        raise InputError(f"X has NaN or infinity in {len(bad):,} of its rows: {some(index[bad])}. Mend or remove them.")
