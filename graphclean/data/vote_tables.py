"""A table of votes, as a table with one line a row and the votes beside it."""

import re
from collections.abc import Collection
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np
import pandas as pd

from graphclean.data.columns import Columns, column_named, obvious_label
from graphclean.data.leaks import left_out_notices
from graphclean.data.votes import Votes
from graphclean.errors import InputError, some

ROW_KEY = re.compile(r"row|item|task|idx|index|u?u?id|.*[_ ]id", re.I)
ANNOTATOR = re.compile(r"(annotator|worker|rater|labell?er)([_ ]?(id|name))?", re.I)
CONSENSUS = re.compile(r"consensus(_\d+)?")


class VoteTable(NamedTuple):
    """One line a row, whose `columns.label` holds the majority.

    Attributes:
        table: The first line of each row, without the votes.
        columns: The user's choice, for that table.
        votes: The votes, if there are any.
        row_of_line: The position of the row of each line that was read.
        notices: What was passed over.
    """

    table: pd.DataFrame
    columns: Columns
    votes: Votes | None
    row_of_line: np.ndarray
    notices: list[str]


def gather_votes(table: pd.DataFrame, columns: Columns, labelled: bool) -> VoteTable:
    """Takes the votes out of `table`, if the user or its format has named their columns."""
    lines, named = np.arange(len(table)), table.attrs.get("votes", {})
    columns = replace(columns, **{option: getattr(columns, option) or name for option, name in named.items()})
    if not (columns.votes or columns.annotator):
        advice = "may name annotators. If each line is one vote, say so with --annotator."
        notices = [f"The column {name!r} {advice}" for name in table if labelled and ANNOTATOR.fullmatch(name)]
        return VoteTable(table, columns, None, lines, notices)
    if columns.votes and columns.annotator:
        raise InputError("Give one --label for each annotator's column, or --annotator with one --label.")

    taken = [column_named(table, name) for name in columns.votes or [str(columns.annotator)]]
    if both := [name for name in columns.examples if column_named(table, name) in taken]:
        raise InputError(f"The column {both[0]!r} cannot hold both votes and examples.")
    reasons = {name: "an earlier consensus" for name in table if CONSENSUS.fullmatch(name) and name not in taken}
    rest = table.drop(columns=[*taken, *reasons])
    if columns.annotator:
        label = column_named(rest, columns.label) if columns.label else obvious_label(rest)
        lines, columns, varying = _rows_of_lines(rest, replace(columns, label=label), _codes(table[taken[0]]))
        votes = Votes.from_lines(lines, table[taken[0]], table[label], int(lines.max()) + 1) if labelled else None
        rest = rest.drop(columns=varying).iloc[np.unique(lines, return_index=True)[1]]
        reasons |= dict.fromkeys(varying, "differs between a row's votes")
    else:
        votes, label = Votes.from_columns(table[taken]), free_name("majority", table.columns)
    rest = rest.assign(**{label: pd.Series(votes and votes.majority, rest.index, dtype=object)})
    notices = left_out_notices(reasons)
    if columns.annotator and not columns.id and len(rest) == len(table):
        notices.append("No two lines have the same example, so each row has one vote. If that is wrong, give --id.")
    return VoteTable(rest, replace(columns, label=label), votes, lines, notices)


def free_name(name: str, taken: Collection[str]) -> str:
    """`name`, or else `name_2` and so on."""
    return next(found for number in count(1) if (found := f"{name}_{number}".removesuffix("_1")) not in taken)


def _rows_of_lines(
    table: pd.DataFrame, columns: Columns, annotators: np.ndarray
) -> tuple[np.ndarray, Columns, list[str]]:
    """Lines are one row if they share an id or, without one, their content. Also gives the columns that then vary."""
    codes = pd.DataFrame({name: _codes(cells) for name, cells in table.items() if name != columns.label})
    keys = (name for name in codes if ROW_KEY.fullmatch(name) and _tells_rows(codes[name], annotators))
    key = column_named(table, columns.id) if columns.id else next(keys, None)
    if key and (missing := int(table[key].isna().sum())):
        raise InputError(f"{missing:,} lines have no id in {key!r}, so it is not clear which rows they vote on.")
    named = columns.resolve(table, find_examples=False)[0]
    content = [key] if key else columns.resolve(table)[0].examples
    lines = codes.groupby(content, sort=False).ngroup().to_numpy()
    first = np.unique(lines, return_index=True)[1][lines]
    varying = [name for name in codes if (codes[name].to_numpy() != codes[name].to_numpy()[first]).any()]
    constant = {*named.examples, named.group, named.split}
    if needed := [name for name in varying if name in constant or name.casefold() in ("text", "image")]:
        line = table[codes[needed[0]].to_numpy() != codes[needed[0]].to_numpy()[first]].iloc[0]
        raise InputError(
            f"The lines of one row differ in {some(needed)}, as for {some(line[content], 1)}. Make them equal, or name "
            "the column that tells the rows apart with --id."
        )
    return lines, replace(columns, id=key), varying


def _tells_rows(key: pd.Series, annotators: np.ndarray) -> bool:
    """A vote's id never repeats, and on a group of rows an annotator votes again and again."""
    return not key.is_unique and pd.MultiIndex.from_arrays([key, annotators]).duplicated().mean() < 0.1


def _codes(cells: pd.Series) -> np.ndarray:
    """Equal for equal cells, vectors and images too, and for texts that differ only in spacing."""

    def key(cell: object) -> object:
        return cell.tobytes() if isinstance(cell, np.ndarray) else " ".join(str(cell).split())

    if not pd.api.types.is_numeric_dtype(cells):
        cells = cells.map(key, na_action="ignore")
    return pd.factorize(cells)[0]
