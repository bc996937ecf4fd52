"""What an audit returns."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
lazy import networkx as nx
lazy from scipy import sparse

lazy from graphclean.report.previews import Previews
lazy from graphclean.report.storage import load_report, save_report
lazy from graphclean.report.summary import summarise, summarise_as_html
lazy from graphclean.review.page import write_page

NOT_JUDGED = "not judged: "
"""How the note starts of a row whose label stands because nothing can be said about it."""
STATUSES = ("wrong", "review", "ok", "unlabelled", "unreadable", "dropped")
RECENT_ANSWERS = 50
MEASURING_ANSWERS = 200


def sparse_frame(matrix: sparse.sparray, index: pd.Index, classes: pd.Index) -> pd.DataFrame:
    """`matrix` as a sparse frame. What it does not store is zero, where pandas would make it NaN."""
    return pd.DataFrame.sparse.from_spmatrix(matrix, index, classes).fillna(0)


class Progress(NamedTuple):
    """How far a review has come.

    Attributes:
        answers: The number of verified rows.
        wrong_left: The number of labels that are probably still wrong after taking every suggestion.
        wrong_left_interval: Its 95% interval.
        recent_gain: By how many the last 50 answers have lowered that number.
    """

    answers: int
    wrong_left: float
    wrong_left_interval: tuple[float, float]
    recent_gain: float


@dataclass(repr=False, eq=False)
class Report:
    """Which labels are wrong, what they should be, and how sure that is.

    Attributes:
        table: One row an example, in the input's order. `docs/python.md` describes the columns.
        probabilities: Held-out class probabilities, from each row's features alone. The columns are the classes.
            For a large set with many classes the frame is sparse, and holds each row's label and likeliest classes.
        noise_matrix: The estimated share of each true class (down) that was given each label (across).
        noise_rate: The estimated share of wrong labels. Errors that annotators make alike on similar examples look
            like the truth, so this is a lower estimate until rows are verified.
        noise_interval: Once rows are verified, a 95% interval for `noise_rate`.
        notices: What the user should know about this run.
        previews: The neighbours and previews that the page shows.
        progress: Once rows are verified, how many wrong labels are probably left.
        queue_order: The positions of the whole `queue`.
        annotators: Given votes, one row an annotator, least accurate first. `docs/annotators.md` describes it.

    Example:
        >>> X, y = sklearn.datasets.load_iris(return_X_y=True)
        >>> y[0] = 2
        >>> report = graphclean.audit(X, y)
        >>> report.table["status"][0], int(report.table["suggested_label"][0])
        ('wrong', 0)
    """

    table: pd.DataFrame
    probabilities: pd.DataFrame
    noise_matrix: pd.DataFrame
    noise_rate: float
    noise_interval: tuple[float, float] | None
    notices: list[str]
    previews: Previews
    progress: Progress | None = None
    queue_order: np.ndarray | None = None
    annotators: pd.DataFrame | None = None

    def noise_statement(self) -> str:
        """What is known of the share of wrong labels, in a sentence or two."""
        if self.noise_interval is None:
            answers = min(MEASURING_ANSWERS, len(self.table))
            return (
                f"Estimated noise: at least {self.noise_rate:.1%} of the labels. Errors that are made alike on similar "
                f"examples cannot be seen without answers: about {answers} would measure the rate."
            )
        low, high = self.noise_interval
        answers = self.table["verified"].sum()
        return (
            f"Estimated noise: {self.noise_rate:.1%} of the labels "
            f"(95% interval {low:.1%} to {high:.1%}, from {answers:,} verified rows)."
        )

    def probability_matrix(self) -> np.ndarray | sparse.csr_array:
        """`probabilities` as an array, which is sparse if they are."""
        frame = self.probabilities
        return sparse.csr_array(frame.sparse.to_coo()) if hasattr(frame, "sparse") else frame.to_numpy()

    def ranking(self) -> np.ndarray:
        """The positions of the unverified `wrong` and `review` rows, likeliest error first."""
        rows = np.flatnonzero(self.table["status"].isin(["wrong", "review"]) & ~self.table["verified"])
        return rows[np.argsort(-self.table["error_probability"].to_numpy()[rows], kind="stable")]

    def queue(self, length: int = 200) -> np.ndarray:
        """The positions of the next rows to verify: those whose answers are expected to mend the most labels.

        It takes in unlabelled rows. Without a `queue_order`, the labels that are most in doubt come first.
        """
        table, rows = self.table, self.queue_order
        if rows is None:
            rows = (table["error_probability"] - 0.5).abs().to_numpy().argsort(kind="stable")
        is_open = ~table["verified"] & (table["status"] != "unreadable")
        return rows[is_open.to_numpy()[rows]][: max(0, length)]

    def to_html(self, path: str | PathLike[str], name: str | None = None) -> None:
        """Writes the review page: one file that works offline. `name` is what its title calls the data."""
        write_page(self, Path(path).expanduser(), name)

    def to_networkx(self) -> nx.DiGraph:
        """A node for each row, by position, with its `id` and its columns, and an edge from each of its neighbours.

        An edge has its `rank` among the row's from 0 and, if the method learnt one, its `weight`.
        """
        graph, records = nx.DiGraph(), self.table.rename_axis("id").reset_index().to_dict("records")
        graph.add_nodes_from(
            (row, {key: value for key, value in record.items() if pd.notna(value)})
            for row, record in enumerate(records)
        )
        rows, ranks = np.nonzero(self.previews.neighbours >= 0)
        edges = list(zip(self.previews.neighbours[rows, ranks].tolist(), rows.tolist(), strict=True))
        graph.add_edges_from((*edge, {"rank": rank}) for edge, rank in zip(edges, ranks.tolist(), strict=True))
        if (weights := self.previews.weights) is not None:
            nx.set_edge_attributes(graph, dict(zip(edges, weights[rows, ranks].tolist(), strict=True)), "weight")
        return graph

    def save(self, folder: str | PathLike[str]) -> None:
        """Writes `report.json` and `arrays.safetensors`, with the texts or thumbnails that the page shows."""
        save_report(self, Path(folder))

    @staticmethod
    def load(folder: str | PathLike[str]) -> Report:
        """Reads a saved report."""
        return load_report(Path(folder).expanduser())

    def __repr__(self) -> str:
        return summarise(self)

    def _repr_html_(self) -> str:
        return summarise_as_html(self)
