"""The options that several commands share, and the tables that they write."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import graphclean
from graphclean.data.columns import Columns
from graphclean.data.dataset import Dataset, load_dataset
from graphclean.data.labels import as_values
from graphclean.data.writing import write_table
from graphclean.methods import create_method
from graphclean.recipes import load_recipe
from graphclean.training.recipe import Recipe

TABLE, PAGE, SUMMARY, ANNOTATORS = "labels.csv", "report.html", "summary.json", "annotators.csv"


@dataclass
class Data:
    """The options that say what to read."""

    path: Path
    columns: Columns
    labels: Path | None = None

    def load(self, labelled: bool = True, model: graphclean.RobustClassifier | None = None) -> Dataset:
        """Reads the data, by the columns of any fitted `model`, and says what it took."""
        dataset = load_dataset(self.path, self.columns, self.labels, labelled, model.schema_ if model else None)
        print(dataset.description, flush=True)
        if model:  # A text file has no numbers, so its `1` is the model's class 1, and the other way round.
            by_text = {str(name): name for name in model.classes_}

            def spelt(labels: np.ndarray) -> np.ndarray:
                return as_values(
                    [label if label is None else by_text.get(str(label), label) for label in labels], "labels"
                )

            dataset.labels = spelt(dataset.labels)
            dataset.votes = dataset.votes and replace(dataset.votes, label=spelt(dataset.votes.label))
        return dataset


@dataclass
class Choices:
    """The options that say how to train. What is given overrides the recipe's file."""

    method: str | None = None
    encoder: str | None = None
    fine_tune: bool = False
    recipe: Path | None = None
    epochs: int | None = None
    seed: int = 0
    device: str | None = None

    def arguments(self) -> dict[str, Any]:
        """For `audit` and `RobustClassifier`."""
        found: dict[str, Any] = (
            load_recipe(self.recipe) if self.recipe else {"method": create_method("dualgraph"), "recipe": Recipe()}
        )
        if self.method and self.method != found["method"].name:
            found["method"] = create_method(self.method)
        if self.epochs:
            found["recipe"] = replace(found["recipe"], epochs=self.epochs)
        given = {name: value for name in ("encoder", "fine_tune", "device") if (value := getattr(self, name))}
        return found | given | {"random_state": self.seed}


def write_rows(table: pd.DataFrame, dataset: Dataset, path: Path) -> None:
    """Writes a table about the rows of `dataset`, with the id and the text or path of each."""
    table = table.rename_axis("id").reset_index()
    table = table.astype({name: object for name in table if name == "id" or name.endswith("_label")})  # Never rounded.
    write_table(table if dataset.contents is None else table.join(dataset.contents), path)
    print(f"\nWrote {path}")
