"""Table files of any format."""

from pathlib import Path

import pandas as pd

from graphclean.data.formats import delimited, json_lines, npy, parquet, xlsx
from graphclean.data.formats.base import Format
from graphclean.data.inputs import MAX_ROWS
from graphclean.errors import InputError

MAX_BYTES = 16 * 2**30
FORMATS: dict[str, Format] = {
    **dict.fromkeys((".csv", ".tsv", ".txt"), delimited),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), json_lines),
    ".parquet": parquet,
    ".xlsx": xlsx,
    ".npy": npy,
}


def format_of(path: Path) -> Format:
    """The format that the file's name promises."""
    if path.suffix.lower() not in FORMATS:
        raise InputError(
            f"{path} is not a kind of file that graphclean reads. Use {', '.join(FORMATS)} or a folder of images."
        )
    return FORMATS[path.suffix.lower()]


def read_table(path: Path, keep_empty_rows: bool = False) -> pd.DataFrame:
    """Reads a table. Only an empty cell is missing. The index is what the format's `rewrite` knows the rows by."""
    if not path.is_file():
        raise InputError(f"{path} does not exist, or is not a file.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path} is over the limit of {MAX_BYTES // 2**30} GB. Split it, or keep its images in a folder."
        )
    try:
        table = format_of(path).read(path)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not in UTF-8. Save it again as UTF-8.") from error
    table = table if keep_empty_rows else table.dropna(how="all")
    if table.empty:
        raise InputError(f"{path} has no rows below its header.")
    if len(table) > MAX_ROWS:
        raise InputError(f"{path} has {len(table):,} rows, and the limit is {MAX_ROWS:,}.")
    names = pd.Series([str(name).strip() or "Unnamed" for name in table.columns])
    repeat = names.groupby(names).cumcount()
    return table.set_axis(names.where(repeat == 0, names + "." + repeat.astype(str)).tolist(), axis=1)
