"""What the offline page holds: every row if they fit, and otherwise the start of each list."""

import hashlib
import json
from itertools import zip_longest
from typing import Any

import numpy as np

from graphclean.report.previews import StoredPreview
from graphclean.report.report import Report
from graphclean.review import figures
from graphclean.review.catalogue import Catalogue

QUEUE = 1000
EXTRAS = 150
"""How many outliers, unlabelled and unreadable rows come before the last suspects."""
ROW_BYTES, NEIGHBOUR_BYTES = 17_000_000, 4_000_000
"""The room for rows with their previews, and for the small previews of neighbours that are not among them."""
RECORD_BYTES = 270


def stored_previews(report: Report) -> StoredPreview:
    """The previews that the report's page holds."""
    return _held_rows(Catalogue(report, QUEUE))[1]


def offline_data(catalogue: Catalogue) -> dict[str, Any]:
    """The rows, lists and figures of the offline page."""
    rows, previews = _held_rows(catalogue)
    is_held = np.isin(np.arange(len(catalogue.given)), rows)
    verified = catalogue.verified()
    return {
        "rows": catalogue.records(sorted(rows)),
        "lists": {name: listed[is_held[listed]].tolist() for name, listed in catalogue.lists.items()},
        "absent": {name: _tally(catalogue, listed[~is_held[listed]]) for name, listed in catalogue.lists.items()},
        "earlier": catalogue.identities(list(verified)) | {"decision": list(verified.values())},
        "overview": figures.overview(catalogue),
        "map": figures.map_points(catalogue, figures.map_places(catalogue.report)),
        **vars(previews),
    }


def storage_key(data: dict[str, Any]) -> str:
    """The name under which the browser keeps a page's decisions. Pages share it only if they hold the same."""
    return hashlib.sha256(json.dumps(data).encode()).hexdigest()[:16]


def _by_priority(catalogue: Catalogue) -> list[int]:
    """Every row: those of the lists in turn, and then the others, likeliest error first."""
    lists, status = catalogue.lists, catalogue.facets["status"]
    first: list[np.ndarray | list[int]] = [
        lists["queue"],
        lists["errors"],
        list(catalogue.verified()),
        lists["outliers"][:EXTRAS],
        lists["duplicates"],
        *(np.flatnonzero(status == name)[:EXTRAS] for name in ("unlabelled", "unreadable")),
    ]
    in_turn = (int(row) for turn in zip_longest(*first) for row in turn if row is not None)
    return list(dict.fromkeys([*in_turn, *lists["all"].tolist()]))


def _held_rows(catalogue: Catalogue) -> tuple[list[int], StoredPreview]:
    previews = catalogue.report.previews

    def fill(rows: list[int], large: bool, room: int) -> dict[int, str]:
        shown = {}
        for row in rows:
            if room <= 0:
                break
            shown[row] = previews.show(row, large)
            room -= _size(shown[row]) + RECORD_BYTES * large
        return shown

    large = fill(_by_priority(catalogue), True, ROW_BYTES)
    neighbours = dict.fromkeys(previews.neighbours[list(large)].ravel().tolist())
    small = fill([row for row in neighbours if row >= 0 and not large.get(row)], False, NEIGHBOUR_BYTES)
    stores = ({str(row): preview for row, preview in shown.items() if preview} for shown in (large, small))
    return list(large), StoredPreview(*stores)


def _size(preview: str) -> int:
    """The bytes that `preview` takes in the page, where each `<` is spelt with six."""
    return len(preview.encode(errors="replace")) + 5 * preview.count("<")


def _tally(catalogue: Catalogue, rows: np.ndarray) -> dict[str, list[Any]]:
    """How many of `rows` pass each combination of the filters, so that the page's counts are those of the data."""
    facets = catalogue.facets.iloc[rows]
    counts = facets.groupby(list(facets), observed=True).size().reset_index(name="count")
    return {str(name): column.tolist() for name, column in counts.items()}
