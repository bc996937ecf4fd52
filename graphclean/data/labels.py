"""Labels as users give them, to class numbers and back."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from graphclean.data.tensors import is_tensor
from graphclean.errors import InputError, some

MAX_CLASSES = 10_000
SMALL_CLASS = 10
DECIMAL = re.compile(r"\s*-?\d*\.0*[1-9]\d*\s*")
LIST = re.compile(r"""\[(["'].*["'], ?["'].*["']|\d+(, ?\d+){2,})\]""")
SUPPORTED = "graphclean takes one class for each row: a string, an integer or a boolean."


@dataclass
class Labels:
    """One column of labels.

    Attributes:
        given: The values as they came, with `None` for a missing one.
        codes: Each row's position in `classes`, or -1.
        verified: The same for the true labels, where somebody checked.
        classes: The classes in sorted order, each under its commonest spelling.
        notices: What was merged, and which classes are small.
    """

    given: np.ndarray
    codes: np.ndarray
    verified: np.ndarray
    classes: pd.Index
    notices: list[str]

    @property
    def best(self) -> np.ndarray:
        """The verified class where there is one, and the given class elsewhere."""
        return np.where(self.verified >= 0, self.verified, self.codes)


def read_labels(given: np.ndarray, truth: np.ndarray | None = None, classes: pd.Index | None = None) -> Labels:
    """Numbers the `given` labels and the verified `truth`, both from `as_values`. By default, finds the classes."""
    if classes is not None:
        verified = np.full(len(given), -1) if truth is None else class_codes(truth, classes)
        return Labels(given, class_codes(given, classes), verified, classes, [])
    counts = Counter(value for value in given if value is not None)
    fractions: list[Any] = [value for value in counts if isinstance(value, float) and not value.is_integer()]
    # In a text file every label is a string, and a few such as `1.5` may well be names.
    decimals = [value for value in counts if isinstance(value, str) and DECIMAL.fullmatch(value)]
    if lists := [value for value in counts if isinstance(value, str) and LIST.fullmatch(value)]:
        raise InputError(f"The labels hold lists, such as {some(lists, 1)}. {SUPPORTED}")
    if fractions := fractions or (decimals if len(decimals) > max(20, len(counts) / 2) else []):
        raise InputError(
            f"Unknown label type: the labels are continuous values, such as {some(fractions, 3)}. {SUPPORTED}"
        )
    spellings: dict[object, list[object]] = {}
    for value in sorted(counts, key=lambda value: (-counts[value], str(value))):
        spellings.setdefault(class_key(value), []).append(value)
    names = sorted((found[0] for found in spellings.values()), key=_sort_key)
    if len(names) < 2:
        found = f"one class, {some(names)}" if names else "no class"
        raise InputError(f"The labels hold {found}. At least two classes are needed.")
    if len(names) > MAX_CLASSES:
        raise InputError(f"The labels hold {len(names):,} classes, and the limit is {MAX_CLASSES:,}. Are they row ids?")
    if len(names) == counts.total() > 20:
        raise InputError(f"Every row has a label of its own, such as {some(names, 3)}. Are they row ids? {SUPPORTED}")

    labels = read_labels(given, truth, pd.Index(names))
    notices = [
        f"{some(found[1:])} counted as {some(found[:1])}, the commonest spelling of that class."
        for found in spellings.values()
        if len(found) > 1
    ]
    sizes = np.bincount(labels.codes[labels.codes >= 0], minlength=len(names))
    if small := [f"{name} ({size})" for name, size in zip(names, sizes, strict=True) if size < SMALL_CLASS]:
        shown = ", ".join(small[:30]) + (f" and {len(small) - 30} more" if len(small) > 30 else "")
        notices.append(f"Small classes, of under {SMALL_CLASS} rows, are hard to judge: {shown}.")
    return replace(labels, notices=notices)


def class_codes(values: np.ndarray, classes: pd.Index) -> np.ndarray:
    """The position of each of `values` in `classes`, whatever its spelling, and -1 for a missing one."""
    position = {class_key(name): code for code, name in enumerate(classes)}
    code_of = {value: position.get(class_key(value), -1) for value in set(values)}
    if unknown := sorted((value for value, code in code_of.items() if code < 0 and value is not None), key=_sort_key):
        raise InputError(f"The labels {some(unknown)} are not among the classes, which are {some(classes)}.")
    return np.array([code_of[value] for value in values], dtype=np.int64)


def as_values(column: Any, what: str) -> np.ndarray:
    """A one-dimensional array of plain Python values, with `None` for every kind of missing value."""
    is_class_label = type(getattr(column, "features", None)).__name__ == "ClassLabel"
    if is_tensor(column):
        column = column.tolist()
    if isinstance(column, str | bytes | Mapping | set) or not (
        hasattr(column, "__len__") or hasattr(column, "__array__")
    ):
        raise InputError(f"The {what} must be a list, an array or a column, not {type(column).__name__}.")
    if len(getattr(column, "shape", ())) == 2 and column.shape[1] == 1:
        column = np.asarray(column, dtype=object)[:, 0]
    if len(getattr(column, "shape", (0,))) != 1:
        raise InputError(f"The {what} have the shape {tuple(column.shape)}, which is several for each row. {SUPPORTED}")
    items = [_plain(value) for value in (column if hasattr(column, "__len__") else np.asarray(column))]
    for row, value in enumerate(items):
        if pd.api.types.is_list_like(value):
            raise InputError(f"The {what} hold a list, {value!r}, in row {row}. {SUPPORTED}")
    values = np.fromiter(items, dtype=object, count=len(items))
    values[pd.isna(values)] = None
    values[[(isinstance(value, str) and not value.strip()) or (is_class_label and value == -1) for value in values]] = (
        None
    )
    return values


def _plain(value: Any) -> Any:
    return value.item() if (isinstance(value, np.generic) or is_tensor(value)) and value.ndim == 0 else value


def class_key(value: object) -> object:
    """Equal for spellings of one class. In a set of characters, `A` and `a` are two."""
    if not isinstance(value, str):
        return value
    if len(character := unicodedata.normalize("NFC", value.strip())) == 1:
        return character
    return " ".join(unicodedata.normalize("NFKC", value).split()).casefold().removesuffix(".")


def _sort_key(value: Any) -> tuple[bool, Any]:
    return (False, value) if isinstance(value, Real) else (True, str(value))
