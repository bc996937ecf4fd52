"""Tables: numbers, categories and dates as columns of features, and any texts, images or vectors beside them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from graphclean.data.frames import Roles
from graphclean.data.inputs import embedded_part
from graphclean.data.spellings import class_key
from graphclean.encoders.base import Encoder, Reading, embed
from graphclean.errors import InputError
from graphclean.graph.tails import fit_tails, shorten_tails
from graphclean.hardware import core_device

LEAST_ROWS, INDICATORS = 3, 384
"""A category gets an indicator if so many rows have it, and it is among so many commonest of the table."""
PART_WIDTH = 128
"""The principal components that are kept of texts, images or vectors."""
TREE_INDICATORS, TREE_COMPONENTS = 96, 8
"""Trees split on the numbers, and on so many of the indicators and of a part's components."""
FURTHEST = 8.0
"""The standard deviations beyond which a number is cut."""
CYCLES = 365.2425, 7, 1
"""In days."""
SAMPLE = 100_000


@dataclass
class Layout:
    """The columns of a table's features.

    Attributes:
        roles: How each column of the table is read.
        origins: By column, the value that its numbers or times count from, so that float32 keeps their digits.
        indicators: The column and the category of each, commonest first. The category of a gap is empty.
    """

    roles: Roles
    origins: dict[str, float] = field(default_factory=dict)
    indicators: list[tuple[str, str]] = field(default_factory=list)


class TableEncoder(Encoder):
    """Standardised numbers, indicators of categories and gaps, and the principal components of each other part.

    It never sees a label. A category that it has not seen has no indicator, and a missing number is the mean.

    Args:
        layout: The columns.
        parts: The encoder of the table's texts, of its images and of its vectors, as far as it has any.
        fitted: The tensors that `fit` finds, by name.
    """

    def __init__(self, layout: Layout, parts: dict[str, Encoder], fitted: dict[str, Tensor]) -> None:
        super().__init__()
        self.layout, self.parts, self.fitted = layout, parts, fitted
        self.source = next((part.source for part in parts.values()), None)

    @classmethod
    def fit(cls, items: Any, roles: Roles, parts: dict[str, Encoder], device: torch.device) -> TableEncoder:
        """From a table that `read_frame` has read, or its matrix if it holds only numbers."""
        encoder = cls(layout := Layout(roles), parts, {})
        frame = encoder._frame(items[:: 1 + len(items) // SAMPLE])
        layout.origins = {name: np.nan_to_num(cells.min()).item() for name, cells in encoder._measures(frame)}
        counts = Counter({(name, key): n for name, keys in encoder._keys(frame) for key, n in Counter(keys).items()})
        common = (cell for cell in sorted(counts) if counts[cell] >= LEAST_ROWS)
        layout.indicators = sorted(common, key=lambda cell: -counts[cell])[:INDICATORS]
        if not (layout.origins or layout.indicators or parts):
            raise InputError(f"The table holds only categories, and none of them is in {LEAST_ROWS} rows or more.")

        numbers = encoder._numbers(frame)
        if numbers.shape[1]:
            tails = fit_tails(numbers.where(~numbers.isnan(), numbers.nanmedian(0).values.nan_to_num()), narrow=True)
            encoder.fitted |= {f"tails.{number}": part for number, part in enumerate(tails) if part is not None}
        numbers = encoder._shortened(numbers)
        mean = numbers.nanmean(0)
        encoder.fitted |= {"mean": mean, "spread": (numbers - mean).square().nanmean(0).sqrt()}
        for kind in parts:
            _, embeddings, _ = encoder._embed_part(kind, frame, device)
            centred = embeddings - embeddings.mean(0)
            axes = torch.linalg.eigh((centred.T @ centred).double()).eigenvectors.flip(1)[:, :PART_WIDTH].float()
            length = (centred @ axes).square().sum(1).mean().sqrt() + 1e-8
            encoder.fitted |= {f"{kind}.mean": embeddings.mean(0), f"{kind}.axes": axes / length}
        return encoder

    def table_columns(self) -> int:
        others = len(self.layout.indicators) + TREE_COMPONENTS * bool(self.parts)
        return len(self.fitted["mean"]) + min(others, TREE_INDICATORS)

    def trainable(self) -> bool:
        return False

    def embed_whole(self, items: Any, device: torch.device) -> tuple[Tensor, Reading]:
        frame, fitted = self._frame(items), self.fitted
        numbers = (self._shortened(self._numbers(frame)) - fitted["mean"]) / fitted["spread"]
        indicators = np.zeros((len(frame), len(self.layout.indicators)), np.float32)
        for name, keys in self._keys(frame):
            own = {key: place for place, (column, key) in enumerate(self.layout.indicators) if column == name}
            places = keys.map(own).dropna()
            indicators[places.index, places.astype(int)] = 1
        plain = [numbers.nan_to_num(0, 0, 0).clamp(-FURTHEST, FURTHEST), torch.from_numpy(indicators)]
        columns = max(1, len(self.layout.origins) + list(self.layout.roles.values()).count("category"))
        features, reading = [block / columns**0.5 for block in plain], Reading()
        # Each part varies about as much as all the plain columns together, since its labels alone tell its worth.
        for kind in self.parts:
            rows, embeddings, notices = self._embed_part(kind, frame, device)
            features.append(torch.zeros(len(frame), fitted[f"{kind}.axes"].shape[1]))
            if len(rows):
                features[-1][rows] = (embeddings - fitted[f"{kind}.mean"]) @ fitted[f"{kind}.axes"]
            reading.notices += notices
        reading.unreadable = dict.fromkeys(frame.index[frame.isna().all(axis=1)].tolist(), "every cell is empty")
        return torch.cat(features, 1).to(core_device(device)), reading

    def _frame(self, items: Any) -> pd.DataFrame:
        if isinstance(items, pd.DataFrame):
            return items[list(self.layout.roles)].reset_index(drop=True)
        return pd.DataFrame(items.toarray() if hasattr(items, "toarray") else items, columns=list(self.layout.roles))

    def _measures(self, frame: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
        """The columns of numbers, and those of times in days."""
        for name, role in self.layout.roles.items():
            if role == "number":
                yield name, frame[name].astype(float)
            elif role.endswith("date"):
                yield name, (frame[name] - pd.Timestamp(0, unit="s")) / pd.Timedelta(days=1)

    def _numbers(self, frame: pd.DataFrame) -> Tensor:
        """The measures, and for a time also its place in the year, the week and the day."""
        columns = []
        for name, cells in self._measures(frame):
            columns.append(cells - self.layout.origins[name])
            if self.layout.roles[name] != "number":
                columns += [wave(2 * np.pi * (cells / days % 1)) for days in CYCLES for wave in (np.sin, np.cos)]
        return torch.tensor(np.array(columns, np.float32).reshape(len(columns), len(frame)).T)

    def _shortened(self, numbers: Tensor) -> Tensor:
        tails = (self.fitted.get(f"tails.{number}") for number in range(3))
        return shorten_tails(numbers, *tails).where(~numbers.isnan(), torch.nan)

    def _keys(self, frame: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
        """Each row's category in each column that has any. In the other columns only a gap is one."""
        for name, role in self.layout.roles.items():
            cells = frame[name]
            if role == "category":
                yield name, cells.map({cell: class_key(cell) for cell in cells.dropna().unique()}).fillna("")
            else:
                yield name, pd.Series("", cells.index[cells.isna()])

    def _embed_part(self, kind: str, frame: pd.DataFrame, device: torch.device) -> tuple[np.ndarray, Tensor, list[str]]:
        """The rows whose part of this kind can be read, its embeddings, and notices."""
        part = embedded_part(frame, self.layout.roles, kind)
        if part is None:
            return np.empty(0, int), torch.empty(0, 0), []
        embeddings, reading = embed(self.parts[kind], part.items, device)
        if unreadable := reading.unreadable:
            reading.notices.append(
                f"{len(unreadable):,} of the rows are judged without their {kind}, which cannot be read. "
                f"The first: {next(iter(unreadable.values()))}."
            )
        readable = reading.readable(len(embeddings))
        return part.index.to_numpy()[readable], embeddings[readable].cpu(), reading.notices
