"""Excel workbooks. A formula is read, and written, as its value."""

from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import openpyxl
import pandas as pd

from graphclean.data.formats.base import Edits, below_header
from graphclean.errors import InputError


def read(path: Path) -> pd.DataFrame:
    book = _open(path, read_only=True)
    sheet = _sheet(book)
    sheet.reset_dimensions()
    rows = [dict(enumerate(row)) for row in sheet.iter_rows(values_only=True)]  # Rows end at their last cell.
    book.close()
    return below_header(pd.DataFrame(rows, dtype=object))


def rewrite(path: Path, target: Path, edits: Edits) -> None:
    book = _open(path, read_only=False)
    sheet = _sheet(book)
    for row, label in edits.labels.items():
        cell = sheet.cell(row + 1, edits.column + 1, label)
        cell.data_type = "s" if isinstance(label, str) else cell.data_type
    # Deleting row by row would move all that lies below each time.
    drops, end = sorted(row + 1 for row in edits.drops), sheet.max_row + 1
    last_column = openpyxl.utils.get_column_letter(sheet.max_column)
    for gone, (dropped, following) in enumerate(zip(drops, [*drops[1:], end], strict=False), 1):
        if following > dropped + 1:
            sheet.move_range(f"A{dropped + 1}:{last_column}{following - 1}", rows=-gone)
    if drops:
        sheet.delete_rows(end - len(drops), len(drops))
    book.save(target)


def _sheet(book: Any) -> Any:
    """The sheet that opens first or, if that is a cover of one column, the first that is wider."""
    return next(
        (sheet for sheet in (book.active, *book.worksheets) if getattr(sheet, "max_column", 1) != 1), book.worksheets[0]
    )


def _open(path: Path, read_only: bool) -> Any:
    try:
        return openpyxl.load_workbook(path, read_only=read_only, data_only=True)
    except (BadZipFile, KeyError) as error:
        raise InputError(f"{path} is not an Excel workbook, or has a password. Save it again as .xlsx.") from error
