"""A file or folder, as the arguments of `audit`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from graphclean.data.columns import Columns
from graphclean.data.folders import read_folder
from graphclean.data.inputs import Inputs, is_missing, read_inputs
from graphclean.data.tables import read_table
from graphclean.errors import InputError


@dataclass
class Dataset:
    """Examples and labels from the disk.

    Attributes:
        inputs: The examples, indexed by their ids.
        labels: One a row, if the data has any.
        groups: One a row, if a column names them.
        columns: The columns that were taken.
        contents: What identifies each example to a person, named `text` or `path`. Numbers have none.
        description: Which columns or folders were taken.
        notices: What was passed over.
    """

    inputs: Inputs
    labels: list[Any] | None
    groups: list[Any] | None
    columns: Columns
    contents: pd.Series | None
    description: str
    notices: list[str]


def load_dataset(path: Path, columns: Columns, labelled: bool = True) -> Dataset:
    """Reads a table file or a folder of class folders. Unless it is to be `labelled`, it needs no labels."""
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    if path.is_dir():
        if any(vars(columns).values()):
            raise InputError(
                f"{path} is a folder, so its classes are its subfolders. Leave out the options that name columns."
            )
        table, notices = read_folder(path, labelled)
        columns, base = Columns("label", image="path"), path
        description = f"Folders: {len(table):,} images in {table['label'].nunique():,} classes."
    else:
        table, notices = read_table(path), []
        columns, base = columns.resolve(table, labelled), path.parent
        description = columns.describe()

    index = pd.Index(table[columns.id]) if columns.id else table.index
    if not index.is_unique:
        raise InputError(f"The ids in the column {columns.id!r} repeat. Give --id a column of distinct values.")
    contents = None
    if columns.image:
        cells = table[columns.image].tolist()
        names = [cell.get("path") if isinstance(cell, dict) else cell for cell in cells]
        contents = pd.Series([name if isinstance(name, str) else "" for name in names], name="path")
        inputs = Inputs("image", [_image(cell, base) for cell in cells], index)
    elif columns.text:
        texts = [
            "\n".join(str(cell) for cell in row if not is_missing(cell))
            for row in table[list(columns.text)].itertuples(index=False)
        ]
        contents, inputs = pd.Series(texts, name="text"), Inputs("text", texts, index)
    else:
        inputs = read_inputs(_numbers(table[list(columns.features)].set_axis(index)))
    groups = table[columns.group].tolist() if columns.group else None
    return Dataset(
        inputs, table[columns.label].tolist() if labelled else None, groups, columns, contents, description, notices
    )


def _image(cell: Any, base: Path) -> Any:
    if isinstance(cell, dict):
        cell = cell.get("bytes") or cell.get("path")
    return base / os.path.expanduser(cell) if isinstance(cell, str) and cell else cell  # noqa: PTH111 Path's would raise


def _numbers(table: pd.DataFrame) -> pd.DataFrame:
    if table.shape[1] == 1 and pd.api.types.is_list_like(table.iloc[0, 0]):
        return table
    numbers = table.apply(pd.to_numeric, errors="coerce")
    for name in table:
        if len(bad := table[name][numbers[name].isna()]):
            value = "nothing" if is_missing(bad.iloc[0]) else repr(bad.iloc[0])
            raise InputError(
                f"The column {name!r} holds {value} in row {bad.index[0]}, where a number such as 1234.5 is needed. "
                "Mend it, or choose other columns with --features."
            )
    return numbers
