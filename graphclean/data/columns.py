"""Which columns of a table hold the labels, the examples and the ids."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pandas as pd

from graphclean.data.frames import TEXT_NAMES, Roles, role_of, roles_of
from graphclean.data.kinds import ColumnKind, column_kind, url_error
from graphclean.data.leaks import left_out_notices, spells_row_numbers
from graphclean.data.pairs import pair_among
from graphclean.data.splits import are_splits, is_split, words_of
from graphclean.data.usable import KEY, unfit_columns, uninformative, unusable_columns
from graphclean.errors import InputError, some

CLASS_NAMES = ("labels", "class", "category", "target", "intent", "sentiment", "topic", "species", "outcome")
LABEL_NAMES = ("label", *CLASS_NAMES, "y")
ID_NAMES = ("id", "uid", "uuid", "idx", "index", "row_id")
SPLIT_NAMES = ("split", "set", "subset", "partition")


class Advice(NamedTuple):
    """How the caller settles an unclear column: with an option of a command, or with an argument in Python."""

    label: str = "Name it with --label."
    examples: str = "Name them with --text, --image or --features."


OPTIONS = Advice()
ARGUMENTS = Advice("Give its name as y.", "Pass those columns as X, and the labels as y.")


@dataclass
class Columns:
    """The user's choice of columns. What is left out is found by `resolve`."""

    label: str | None = None
    text: Sequence[str] = ()
    image: str | None = None
    features: Sequence[str] = ()
    id: str | None = None
    group: str | None = None
    split: str | None = None
    text_pair: str | None = None
    votes: Sequence[str] = ()
    annotator: str | None = None

    @property
    def examples(self) -> list[str]:
        """The columns that hold the examples."""
        return list(dict.fromkeys(filter(None, [self.image, *self.text, self.text_pair, *self.features])))

    def roles(self, table: pd.DataFrame) -> Roles:
        """How to read each of those columns."""
        named: Roles = dict.fromkeys(self.text, "text")
        named |= {self.text_pair: "pair"} if self.text_pair else {}
        named |= {self.image: "image"} if self.image else {}
        if not named:
            return roles_of(table[self.features])
        return {name: role_of(table[name]) for name in self.features} | named

    def resolve(
        self, table: pd.DataFrame, labelled: bool = True, find_examples: bool = True, advice: Advice = OPTIONS
    ) -> tuple[Columns, list[str]]:
        """The same choice with the obvious columns filled in, and a notice that names those that are left out."""
        if self.text_pair and not self.text:
            raise InputError("--text-pair names the second half of each pair. Name the first with --text.")
        found = Columns(
            self.label and column_named(table, self.label),
            [column_named(table, name) for name in self.text],
            self.image and column_named(table, self.image),
            [column_named(table, name) for name in self.features],
            column_named(table, self.id) if self.id else _obvious_id(table),
            self.group and column_named(table, self.group),
            text_pair=self.text_pair and column_named(table, self.text_pair),
        )
        if labelled and not found.label:
            found.label = obvious_label(table[found._others(table)], advice, find_examples)
        if found.label in found.examples:
            raise InputError(f"The column {found.label!r} cannot be both the label and the example.")
        found.split = obvious_split(table[found._others(table)])
        reasons = dict[str, str]()
        if find_examples and not found.examples:
            found, reasons = found._with_examples(table, advice)
        images = (name for name in found.features if column_kind(table[name]) == "image")
        found.image = found.image or next(images, None)
        return found, left_out_notices({name: reasons.get(name, "not used") for name in found._others(table)})

    def describe(self) -> str:
        """Which columns were taken, in one line."""
        taken = {role: [value] if isinstance(value, str) else value for role, value in vars(self).items() if value}
        return "Columns: " + "; ".join(f"{role} {some(names)}" for role, names in taken.items()) + "."

    def _others(self, table: pd.DataFrame) -> list[str]:
        taken = {self.label, self.id, self.group, self.split, *self.examples}
        return [name for name in table if name not in taken]

    def _with_examples(self, table: pd.DataFrame, advice: Advice) -> tuple[Columns, dict[str, str]]:
        others, labels = table[self._others(table)], table[self.label] if self.label else None
        reasons = unfit_columns(others, labels)
        kinds = {name: column_kind(table[name]) for name in others if name not in reasons}
        if not kinds:
            raise InputError("The table has no filled column of texts, images or numbers beside its labels.")
        remarks = {name: why for name, kind in kinds.items() if (why := uninformative(kind, table[name]))}
        if len(remarks) < len(kinds):
            reasons |= remarks
        if found := _examples(table, {name: kind for name, kind in kinds.items() if name not in reasons}):
            return replace(self, **{role: names for role, names in vars(found).items() if names}), reasons
        unusable = unusable_columns(others, labels)
        roles = [role_of(others[name]) for name in others if name not in unusable]
        if roles.count("image") > 1 or roles.count("vector") > 1 or set(roles) <= {"text", "image"}:
            raise InputError(
                f"It is not clear which of the columns {some(kinds, 20)} hold the examples. {advice.examples}"
            )
        return replace(self, features=[name for name in others if name not in unusable]), unusable


def _examples(table: pd.DataFrame, kinds: dict[str, ColumnKind]) -> Columns | None:
    """The columns of examples among those of `kinds`, if they are clearly of one kind."""

    def of_kind(*wanted: ColumnKind) -> list[str]:
        return [name for name, kind in kinds.items() if kind in wanted]

    images, vectors, numbers, strings = of_kind("image"), of_kind("vector"), of_kind("number"), of_kind("word", "prose")
    measured = [name for name in numbers if not spells_row_numbers(name, table[name])]
    named = [name for name in strings if name.casefold() in TEXT_NAMES]
    stored = [name for name in images if not isinstance(table[name].dropna().iloc[0], str)]
    if images:
        is_clear = len(stored) == 1 or (len(images) == 1 and not named)
        return Columns(image=(stored or images)[0]) if is_clear else None
    if (pair := pair_among(strings)) and _is_about_pair(table[list(pair)], len(measured)):
        return Columns(text=pair[:1], text_pair=pair[1])
    prose = [name for name in of_kind("prose") if len(kinds) == 1 or role_of(table[name]) == "text"]
    if len(prose) == 1 and not named and "name" in words_of(prose[0]) and measured:
        return None
    if named or prose:
        text = _main_text(table, named, prose)
        return Columns(text=[text]) if text and (len(measured) < 2 or _outweighs_numbers(table[text])) else None
    categories = [name for name in strings if not table[name].astype(str).is_unique] + of_kind("date")
    if vectors:
        return Columns(features=vectors) if len(vectors) == 1 else None
    if measured:
        return None if categories else Columns(features=numbers)
    if urls := of_kind("url"):
        raise url_error(f"The column {urls[0]!r}")
    if len(strings) == 1 and not of_kind("date"):
        return Columns(text=strings)
    return Columns(features=list(kinds)) if len(kinds) in (1, len(numbers)) else None


def _main_text(table: pd.DataFrame, named: list[str], prose: list[str]) -> str | None:
    """The one column of texts, unless it has rivals."""
    if main := [name for name in named if name.casefold() == "text"]:
        return main[0]
    if len(main := named or prose) != 1:
        return None
    lengths = {name: table[name].astype(str).str.len().mean() for name in {*main, *prose}}
    return main[0] if lengths[main[0]] == max(lengths.values()) else None


def _is_about_pair(halves: pd.DataFrame, numbers: int) -> bool:
    """`question1` and `question2` are the examples. `address1` and `address2` beside numbers are two of many."""
    is_named = halves.columns[0].casefold().startswith((*TEXT_NAMES, "premise"))
    return "pair" in roles_of(halves).values() and (is_named or numbers < 2)


def _outweighs_numbers(texts: pd.Series) -> bool:
    """Numbers beside a varied `review` describe it. Beside a `comment` or a `name`, they may be the examples."""
    name = str(texts.name).casefold()
    return name == "text" or (name in TEXT_NAMES and name != "comment" and texts.astype(str).nunique() > len(texts) / 2)


def column_named(table: pd.DataFrame, name: str) -> str:
    matches = (
        [name] if name in table else [column for column in table if str(column).casefold() == name.strip().casefold()]
    )
    if len(matches) != 1:
        raise InputError(f"There is no column {name!r}. The columns are {some(table.columns, 20)}.")
    return matches[0]


def obvious_label(table: pd.DataFrame, advice: Advice = OPTIONS, holds_examples: bool = True) -> str:
    """The column that is named as labels usually are."""

    def called(*names: str) -> list[str]:
        return [column for column in table if column.casefold() in names]

    unkeyed = [name for name in table if not KEY.search(name)]
    is_coordinate = len(unkeyed) > 2 and any(column_kind(table[name]) == "number" for name in called("x", "z"))
    matches = called("label") or called(*CLASS_NAMES) or ([] if is_coordinate else called("y"))
    if len(matches := matches or ([] if holds_examples else unkeyed)) != 1:
        raise InputError(
            f"It is not clear which of the columns {some(table.columns, 20)} holds the labels. {advice.label}"
        )
    return matches[0]


def _obvious_id(table: pd.DataFrame) -> str | None:
    candidates = (column for column in table if column.casefold() in ID_NAMES)
    return next((column for column in candidates if table[column].is_unique and not table[column].hasnans), None)


def obvious_split(table: pd.DataFrame) -> str | None:
    """A column that is called so and names a split or, whatever it is called, names nothing but splits."""
    for name in sorted(table, key=lambda name: name.casefold() not in SPLIT_NAMES):
        if column_kind(table[name]) not in ("word", "prose"):
            continue
        values = table[name].dropna().astype(str).unique()
        if name.casefold() in SPLIT_NAMES:
            if any(map(is_split, values)) or are_splits(values):
                return name
        elif len(values) > 1 and all(map(is_split, values)):
            return name
    return None
