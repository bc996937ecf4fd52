"""Reading table files, with every cell as it was typed."""

import glob
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa

from graphclean.errors import InputError


def read_table(path: Path) -> pd.DataFrame:
    """Reads a CSV, TSV or Parquet file. Only an empty cell is missing, and an empty row is passed over."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".tsv", ".txt", ".parquet"):
        raise InputError(
            f"{path} is not a kind of file that graphclean reads. Use CSV, TSV, Parquet or a folder of images."
        )
    try:
        table = pd.read_parquet(path, dtype_backend="numpy_nullable") if suffix == ".parquet" else _read_delimited(path)
    except (duckdb.Error, pa.ArrowException) as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{path} cannot be read. Save it again, as UTF-8 if it is text. The cause: {cause}") from error
    table = table.dropna(how="all").reset_index(drop=True)
    if table.empty:
        raise InputError(f"{path} has no rows below its header.")
    return table.rename(columns=lambda name: str(name).strip())


def _read_delimited(path: Path) -> pd.DataFrame:
    with duckdb.connect() as connection:
        return connection.read_csv(
            glob.escape(str(path.resolve())),
            header=True,
            all_varchar=True,
            sample_size=-1,
            comment="",
            hive_partitioning=False,
        ).df()
