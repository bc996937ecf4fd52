"""JSON Lines. A line that does not change is copied as it is."""

import json
from pathlib import Path

import pandas as pd

from graphclean.data.formats.base import Edits
from graphclean.errors import InputError


def read(path: Path) -> pd.DataFrame:
    records = {}
    with path.open(encoding="utf-8-sig") as lines:
        for row, line in enumerate(lines):
            try:
                records[row] = {**json.loads(line)} if line.strip() else {}
            except (json.JSONDecodeError, TypeError) as error:
                raise InputError(
                    f"Line {row + 1} of {path} is not a JSON object. Each line must hold one whole."
                ) from error
    return pd.DataFrame(list(records.values()), dtype=object)


def rewrite(path: Path, target: Path, edits: Edits) -> None:
    key = read(path).columns[edits.column]
    with (
        path.open(encoding="utf-8-sig", newline="") as lines,
        target.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        for row, line in enumerate(lines):
            if row in edits.labels:
                record = json.dumps(json.loads(line) | {key: edits.labels[row]}, ensure_ascii=line.isascii())
                file.write(record + line[len(line.rstrip()) :])
            elif row not in edits.drops:
                file.write(line)
