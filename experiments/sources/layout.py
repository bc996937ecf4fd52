"""The tables of a set, and the folder that they are written to."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from graphclean.errors import InputError
from graphclean.files import new_folder

Splits = dict[str, pd.DataFrame]
Sets = Iterator[tuple[str, Splits]]
"""What a loader yields: for each folder, what follows the set's name in the folder's name, and its tables."""


def image_table(pixels: np.ndarray, **labels: Any) -> pd.DataFrame:
    """A table that holds each image as a PNG."""
    return pd.DataFrame({"image": [{"bytes": _png(image), "path": None} for image in pixels], **labels})


def named(splits: Splits, classes: Sequence[str]) -> Splits:
    """The tables with a class's name for its number, in `label` and in each `noisy_*`."""
    names = dict(enumerate(classes))
    return {
        split: table.assign(**{column: table[column].map(names) for column in table.filter(regex="^label$|^noisy_")})
        for split, table in splits.items()
    }


def shuffled(table: pd.DataFrame) -> pd.DataFrame:
    """For a source that may be sorted by class, since `--rows` takes the first rows."""
    return table.sample(frac=1, random_state=0, ignore_index=True)


def refuse_written(folder: Path) -> None:
    """Embeddings and results may have been made from a set, so it is never replaced."""
    if folder.exists():
        raise InputError(f"{folder} exists. Remove it, or give --data another folder.")


def write(splits: Splits, folder: Path) -> None:
    """Writes all of the tables, or none."""
    refuse_written(folder)
    with new_folder(folder) as draft:
        for split, table in splits.items():
            if "text" in table:
                table.to_csv(draft / f"{split}.csv", index=False)
            else:
                table.to_parquet(draft / f"{split}.parquet", index=False)


def _png(pixels: np.ndarray) -> bytes:
    Image.fromarray(pixels).save(file := io.BytesIO(), "png")
    return file.getvalue()
