"""CSV and TSV, with every cell as it was typed. DuckDB finds the separator and any title above the header."""

import codecs
import glob
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import pandas as pd

from graphclean.data.formats.base import Edits, below_header
from graphclean.errors import InputError

MAX_TITLE_ROWS = 10
OPTIONS = "header = false, all_varchar = true, sample_size = -1, comment = '', quote = '\"', escape = '\"'"

# A quoted cell, a line ending, or the spaces of a line that holds nothing else.
PIECES = re.compile(
    rb'(?<![^,;\t|\r\n])(?P<cell> ?"[^"]*+(?:""[^"]*+)*+")|(?P<end>\r\n?|\n)|(?<![^\r\n]) ++(?![^\r\n])'
)


def read(path: Path) -> pd.DataFrame:
    return below_header(_grid(path)[0])


def rewrite(path: Path, target: Path, edits: Edits) -> None:
    grid, dialect = _grid(path)
    grid.loc[list(edits.labels), grid.columns[edits.column]] = [str(label) for label in edits.labels.values()]
    with path.open("rb") as source:
        mark = source.read(3) == codecs.BOM_UTF8
    with (
        path.open(encoding="utf-8-sig", newline="") as source,
        target.open("w", encoding="utf-8-sig" if mark else "utf-8", newline="") as file,
    ):
        file.writelines(islice(source, dialect["SkipRows"]))
        newline = dialect["NewLineDelimiter"].replace("\\r", "\r").replace("\\n", "\n") or "\n"
        grid.drop(index=list(edits.drops)).to_csv(
            file, sep=dialect["Delimiter"], header=False, index=False, lineterminator=newline
        )


def _grid(path: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    try:
        with _even_lines(path) as even, duckdb.connect() as connection:
            name = [glob.escape(str(even.resolve()))]
            dialect = connection.execute(f"FROM sniff_csv(?, {OPTIONS})", name).df().iloc[0].to_dict()
            grid = connection.execute(f"FROM read_csv(?, {OPTIONS}, hive_partitioning = false)", name).df()
    except duckdb.Error as error:
        if "unicode" in str(error).lower() or "utf-8" in str(error).lower().partition("possible")[0]:
            raise InputError(f"{path} is not in UTF-8. Save it again as CSV UTF-8.") from error
        raise _uneven(path) from error
    first = str(grid.iloc[0, 0]) if grid.size else ""
    # When the rows differ in length, the search settles for one column, or for the rows below the odd one.
    if dialect["SkipRows"] > MAX_TITLE_ROWS or (grid.shape[1] == 1 and any(mark in first for mark in ",;\t")):
        raise _uneven(path)
    return grid, {str(key): value for key, value in dialect.items()}


@contextmanager
def _even_lines(path: Path) -> Iterator[Path]:
    """The file or, as DuckDB needs, a copy with one kind of line ending and no line of spaces. Quoted cells stay."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / path.name
        if _looks_uneven(path.read_bytes()):
            copy.write_bytes(_evened(path.read_bytes().removeprefix(codecs.BOM_UTF8)))
        yield copy if copy.exists() else path


def _looks_uneven(content: bytes) -> bool:
    """A quick test, which a quoted cell can also set off."""
    returns, feeds = content.count(b"\r"), content.count(b"\n")
    mixed = returns and feeds and not returns == feeds == content.count(b"\r\n")
    return bool(mixed) or content.startswith(b" ") or b"\n " in content or b"\r " in content


def _evened(content: bytes) -> bytes:
    first = next((piece["end"] for piece in PIECES.finditer(content) if piece["end"]), b"")
    return PIECES.sub(lambda piece: first if piece["end"] else piece["cell"] or b"", content)


def _uneven(path: Path) -> InputError:
    return InputError(
        f"The rows of {path} do not all have the same number of cells. Look for a missing cell, a stray quote or an "
        "unquoted separator, or save the file again from a spreadsheet."
    )
