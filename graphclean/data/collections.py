"""Whole Hugging Face and torchvision data sets, as examples, labels and splits."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
lazy import datasets

from graphclean.data.columns import ARGUMENTS, Columns
from graphclean.data.inputs import Inputs, read_inputs
from graphclean.data.labels import as_values
from graphclean.data.schema import Schema
from graphclean.errors import InputError, explained


class Unpacked(NamedTuple):
    """A data set as the arguments of `audit`, with its own order of its classes, if it names them."""

    X: Any
    y: Any
    splits: Any = None
    class_order: Sequence[str] | None = None


def is_data_set(data: Any) -> bool:
    """Whether `data` brings its own labels."""
    return hasattr(data, "column_names") or any(
        kind.__module__.startswith("torch.utils.data") for kind in type(data).__mro__
    )


def unpack(data: Any, label: str | None, schema: Schema | None = None) -> Unpacked:
    """Takes a data set apart. Class numbers become the names that the data set gives them.

    Args:
        data: The data set.
        label: The column of its labels, unless that is obvious.
        schema: The columns that a model was fitted on.
    """
    if hasattr(data, "column_names"):
        return _hugging_face(data, label, schema)
    if label is not None or not is_data_set(data):
        raise InputError("y must hold the labels. Only a Hugging Face or torchvision data set brings its own.")
    with explained("The data set does not yield pairs of an example and a label"):
        return _torch(data)


class _Yielded(Sequence[Any]):
    """A data set's examples, which are made only when they are read, since all of them may not fit in memory."""

    def __init__(self, data: Any) -> None:
        self.data = data

    def __len__(self) -> int:
        return len(self.data)

    def __getitem__(self, row: Any) -> Any:
        return self.data[range(len(self))[row]][0]


def _torch(data: Any) -> Unpacked:
    examples, stored = getattr(data, "data", None), getattr(data, "targets", None)
    if hasattr(data, "samples"):
        examples, stored = zip(*(sample[:2] for sample in data.samples), strict=True)
    stored = None if stored is None else as_values(stored, "labels").tolist()
    # torchvision's own classes yield what they store, so their images need no decoding here.
    if examples is not None and stored and type(data).__getitem__.__module__.startswith("torchvision."):
        targets = list(map(data.target_transform, stored)) if data.target_transform else stored
    else:
        examples, targets = _Yielded(data), [data[row][1] for row in range(len(data))]
    targets = as_values(targets, "labels").tolist()
    # The names belong to the stored numbers. Numbers that a transform has changed may mean anything.
    return _named(examples, targets, getattr(data, "classes", None) if stored in (None, targets) else None)


def _hugging_face(data: Any, label: str | None, schema: Schema | None) -> Unpacked:
    splits = None
    if isinstance(data, Mapping):
        splits = np.repeat(list(data), [len(part) for part in data.values()])
        with explained("The splits of the data set cannot be joined"):
            data = datasets.concatenate_datasets(list(data.values()))
    # The Arrow table holds images as undecoded bytes, so a broken one becomes an unreadable row.
    table: pd.DataFrame = data.with_format("arrow")[:].to_pandas(integer_object_nulls=True)
    typed = [name for name, feature in data.features.items() if isinstance(feature, datasets.ClassLabel)]
    if label is None and len(typed) == 1 and "label" not in table:
        label = typed[0]
    chosen = schema.choose(table, Columns(label)) if schema else Columns(label)
    columns, notices = chosen.resolve(table, advice=ARGUMENTS)
    if columns.examples == [columns.image]:
        inputs = Inputs("image", table[columns.image].tolist(), table.index, table=table[columns.examples])
    else:
        examples = table[columns.examples]
        inputs = read_inputs(examples, roles=(schema and schema.roles_in(examples)) or columns.roles(table))
    names = getattr(data.features[columns.label], "names", None)
    unpacked = _named(replace(inputs, notices=notices + inputs.notices), table[columns.label].tolist(), names)
    return unpacked._replace(splits=table[columns.split] if splits is None and columns.split else splits)


def _named(examples: Any, targets: list[Any], names: Sequence[str] | None) -> Unpacked:
    if names is None or not len(names) or len(set(names)) < len(names) or any(isinstance(t, str) for t in targets):
        return Unpacked(examples, targets)
    labels = [None if code is None or code < 0 else names[int(code)] for code in targets]
    return Unpacked(examples, labels, class_order=list(names))
