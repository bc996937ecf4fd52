"""Whole Hugging Face and torchvision data sets, as examples, labels and splits."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from graphclean.data.columns import Columns
from graphclean.data.inputs import Inputs, read_inputs
from graphclean.errors import InputError


def unpack(data: Any, label: str | None) -> tuple[Any, Any, Any]:
    """The `X`, `y` and `splits` of a data set. Class numbers become the names that the data set gives them."""
    if hasattr(data, "column_names"):
        return _hugging_face(data, label)
    if label is not None or not any(kind.__module__.startswith("torch.utils.data") for kind in type(data).__mro__):
        raise InputError("y must hold the labels. Only a Hugging Face or torchvision data set brings its own.")
    if hasattr(data, "samples"):
        examples, targets = zip(*data.samples, strict=True)
    elif hasattr(data, "data") and hasattr(data, "targets"):
        examples, targets = data.data, data.targets
    else:
        examples, targets = zip(*(data[row][:2] for row in range(len(data))), strict=True)
    return examples, _named(targets, getattr(data, "classes", None)), None


def _hugging_face(data: Any, label: str | None) -> tuple[Any, Any, Any]:
    import datasets

    splits = None
    if isinstance(data, Mapping):
        splits = np.repeat(list(data), [len(part) for part in data.values()])
        data = datasets.concatenate_datasets(list(data.values()))
    # The Arrow table holds images as undecoded bytes, so a broken one becomes an unreadable row.
    table: pd.DataFrame = data.with_format("arrow")[:].to_pandas(integer_object_nulls=True)
    columns = Columns(label).resolve(table)
    y = _named(table[columns.label].tolist(), getattr(data.features[columns.label], "names", None))
    if columns.image:
        inputs = Inputs("image", table[columns.image].tolist(), table.index)
    else:
        inputs = read_inputs(table[list(columns.text or columns.features)])
    return inputs, y, table[columns.split] if splits is None and columns.split else splits


def _named(targets: Any, names: Sequence[str] | None) -> Any:
    if not names or len(set(names)) < len(names):
        return targets
    return [None if code is None or code < 0 else names[int(code)] for code in targets]
