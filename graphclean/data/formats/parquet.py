"""Parquet, whose schema and metadata are kept."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from graphclean.data.formats.base import Edits
from graphclean.errors import InputError


def read(path: Path) -> pd.DataFrame:
    table = _table(path)
    frame = table.to_pandas(ignore_metadata=True, integer_object_nulls=True)
    features = json.loads((table.schema.metadata or {}).get(b"huggingface", b"{}")).get("info", {}).get("features", {})
    for name, feature in features.items():
        if name in frame and isinstance(feature, dict) and feature.get("_type") == "ClassLabel":
            frame[name] = frame[name].astype(object).where(frame[name] != -1, None)
    return frame


def rewrite(path: Path, target: Path, edits: Edits) -> None:
    table = _table(path)
    field = table.schema.field(edits.column)
    labels = [edits.labels.get(row, label) for row, label in enumerate(table.column(edits.column).to_pylist())]
    table = table.set_column(edits.column, field, pa.array(labels, field.type))
    parquet.write_table(table.filter([row not in edits.drops for row in range(len(table))]), target)


def _table(path: Path) -> pa.Table:
    try:
        return parquet.ParquetFile(path).read()
    except pa.ArrowException as error:
        raise InputError(f"{path} is not a whole Parquet file. Save or download it again.") from error
