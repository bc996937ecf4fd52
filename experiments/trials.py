"""One fit of one method on one case, and its scores."""

import inspect
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

import graphclean
from experiments import noise
from experiments.cases import OWN, Case
from experiments.runner import Figures, Job, digest
from graphclean.data.inputs import Inputs, read_inputs
from graphclean.encoders.base import Encoder
from graphclean.errors import InputError
from graphclean.model.settings import has_epochs
from graphclean.noise.synthetic import open_set
from graphclean.training.examples import Examples
from graphclean.training.network import Network

NO_CLASS = -2
NEEDS_ENCODER = "This experiment needs an encoder to train. Name one with --encoder."
WATCHED_ROWS = 1000
"""The wrong labels on which memorisation is measured after each epoch."""


@dataclass(frozen=True)
class Trial:
    """All that a fit depends on. Only the fields `genie`, `verified` and `refine` let a true label reach the training.

    Attributes:
        method: A name from `list_methods()`, or `module:name`.
        options: The method's.
        encoder: By default, heads on the case's frozen embeddings.
        outsiders: The set that open-set noise takes its examples from.
        genie: Hand the method the true noise matrix.
        reserve: The size of the clean set, which is kept apart from the training rows.
        refine: Fine-tune on that set, or without one on the verified rows.
        verified: Tell the true label of so many training rows, drawn at random by the seed.
        curves: Score after each epoch too.
        probe: Adds figures about the fitted model.
    """

    case: Case
    seed: int
    method: str
    options: dict[str, Any] = field(default_factory=dict)
    encoder: str | None = None
    fine_tune: bool = False
    recipe: graphclean.Recipe = field(default_factory=graphclean.Recipe)
    rows: int | None = None
    test_rows: int | None = None
    device: str | None = None
    outsiders: str = ""
    genie: bool = False
    reserve: int = 0
    refine: bool = False
    verified: int = 0
    curves: bool = False
    probe: Callable[[Fitted], Figures] | None = None

    def job(self, **labels: Any) -> Job:
        """This trial for the runner. Its settings hold the source of the method, wherever that lives."""
        homes: list[Any] = [
            kind for kind in type(find_method(self.method)).__mro__ if issubclass(kind, graphclean.Method)
        ]
        if ":" in self.method:
            homes.append(import_module(self.method.partition(":")[0]))
        settings = asdict(self) | {
            "case": self.case.name,
            "options": {name: getattr(value, "__qualname__", value) for name, value in self.options.items()},
            "probe": self.probe and self.probe.__name__,
            "source": digest(Path(inspect.getfile(home)) for home in homes),
        }
        return Job(self.run, {"case": self.case.name, "method": self.method, "seed": self.seed} | labels, settings)

    def run(self) -> Figures:
        """Fits, and scores on the test rows. Shares are percentages, and seconds are the processor's."""
        train, clean, test = self.data()
        verified = None
        if self.verified:
            verified, checked = np.full(len(train.given), None), self._draw_known(train, self.verified)
            verified[checked] = train.truth[checked]
            clean = clean if self.reserve else train.take(checked)

        options = self.options | ({"matrix": train.noise_matrix()} if self.genie else {})
        method = graphclean.create_method(find_method(self.method), **options)
        loops = has_epochs(method, self.encoder, self.fine_tune)
        model = graphclean.RobustClassifier(
            method, self.encoder, self.fine_tune, self.seed, recipe=self.recipe if loops else None, device=self.device
        )
        watch, start = Curves(train, test) if self.curves and loops else None, time.process_time()
        model.fit(train.x, train.given, verified, watch=watch)
        if self.refine:
            model.refine(clean.x, clean.truth, graphclean.Recipe(augment=self.recipe.augment))
        figures: Figures = {
            "seconds": time.process_time() - start,
            "rows": len(train.given),
            "wrong": train.wrong_share(),
        }
        figures |= scores(model, test)
        if self.curves:
            figures |= Curves.summary(model)
        return figures | (self.probe(Fitted(model, train, test)) if self.probe else {})

    def data(self) -> tuple[Rows, Rows, Rows]:
        """The training rows, the clean set and the test rows. A set without those holds back its last fifth."""
        train = self._train()
        if any(self.case.folder.glob("test.*")):
            return *self._set_apart(train), self._split("test", self.test_rows)
        rows, cut = np.arange(len(train.given)), 4 * len(train.given) // 5
        return *self._set_apart(train.take(rows[:cut])), train.take(rows[cut:][train.truth[cut:] >= 0])

    def _set_apart(self, rows: Rows) -> tuple[Rows, Rows]:
        """The rows to train on, and the clean set: the folder's own if it has one."""
        labelled = np.flatnonzero(rows.given >= 0)
        if self.reserve and any(self.case.folder.glob("clean.*")):
            return rows.take(labelled), self._split("clean", self.reserve)
        apart = self._draw_known(rows, self.reserve)
        return rows.take(np.setdiff1d(labelled, apart)), rows.take(apart)

    def _draw_known(self, rows: Rows, count: int) -> np.ndarray:
        known = np.flatnonzero(rows.truth >= 0)
        if count > len(known):
            raise InputError(f"{count:,} true labels are to be trusted, and only {len(known):,} are at hand.")
        return np.random.default_rng(self.seed).permutation(known)[:count]

    def _split(self, split: str, rows: int | None) -> Rows:
        truth = self.case.truth(split)
        given = self.case.given(self.seed) if split == "train" else truth
        classes = pd.Series(np.where(truth < 0, given, truth))
        if rows and 2 * classes[:rows].nunique() < min(classes.nunique(), rows / 2):
            raise InputError(f"The first {rows:,} rows of {split} miss most classes. Shuffle the table, or use it all.")
        return Rows(_inputs(self.case.folder, split, rows, self.encoder is None), given[:rows], truth[:rows])

    def _train(self) -> Rows:
        train, (kind, level) = self._split("train", self.rows), noise.parse(self.case.noise)
        if kind != "open" or level is None:
            return train
        source = self.case.folder.parent / self.outsiders
        if not self.outsiders or not source.exists():
            raise InputError("Open-set noise needs the script mentormix, and the set that its --outsiders names.")
        outsiders = _inputs(source, "train", None, self.encoder is None).items
        items, replaced = open_set(train.x.items, outsiders, level / 100, self.seed)
        x = read_inputs(np.stack(items) if self.encoder is None else items)
        return Rows(x, train.given, np.where(replaced, NO_CLASS, train.truth))


@dataclass(frozen=True)
class Rows:
    """Examples with their given and true classes. A true class is -1 if unknown, and `NO_CLASS` for an outsider."""

    x: Inputs
    given: np.ndarray
    truth: np.ndarray

    def take(self, rows: np.ndarray) -> Rows:
        """Some of the rows."""
        return Rows(self.x.take(rows), self.given[rows], self.truth[rows])

    def wrong(self) -> np.ndarray:
        """Which labels are known to be wrong."""
        return (self.given != self.truth) & (self.truth != -1)

    def wrong_share(self) -> float:
        """The percentage of wrong labels, among the rows with a known truth."""
        return percent(self.wrong()[self.truth != -1])

    def noise_matrix(self) -> list[list[float]]:
        """The share of each true class that was given each label."""
        if (self.truth < 0).any():
            raise InputError("The true noise matrix needs the true class of every training row.")
        classes = np.unique(self.given)
        counts = (self.truth == classes[:, None]).astype(float) @ (self.given[:, None] == classes) + 1e-6
        return (counts / counts.sum(1, keepdims=True)).tolist()

    def examples(self, net: Network) -> Examples:
        """The rows as the input of `net`."""
        if net.encoder is None:
            raise InputError(NEEDS_ENCODER)
        return cast(Encoder, net.encoder).examples(self.x.items, net.centre.device)


@dataclass(frozen=True)
class Fitted:
    """What a probe may look at."""

    model: graphclean.RobustClassifier
    train: Rows
    test: Rows

    @property
    def method(self) -> Any:
        """The method, in the state in which training left it."""
        return self.model.method_


class Curves:
    """After each epoch, the test accuracy and the share of wrong labels that the network predicts."""

    def __init__(self, train: Rows, test: Rows) -> None:
        self.classes = np.unique(train.given)
        self.watched = {"test accuracy": test}
        if len(wrong := np.flatnonzero(train.wrong())[:WATCHED_ROWS]):
            self.watched["wrong labels fitted"] = train.take(wrong)
        self.examples: dict[str, Examples] = {}

    def __call__(self, net: Network) -> dict[str, float]:
        self.examples = self.examples or {name: rows.examples(net) for name, rows in self.watched.items()}
        return {
            name: percent(self.classes[net.outputs(self.examples[name]).logits.argmax(1).cpu().numpy()] == rows.given)
            for name, rows in self.watched.items()
        }

    @staticmethod
    def summary(model: graphclean.RobustClassifier) -> Figures:
        """The curves and their ends. The best epoch is known only from the test rows, so no run could choose it."""
        if model.history_.empty:
            raise InputError(NEEDS_ENCODER)
        curves = model.history_.reindex(columns=["epoch", "test accuracy", "wrong labels fitted"])
        best, last = curves.loc[curves["test accuracy"].idxmax()], curves.iloc[-1]
        return {
            "best accuracy": best["test accuracy"],
            "best epoch": best["epoch"],
            "last accuracy": last["test accuracy"],
            "fitted at best": best["wrong labels fitted"],
            "fitted at last": last["wrong labels fitted"],
            "curves": curves.to_dict("records"),
        }


def scores(model: graphclean.RobustClassifier, test: Rows) -> Figures:
    """The model's scores, and what decides which of them matter."""
    ranked = model.classes_[np.argsort(-model.predict_proba(test.x), axis=1, kind="stable")[:, :5]]
    counts = np.unique(test.truth, return_counts=True)[1]
    return {
        "accuracy": percent(ranked[:, 0] == test.truth),
        "top-5": percent((ranked == test.truth[:, None]).any(1)),
        "macro-F1": 100 * float(f1_score(test.truth, ranked[:, 0], average="macro")),
        "classes": len(model.classes_),
        "largest class": round(100 * counts.max() / counts.sum()),
    }


def percent(hits: np.ndarray) -> float:
    """The share of true values, or NaN of none."""
    return 100 * float(hits.mean()) if len(hits) else float("nan")


def find_method(name: str) -> graphclean.Method:
    """A method by its name, or as `module:name` of a `Method` class, of an object, or of a function that makes one."""
    if ":" not in name:
        return graphclean.create_method(name)
    module, _, attribute = name.partition(":")
    try:
        found = getattr(import_module(module), attribute)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"The method {name} cannot be imported: {error}") from error
    method = found() if callable(found) and not isinstance(found, graphclean.Method) else found
    if not isinstance(method, graphclean.Method):
        raise InputError(f"{name} is not a graphclean.Method.")
    return method


@lru_cache(8)
def _inputs(folder: Path, split: str, rows: int | None, frozen: bool) -> Inputs:
    case = Case(folder, OWN)
    return read_inputs(case.embeddings(split, rows=rows)) if frozen else case.inputs(split, rows)
