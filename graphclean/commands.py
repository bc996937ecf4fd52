"""What the commands do."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.datasets import load_digits

from graphclean.data.columns import Columns
from graphclean.data.dataset import Dataset, load_dataset
from graphclean.errors import InputError
from graphclean.estimator import RobustClassifier, audit
from graphclean.files import refuse_occupied
from graphclean.methods import create_method
from graphclean.noise.synthetic import corrupt, symmetric_matrix
from graphclean.recipes import load_recipe
from graphclean.report.spreadsheet import write_csv
from graphclean.report.summary import notice_lines, summarise
from graphclean.storage import MODEL_FILES
from graphclean.training.checkpoint import remove_checkpoints
from graphclean.training.recipe import Recipe

DEMO_NOISE = 0.15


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
        found = load_recipe(self.recipe) if self.recipe else {"method": create_method("dualgraph"), "recipe": Recipe()}
        if self.method and self.method != found["method"].name:
            found["method"] = create_method(self.method)
        if self.epochs:
            found["recipe"] = replace(found["recipe"], epochs=self.epochs)
        given = {name: value for name in ("encoder", "fine_tune", "device") if (value := getattr(self, name))}
        return found | given | {"random_state": self.seed}


def audit_data(data: Path, out: Path, columns: Columns, choices: Choices, model: Path | None) -> None:
    """Audits a file or folder, on its own or with a saved `model`, and writes `labels.csv` into `out`."""
    result, arguments = out / "labels.csv", choices.arguments()
    _protect(data, result)
    if model:
        fitted = RobustClassifier.load(model, encoder=choices.encoder, device=choices.device)
        dataset = _load(data, _as_fitted(columns, fitted))
        report = fitted.audit(dataset.inputs, _in_classes(dataset.labels, fitted))
    else:
        dataset = _load(data, columns)
        out.mkdir(parents=True, exist_ok=True)
        report = audit(dataset.inputs, dataset.labels, groups=dataset.groups, **arguments)
    report.notices[:0] = dataset.notices
    print(summarise(report, None if dataset.contents is None else dataset.contents.tolist()))
    _write(report.table, dataset, result)


def train(data: Path, out: Path, columns: Columns, choices: Choices, clean_set: Path | None) -> None:
    """Fits a classifier and saves it as `out`. A run that was killed goes on from its checkpoints beside `out`."""
    refuse_occupied(out, MODEL_FILES)
    checkpoints = out.resolve().with_name(f"{out.resolve().name}.checkpoints")
    model = RobustClassifier(**choices.arguments(), checkpoints=checkpoints)
    dataset = _load(data, columns)
    clean = _load(clean_set, replace(columns, group=None, features=dataset.columns.features)) if clean_set else None
    model.fit(dataset.inputs, dataset.labels, groups=dataset.groups)
    if clean:
        model.refine(clean.inputs, _in_classes(clean.labels, model))
    model.save(out)
    remove_checkpoints(checkpoints)
    print(
        *notice_lines(dataset.notices + model.notices_),
        f"Saved a classifier of {len(model.classes_):,} classes in {out}",
        sep="\n",
    )


def predict(model: Path, data: Path, out: Path, columns: Columns, encoder: str | None, device: str | None) -> None:
    """Writes each row's predicted class and its probability to the CSV file `out`."""
    _protect(data, out)
    fitted = RobustClassifier.load(model, encoder=encoder, device=device)
    dataset = _load(data, _as_fitted(columns, fitted), labelled=False)
    report = fitted.audit(dataset.inputs, [None] * len(dataset.inputs.index))
    table = pd.DataFrame(
        {
            "predicted_label": report.table["suggested_label"],
            "probability": report.probabilities.max(axis=1),
            "note": report.table["note"],
        }
    )
    for line in notice_lines(dataset.notices + report.notices):
        print(line)
    _write(table, dataset, out)


def _load(data: Path, columns: Columns, labelled: bool = True) -> Dataset:
    dataset = load_dataset(data, columns, labelled)
    print(dataset.description, flush=True)
    return dataset


def _as_fitted(columns: Columns, model: RobustClassifier) -> Columns:
    """A table of numbers is read by the names of the columns that the model was fitted on."""
    return columns if columns.features else replace(columns, features=list(getattr(model, "feature_names_in_", ())))


def _in_classes(labels: list[Any] | None, model: RobustClassifier) -> list[Any]:
    """A text file has no numbers, so its `1` is the model's class 1, and the other way round."""
    by_text = {str(name): name for name in model.classes_}
    return [by_text.get(str(label), label) if pd.notna(label) else None for label in labels or []]


def _protect(data: Path, result: Path) -> None:
    if result.exists() and data.exists() and result.samefile(data):
        raise InputError(f"{result} is the input, and would be overwritten. Give --out another place.")


def _write(table: pd.DataFrame, dataset: Dataset, path: Path) -> None:
    table = table.rename_axis("id").reset_index()
    write_csv(table if dataset.contents is None else table.join(dataset.contents), path)
    print(f"\nWrote {path}")


def demo(seed: int) -> None:
    """Spoils some labels of scikit-learn's digits, audits them, and prints how many came back."""
    pixels, truth = load_digits(return_X_y=True)
    given = corrupt(truth, symmetric_matrix(10, DEMO_NOISE), seed)
    spoiled = given != truth
    print(f"Spoiled {spoiled.sum()} of the {len(truth):,} labels of scikit-learn's handwritten digits.\n", flush=True)
    report = audit(pixels, given, random_state=seed)
    flagged = (report.table["status"] == "wrong").to_numpy()
    recovered = flagged & spoiled & (report.table["suggested_label"].to_numpy() == truth)
    print(summarise(report))
    print(
        f"\nFound {(flagged & spoiled).sum()} of the {spoiled.sum()} spoiled labels, and recovered the true digit of "
        f"{recovered.sum()}. Flagged {(flagged & ~spoiled).sum()} of the {(~spoiled).sum():,} good labels."
    )
