"""Tables that people open in a spreadsheet."""

import re
from pathlib import Path

import pandas as pd

from graphclean.files import replacing

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Writes `table` whole or not at all. A text that a spreadsheet would run as a formula gets a leading `'`."""
    safe = table.rename(columns=_as_text)
    for column in safe.select_dtypes(["object", "string"]):
        safe[column] = pd.Series([_as_text(value) for value in safe[column]], safe.index, dtype=object)
    with replacing(path) as draft:
        safe.to_csv(draft, index=False, float_format="%.10g")


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) and not NUMBER.fullmatch(value) else value
