"""Which columns of a table hold the labels, the examples and the ids."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from graphclean.data.images import is_image_name
from graphclean.data.splits import is_split
from graphclean.errors import InputError, some

LABEL_NAMES = ("label", "labels", "class", "category", "target", "intent", "sentiment", "topic", "species", "y")
TEXT_NAMES = ("text", "sentence", "content", "review", "message", "body", "comment", "question", "utterance")
ID_NAMES = ("id", "uid", "uuid", "idx", "index", "row_id")
NOT_A_FEATURE = re.compile(r"label|target|^class|^noisy|(^|[_ ])id$|^unnamed|^__index", re.IGNORECASE)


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

    def resolve(self, table: pd.DataFrame, labelled: bool = True, find_examples: bool = True) -> "Columns":
        """The same choice with the obvious columns filled in, under the table's own spelling."""
        if sum(map(bool, (self.text, self.image, self.features))) > 1:
            raise InputError("Name only one of --text, --image and --features.")
        found = Columns(
            _named(table, self.label, "--label") if self.label else _obvious_label(table) if labelled else None,
            [_named(table, name, "--text") for name in self.text],
            self.image and _named(table, self.image, "--image"),
            [_named(table, name, "--features") for name in self.features],
            _named(table, self.id, "--id") if self.id else _obvious_id(table),
            self.group and _named(table, self.group, "--group"),
            _obvious_split(table),
        )
        if found.label in (*found.text, *found.features):
            raise InputError(f"The column {found.label!r} cannot be both the label and the example.")
        if find_examples and not (found.text or found.image or found.features):
            found._find_examples(
                table.drop(columns=[name for name in (found.label, found.id, found.group, found.split) if name])
            )
        return found

    def describe(self) -> str:
        """Which columns were taken, in one line."""
        taken = {role: [value] if isinstance(value, str) else value for role, value in vars(self).items() if value}
        return "Columns: " + "; ".join(f"{role} {some(names)}" for role, names in taken.items()) + "."

    def _find_examples(self, table: pd.DataFrame) -> None:
        samples = {name: values for name in table if (values := table[name].dropna().head(200).tolist())}
        if not samples:
            raise InputError("The table has no filled column of texts, images or numbers beside its labels.")
        images = [name for name, values in samples.items() if _mostly(values, _is_image)]
        vectors = [name for name, values in samples.items() if _mostly(values, _is_vector)]
        rest = [name for name in samples if not NOT_A_FEATURE.search(name) and name.casefold() not in LABEL_NAMES[:5]]
        numbers = [name for name in rest if _mostly(samples[name], _is_number)]
        named = [name for name in samples if name.casefold() in TEXT_NAMES and name not in numbers]
        prose = [
            name
            for name in rest
            if _mostly(samples[name], lambda value: isinstance(value, str) and " " in value.strip())
        ]
        texts = (
            [name for name in named if name.casefold() == "text"]
            or named
            or prose
            or [name for name in rest if len(rest) == 1 and not numbers]
        )
        stored = [name for name in images if not isinstance(samples[name][0], str)]
        images, texts = stored or images, [name for name in texts if name not in images + vectors]
        if len(images) == 1 and not (named and not stored):
            self.image = images[0]
        elif len(vectors) == 1 and not images and not texts:
            self.features = vectors
        elif len(texts) == 1 and not images and (named or len(numbers) < 2):
            self.text = texts
        elif numbers and len(numbers) == len(rest) and not images:
            self.features = numbers
        else:
            raise InputError(
                f"It is not clear which of the columns {some(table.columns, 20)} hold the examples. "
                "Name them with --text, --image or --features."
            )


def _named(table: pd.DataFrame, name: str, option: str) -> str:
    matches = [name] if name in table else [column for column in table if column.casefold() == name.strip().casefold()]
    if len(matches) != 1:
        raise InputError(f"There is no column {name!r}. Give {option} one of {some(table.columns, 20)}.")
    return matches[0]


def _obvious_label(table: pd.DataFrame) -> str:
    for names in (LABEL_NAMES[:1], LABEL_NAMES[1:-1], LABEL_NAMES[-1:]):
        if matches := [column for column in table if column.casefold() in names]:
            break
    if len(matches) != 1:
        raise InputError(
            f"It is not clear which of the columns {some(table.columns, 20)} holds the labels. Name it with --label."
        )
    return matches[0]


def _obvious_id(table: pd.DataFrame) -> str | None:
    candidates = (column for column in table if column.casefold() in ID_NAMES)
    return next((column for column in candidates if table[column].is_unique and not table[column].hasnans), None)


def _obvious_split(table: pd.DataFrame) -> str | None:
    named = (column for column in table if column.casefold() in ("split", "set", "subset", "partition"))
    return next((column for column in named if any(map(is_split, table[column].dropna().astype(str).unique()))), None)


def _mostly(values: list[object], test: Callable[[object], bool]) -> bool:
    return sum(map(test, values)) > len(values) / 2


def _is_image(value: object) -> bool:
    return (
        isinstance(value, bytes)
        or (isinstance(value, dict) and "bytes" in value)
        or (isinstance(value, str) and is_image_name(value))
    )


def _is_vector(value: object) -> bool:
    return isinstance(value, np.ndarray | list) and np.asarray(value).dtype.kind == "f"


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) or (
        isinstance(value, str) and bool(re.fullmatch(r"\s*[+-]?[\d.,]+(e[+-]?\d+)?\s*", value, re.IGNORECASE))
    )
