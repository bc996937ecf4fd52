"""Several annotators' labels, as one list of votes."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from graphclean.data.labels import SUPPORTED, as_values
from graphclean.data.spellings import class_key, is_sign_scale, may_mean_no_label, means_no_label
from graphclean.errors import InputError, some

LONG_COLUMNS = ({"row", "annotator", "label"}, {"task", "worker", "label"})
MAX_VOTES = 50_000_000
MAX_COUNTS = 1_000_000_000
"""The most cells in the annotators' confusion matrices, of which only the labels that each one gives count."""
LEAST_KAPPA = 0.1


@dataclass
class Votes:
    """One entry a vote.

    Attributes:
        row: The position of its row.
        annotator: Its annotator's position in `names`.
        label: Its value, as it came.
        names: The annotators.
        rows: The number of rows, with those that have no vote.
        notices: What was not counted as a vote.
    """

    row: np.ndarray
    annotator: np.ndarray
    label: np.ndarray
    names: pd.Index
    rows: int
    notices: list[str] = field(default_factory=list)

    @classmethod
    def from_lines(cls, row: np.ndarray, annotators: pd.Series, labels: pd.Series, rows: int) -> Votes:
        """From one line a vote. A line without a label is no vote."""
        annotator, names = pd.factorize(as_values(annotators, "annotators"))
        label = as_values(labels, "labels")
        if nameless := int(((annotator < 0) & pd.notna(label)).sum()):
            raise InputError(f"{nameless:,} of the votes have no annotator in {annotators.name!r}. Name one for each.")
        return cls(row, annotator, label, pd.Index(list(names)), rows)._cast()

    @classmethod
    def from_columns(cls, frame: pd.DataFrame) -> Votes:
        """From one column an annotator, which may be sparse."""
        if not frame.columns.is_unique:
            raise InputError(f"The annotators {some(frame.columns[frame.columns.duplicated()])} have several columns.")
        rows, labels = zip(*(_filled(column) for _, column in frame.items()), strict=True)
        annotator = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        votes = cls(np.concatenate(rows), annotator, np.concatenate(labels), frame.columns, len(frame))._cast()
        _refuse_other_targets(votes)
        return votes

    @cached_property
    def majority(self) -> np.ndarray:
        """Each row's commonest label, or `None`. The classes take turns, by row, to win a tie."""
        spelling, spellings = pd.factorize(self.label)
        keys = [str(class_key(value)) for value in spellings]
        classes, code = np.unique(keys, return_inverse=True)
        votes = pd.DataFrame({"row": self.row, "class": code[spelling], "spelling": spelling})
        of_class, of_spelling = (votes.groupby(["row", key])["row"].transform("size") for key in ("class", "spelling"))
        alphabetical = np.argsort(np.argsort([str(value) for value in spellings]))[spelling]
        best = np.lexsort([alphabetical, -of_spelling, (votes["class"] + self.row) % len(classes), -of_class, self.row])
        first = best[np.unique(self.row[best], return_index=True)[1]]
        majority = np.full(self.rows, None, object)
        majority[self.row[first]] = self.label[first]
        return majority

    def take(self, rows: np.ndarray) -> Votes:
        """The votes on some of the rows."""
        position = np.full(self.rows, -1)
        position[rows] = np.arange(len(rows))
        return replace(self, row=position[self.row], rows=len(rows)).where(position[self.row] >= 0)

    def where(self, kept: np.ndarray) -> Votes:
        """Some of the votes."""
        return replace(self, row=self.row[kept], annotator=self.annotator[kept], label=self.label[kept])

    def _cast(self) -> Votes:
        """Without the gaps and the marks for an abstention."""
        votes = self.where(pd.notna(self.label))
        if not 0 < len(votes.row) <= MAX_VOTES:
            raise InputError(f"There are {len(votes.row):,} votes. It needs some, and the limit is {MAX_VOTES:,}.")
        code, values = pd.factorize(votes.label)
        used = np.unique(votes.annotator * len(values) + code)
        if len(used) * len(values) > MAX_COUNTS:
            raise InputError(f"{len(self.names):,} annotators and {len(values):,} classes are too many together.")
        marks = [value for value in values if may_mean_no_label(value)]
        # -1, 0 and 1 are a scale, unless the annotators are rules that each give one class or abstain.
        is_scale = is_sign_scale(values) and len(used) > 2 * len(np.unique(votes.annotator))
        abstentions = [value for value in values if means_no_label(value) or class_key(value) == "abstain"]
        abstentions += marks if len(marks) == 1 and len(values) > 2 and not is_scale else []
        notices = [f"{some([value])} counted as no vote." for value in abstentions]
        is_vote = np.array([value not in abstentions for value in values])
        return replace(votes.where(is_vote[code]), notices=notices)


def split_votes(X: Any, y: Any) -> tuple[Any, Any, Votes | None]:
    """If `y` holds votes or names their columns: `X` without those, the majority, and the votes."""
    is_table = isinstance(X, pd.DataFrame)
    if is_table and isinstance(y, list) and 1 < len(y) != len(X) and all(isinstance(name, str) for name in y):
        y = X[y] if set(y) <= set(X) else y
    if isinstance(y, Votes):
        return X, y.majority, y
    if not isinstance(y, pd.DataFrame) or y.shape[1] < 2:
        return X, y, None
    if any(names <= set(y) for names in LONG_COLUMNS):
        has_index = isinstance(getattr(X, "index", None), pd.Index)
        votes = _of_lines(y, X.index if has_index else pd.RangeIndex(X.shape[0] if hasattr(X, "shape") else len(X)))
        return X, votes.majority, votes
    votes = Votes.from_columns(y)
    X = X.drop(columns=[name for name in y if name in X and X[name].equals(y[name])]) if is_table else X
    return X, pd.Series(votes.majority, y.index, dtype=object), votes


def _of_lines(y: pd.DataFrame, index: pd.Index) -> Votes:
    row, annotator = ("row", "annotator") if LONG_COLUMNS[0] <= set(y) else ("task", "worker")
    if not index.is_unique:
        raise InputError("The index of X repeats, so the votes cannot name rows by it. Reset the index.")
    if (unknown := (positions := index.get_indexer(pd.Index(y[row]))) < 0).any():
        raise InputError(f"The votes name the rows {some(y[row][unknown].unique())}, which X does not have.")
    return Votes.from_lines(positions, y[annotator], y["label"], len(index))


def _filled(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The positions and the values of a column's votes. Beside gaps, pandas has turned any integers into floats."""
    if isinstance(cells := column.array, pd.arrays.SparseArray) and pd.isna(cells.fill_value):
        rows, values = cells.sp_index.indices.astype(np.int64), pd.Series(cells.sp_values)
    else:
        rows, values = np.flatnonzero(column.notna()), column.dropna()
    is_whole = values.dtype.kind == "f" and (values % 1 == 0).all()
    return rows, as_values(values.astype(np.int64) if is_whole else values, "votes")


def _refuse_other_targets(votes: Votes) -> None:
    """Columns without gaps that hardly agree hold several labels a row, such as one flag for each class."""
    if len(votes.row) < votes.rows * len(votes.names):
        return
    code, values = pd.factorize(votes.label)
    codes = code.reshape(len(votes.names), votes.rows)
    shares = np.stack([np.bincount(column, minlength=len(values)) for column in codes]) / votes.rows
    agreement, chance = (codes[1:] == codes[:-1]).mean(), (shares[1:] * shares[:-1]).sum(1).mean()
    are_flags = {str(value).casefold() for value in values} <= {"0", "1", "0.0", "1.0", "false", "true"}
    if not chance or (are_flags and agreement - chance < LEAST_KAPPA * (1 - chance)):
        raise InputError(
            f"The columns {some(votes.names)} agree no more than by chance, so they look like several labels a row "
            f"and not like annotators. {SUPPORTED}"
        )
