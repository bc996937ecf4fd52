"""Writes graphclean's own tables, in the format that a file's name promises."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
lazy import openpyxl
lazy from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

from graphclean.data.cells import printable, to_cell
from graphclean.data.formats import suffix_of
from graphclean.errors import InputError
from graphclean.files import replacing
from graphclean.processes import first_only

SHEET_ROWS = 1_048_576
SHEET_DIGITS = 15


@first_only
def write_table(table: pd.DataFrame, path: Path) -> None:
    """Writes `table` whole or not at all: as CSV, unless the suffix names another format. `.gz` compresses a text."""
    suffix = suffix_of(path).lower().removesuffix(".gz")
    if suffix == ".npy":
        raise InputError(f"{path} cannot hold a table. End its name in .csv or one of {', '.join(WRITERS)}.")
    with replacing(path) as draft:
        WRITERS.get(suffix, _delimited)(_map_texts(table, printable), draft)


def _map_texts(table: pd.DataFrame, change: Callable[[str], object]) -> pd.DataFrame:
    changed = table.copy()
    for name in table.select_dtypes(["object", "string"]):
        cells = [change(cell) if isinstance(cell, str) else cell for cell in table[name].tolist()]
        changed[name] = pd.Series(cells, table.index, dtype=object)
    return changed


def _delimited(table: pd.DataFrame, path: Path, separator: str = ",") -> None:
    safe = _map_texts(table, to_cell).rename(columns=to_cell)
    # With CRLF, a lone carriage return in a text is quoted too.
    safe.to_csv(path, sep=separator, index=False, float_format="%.10g", lineterminator="\r\n")


def _json(table: pd.DataFrame, path: Path, lines: bool) -> None:
    table.to_json(path, orient="records", lines=lines, force_ascii=False, default_handler=str)


def _parquet(table: pd.DataFrame, path: Path) -> None:
    mixed = [name for name in table if pd.api.types.infer_dtype(table[name]).startswith("mixed")]
    table.astype(dict.fromkeys(mixed, "string")).to_parquet(path, index=False)


def _workbook(table: pd.DataFrame, path: Path) -> None:
    if len(table) >= SHEET_ROWS:
        raise InputError(f"A sheet holds {SHEET_ROWS:,} rows, and this table has more. Write .csv or .parquet.")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: object) -> object:
        if isinstance(value, int) and abs(value) >= 10**SHEET_DIGITS:
            value = str(value)
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("?", value))
        text.data_type = "s"  # openpyxl takes a leading `=` for a formula.
        return text

    for row in [list(table), *table.to_numpy(object, na_value=None).tolist()]:
        sheet.append([cell(value) for value in row])
    book.save(path)


WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".tsv": partial(_delimited, separator="\t"),
    ".jsonl": partial(_json, lines=True),
    ".ndjson": partial(_json, lines=True),
    ".json": partial(_json, lines=False),
    ".parquet": _parquet,
    ".xlsx": _workbook,
}
