"""What a report keeps beside its table, so that a person can see the rows and why they are suspects."""

import base64
import io
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

import numpy as np
from PIL import Image

from graphclean.data.cells import printable
from graphclean.data.images import open_image, value_range_of
from graphclean.data.inputs import Inputs
from graphclean.data.kinds import is_missing
from graphclean.data.pairs import halves_of
from graphclean.errors import Unreadable

VOTERS = 5
MAP_ROWS, MAP_WIDTH = 1200, 32
LARGE, SMALL = 160, 56
"""The sides of a suspect's and of a neighbour's thumbnail. A text gets eight and three characters a pixel."""
WHOLE_TEXTS = 8_000_000
"""Texts of so many characters in all are not cut, so that the page can show and search all of each."""
VALUES = 32
"""How many of a row's numbers a preview shows. More of them without names, as in an embedding, tell nothing."""

Preview = Callable[[int, bool], str]
"""From a row, and whether to show it large, to its text or to its thumbnail as a data URL."""


@dataclass
class Previews:
    """The evidence behind a report.

    Attributes:
        kind: `text`, `pair`, `image`, `matrix` or `table`.
        fingerprints: A name for each row's content.
        neighbours: `[rows, VOTERS]`, the positions of each row's nearest supports, filled with -1.
        map_rows: The positions of the rows on the map.
        map_points: Their principal components.
        show: Shows a row.
        weights: The learnt weight of the edge from each of the `neighbours`, if the method has a graph.
    """

    kind: str
    fingerprints: list[str]
    neighbours: np.ndarray
    map_rows: np.ndarray
    map_points: np.ndarray
    show: Preview
    weights: np.ndarray | None = None


@dataclass
class InputPreview:
    """Previews rows from the input itself, when they are asked for."""

    inputs: Inputs

    def __post_init__(self) -> None:
        self.value_range = value_range_of(self.inputs.items) if self.inputs.kind == "image" else None

    def __call__(self, row: int, large: bool) -> str:
        if self.inputs.kind == "image":
            thumbnail = self.thumbnail(row, LARGE if large else SMALL)
            return "data:image/webp;base64," + base64.b64encode(thumbnail).decode() if thumbnail else ""
        if self._has_cells:
            return self._lines(row, VALUES, 4 * LARGE if large else 3 * SMALL)
        if large and self._all_texts_fit:
            return self.text(row)
        return _cut(self.text(row), 8 * LARGE if large else 3 * SMALL)

    def text(self, row: int, whole: bool = False) -> str:
        """A row's text, or its numbers with a line for each. A wide row's numbers are given only if asked `whole`."""
        if self._has_cells:
            return self._lines(row, None if whole else VALUES, None)
        items, names = self.inputs.items, self.inputs.columns
        if self.inputs.kind != "matrix":
            return items[row] if self.inputs.kind == "text" else ""
        width = items.shape[1] if whole else VALUES
        if names is None and items.shape[1] > width:
            return ""
        if not isinstance(items, np.ndarray):
            cells = items[[row]]
            return "\n".join(f"{column}: {value:.7g}" for column, value in zip(cells.indices, cells.data, strict=True))
        lines = [f"{value:.7g}" for value in items[row, :width].tolist()]
        if names is not None:
            lines = [f"{name}: {line}" for name, line in zip(names.tolist()[:width], lines, strict=True)]
        return "\n".join(lines) + ("\n…" if items.shape[1] > width else "")

    def picture(self, row: int, side: int | None = None) -> Image.Image | None:
        """A row's picture, if it can be read. One that will be shrunk to `side` may be decoded smaller."""
        try:
            return open_image(self.inputs.items[row], self.value_range, side)
        except Unreadable, OSError:
            return None

    def thumbnail(self, row: int, side: int) -> bytes:
        """A row's picture as a WebP of at most `side` pixels each way, or nothing if it cannot be read."""
        if (image := self.picture(row, side)) is None:
            return b""
        image.thumbnail((side, side))
        image.save(buffer := io.BytesIO(), "WEBP", quality=90 if max(image.size) < SMALL else 65, method=1, exif=b"")
        return buffer.getvalue()

    def _lines(self, row: int, count: int | None, length: int | None) -> str:
        """The first `count` of a row's cells, each under its column's name and cut at `length`."""
        cells = [(name, values[row]) for name, values in self._columns.items()]
        lines = [f"{_spelt(name)}: {_cut(_spelt(cell), length or sys.maxsize)}" for name, cell in cells[:count]]
        return "\n".join(lines + ["…"] * (len(lines) < len(cells)))

    @cached_property
    def _has_cells(self) -> bool:
        return self.inputs.is_table or self.inputs.holds_pairs

    @cached_property
    def _columns(self) -> dict[str, Sequence[object]]:
        if self.inputs.is_table and self.inputs.table is not None:
            return {name: column.to_numpy() for name, column in self.inputs.table.items()}
        names = sorted(self.inputs.roles, key=lambda name: self.inputs.roles[name] == "pair")
        halves = zip(*halves_of(self.inputs.items), strict=True)
        return dict(zip(names if len(names) == 2 else ("first", "second"), halves, strict=True))

    @cached_property
    def _all_texts_fit(self) -> bool:
        return self.inputs.kind == "text" and sum(map(len, self.inputs.items)) <= WHOLE_TEXTS


@dataclass
class StoredPreview:
    """The previews that a saved report holds: those of its page."""

    large: dict[str, str]
    small: dict[str, str]

    def __call__(self, row: int, large: bool) -> str:
        found = self.large.get(str(row), "")
        return found if large else self.small.get(str(row)) or _shortened(found)


def _spelt(cell: object) -> str:
    """A cell on one line. An image is its file's name, and one without a name, like a vector, shows nothing."""
    if is_missing(cell):
        return ""
    if isinstance(cell, np.datetime64):
        return str(cell).removesuffix("T00:00:00").replace("T", " ")
    if isinstance(cell, float):
        return f"{cell:.0f}" if cell.is_integer() and abs(cell) < 1e15 else f"{cell:.7g}"
    if isinstance(cell, PurePath):
        return printable(cell.name)
    return " ".join(cell.split()) if isinstance(cell, str) else ""


def _shortened(preview: str) -> str:
    """A large preview in the place of a small one. A thumbnail serves as it is."""
    return preview if preview.startswith("data:image/webp;") else _cut(preview, 3 * SMALL)


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[:limit] + "…"
