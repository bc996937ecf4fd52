"""Values in the cells of the CSV files that people open in a spreadsheet."""

import re
from pathlib import Path

import pandas as pd

from graphclean.files import replacing
from graphclean.processes import first_only

# The page's script has the same pattern, for the decisions that it writes.
FORMULA = re.compile(r"(?![+-]?\d+(\.\d+)?$)'*(\s*[=+\-@]|[\t\r])")


def to_cell(value: object) -> object:
    """A text that a spreadsheet would run as a formula gets a leading `'`."""
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def from_cell(text: str) -> str:
    """Undoes `to_cell`."""
    return text[1:] if text.startswith("'") and FORMULA.match(text[1:]) else text


@first_only
def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Writes `table` whole or not at all."""
    safe = table.rename(columns=to_cell)
    for column in safe.select_dtypes(["object", "string"]):
        safe[column] = pd.Series([to_cell(value) for value in safe[column]], safe.index, dtype=object)
    with replacing(path) as draft:
        # With CRLF, a lone carriage return in a text is quoted too.
        safe.to_csv(draft, index=False, float_format="%.10g", lineterminator="\r\n", errors="replace")
