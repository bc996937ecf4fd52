"""The benchmark cases in a data folder. `docs/benchmarks.md` gives its layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from graphclean.data.inputs import Inputs, read_inputs
from graphclean.data.tables import read_table
from graphclean.encoders.base import embed
from graphclean.encoders.factory import create_encoder
from graphclean.encoders.text import TextEncoder
from graphclean.errors import InputError
from graphclean.hardware import pick_device

OWN = "own"


@dataclass(frozen=True)
class Case:
    """One data set with one column of labels: `noisy_<noise>`, or the published `label` when `noise` is `own`."""

    folder: Path
    noise: str

    @property
    def name(self) -> str:
        return f"{self.folder.name}/{self.noise}"

    def given(self) -> np.ndarray:
        """The training rows' labels, as class numbers."""
        return self._codes("train", "label" if self.noise == OWN else f"noisy_{self.noise}")

    def truth(self, split: str = "train") -> np.ndarray:
        """The published labels. They serve only for scoring."""
        return self._codes(split, "label")

    def column(self, name: str) -> pd.Series:
        """Any column of the training rows."""
        return _table(self.folder, "train")[name]

    def inputs(self, split: str = "train", rows: int | None = None) -> Inputs:
        """The raw texts or images."""
        table = _table(self.folder, split)[:rows]
        return read_inputs(table["text" if "text" in table else "image"])

    def embeddings(
        self, split: str = "train", layers: Sequence[int] | None = None, rows: int | None = None
    ) -> np.ndarray:
        """The folder's own embeddings if it has them, or else the default encoder's, from the text `layers`."""
        if (stored := self.folder / f"{split}.dinov2-small.npy").exists():
            return np.load(stored)[:rows].astype(np.float32)
        inputs = self.inputs(split, rows)
        encoder, _ = create_encoder(None, inputs)
        if isinstance(encoder, TextEncoder):
            encoder.layers = layers
        return embed(encoder, inputs.items, pick_device(None))[0].cpu().numpy()

    def _codes(self, split: str, column: str) -> np.ndarray:
        classes = pd.Index(sorted(_table(self.folder, "train")["label"].unique()))
        return classes.get_indexer(pd.Index(_table(self.folder, split)[column]))


def find_cases(data: Path) -> list[Case]:
    """Every noisy column of every set in `data`, then the own labels of those sets."""
    folders = sorted({path.parent for pattern in ("*/train.csv", "*/train.parquet") for path in data.glob(pattern)})
    if not folders:
        raise InputError(f"{data} holds no folder with a train.csv or a train.parquet.")
    noisy = [(folder, name) for folder in folders for name in _table(folder, "train") if name.startswith("noisy_")]
    return [Case(folder, name.removeprefix("noisy_")) for folder, name in noisy] + [
        Case(folder, OWN) for folder in dict(noisy)
    ]


@cache
def _table(folder: Path, split: str) -> pd.DataFrame:
    csv = folder / f"{split}.csv"
    return read_table(csv if csv.exists() else csv.with_suffix(".parquet"))
