"""The decisions that a person made on the page, matched to the rows of the data."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from graphclean.data.cells import from_cell
from graphclean.data.fingerprints import fingerprints
from graphclean.data.inputs import Inputs
from graphclean.data.labels import class_key
from graphclean.data.tables import read_table
from graphclean.errors import InputError, some

ACTIONS = ("keep", "relabel", "drop")


@dataclass
class Decisions:
    """By row position: the true label, or that the row is to be dropped."""

    labels: dict[int, Any] = field(default_factory=dict)
    drops: set[int] = field(default_factory=set)

    def record(self, row: int, label: Any) -> None:
        """Sets a row's true label or, with `None`, drops it, whatever was decided before."""
        self.drops.discard(row)
        self.labels.pop(row, None)
        if label is None:
            self.drops.add(row)
        else:
            self.labels[row] = label


class Rows:
    """Finds the row that a line of a file speaks of, even after the data was reordered or cleaned.

    Args:
        inputs: The examples.
        given: Their labels.
    """

    def __init__(self, inputs: Inputs, given: np.ndarray) -> None:
        index = inputs.index
        self.given = ["" if label is None else str(label) for label in given]
        self.has_own_ids = not isinstance(index, pd.RangeIndex)
        self.by_id = {str(name): row for row, name in enumerate(index)}
        self.classes = {str(label): label for label in given if label is not None}
        self.fingerprints = fingerprints(inputs)
        self.by_content: dict[str, list[int]] = defaultdict(list)
        for row, fingerprint in enumerate(self.fingerprints):
            self.by_content[fingerprint.partition("x")[0]].append(row)

    def find(self, line: dict[str, str], path: Path) -> int | None:
        """The row's position, or `None` if the data has no such row."""
        name, fingerprint = line.get("id", ""), line.get("fingerprint", "").strip()
        own = self.by_id.get(name, self.by_id.get(name.strip().removesuffix(".0")))  # pandas writes 7 as 7.0 at times.
        if not fingerprint:
            if not self.has_own_ids:
                raise InputError(
                    f"{path} has no fingerprints and the data has no id column, so it cannot be matched safely."
                )
            return own
        content, _, audited_copies = fingerprint.partition("x")
        copies = self.by_content.get(content, [])
        if self.has_own_ids and own in copies:
            return own
        action = _action(line)
        if action == "drop" and audited_copies.isdigit() and len(copies) < int(audited_copies):
            return None  # The copy has been dropped already, and the one that is left must stay.
        # A row is as it was audited, or as an earlier cleaning left it.
        for column in ("given_label", "label") if action == "relabel" else ("given_label",):
            alike = [row for row in copies if self.given[row].strip() == line.get(column, "").strip()]
            if own in alike or len(alike) == 1:
                return own if own in alike else alike[0]
            if alike:
                raise InputError(
                    f"Row {name} of {path} has moved, and is one of {len(alike)} copies, so it is "
                    "ambiguous. Use the data in the order that was audited, or give it an id column."
                )
        return None

    def label(self, text: str, path: Path) -> Any:
        """The class that `text` spells."""
        key = class_key(text.casefold())
        alike = (label for name, label in self.classes.items() if class_key(name.casefold()) == key)
        if (label := self.classes[text] if text in self.classes else next(alike, None)) is None:
            raise InputError(
                f"{path} names the class {text!r}, which the data does not have. It has {some(self.classes)}."
            )
        return label


def read_lines(path: Path, needs: Sequence[str]) -> list[dict[str, str]]:
    """The lines of a file that we wrote, with every cell as plain text."""
    table = read_table(path).rename(columns=lambda name: "_".join(name.casefold().split()))
    if missing := [name for name in needs if name not in table]:
        raise InputError(f"{path} has no column {some(missing)}. Is it the right file?")
    return [
        {str(name): "" if pd.isna(cell) else from_cell(str(cell)) for name, cell in line.items()}
        for line in table.to_dict("records")
    ]


def read_decisions(paths: Sequence[Path], rows: Rows, earlier: Decisions | None = None) -> Decisions:
    """Adds the decisions of several files to any `earlier` ones. A later one overrules an earlier one.

    Raises:
        InputError: If a file is about other data.
    """
    found = earlier or Decisions()
    for path in paths:
        lines, lost, matched = read_lines(path, ("id", "label")), [], 0
        for line in lines:
            action = _action(line) or "relabel"
            if action not in ACTIONS:
                raise InputError(f"{path} has the decision {action!r} for row {line['id']}. Use {', '.join(ACTIONS)}.")
            if action == "relabel" and not line["label"]:
                if _action(line):
                    raise InputError(
                        f"{path} relabels row {line['id']} and gives no label. Fill it in, or delete the line."
                    )
                continue
            if (row := rows.find(line, path)) is None:
                lost += [] if action == "drop" else [line["id"]]  # An earlier cleaning took a dropped row away.
                continue
            matched += 1
            if action == "drop":
                found.record(row, None)
            elif text := line["label"] or rows.given[row]:
                found.record(row, rows.label(text, path))
        if lost or not matched:
            raise InputError(
                f"{path} is about other data, or rows that have since changed: {some(lost) or 'no row'} "
                f"{'cannot' if lost else 'can'} be found here. Name the data that was audited, or delete those lines."
            )
    return found


def _action(line: dict[str, str]) -> str:
    return line.get("decision", "").strip().casefold()
