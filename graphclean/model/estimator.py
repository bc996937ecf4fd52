"""`audit` and `RobustClassifier`: check the input once, then pick an encoder and a method."""

from collections.abc import Mapping
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from graphclean.data.annotations import Annotated, annotate, decision_files, read_for_model
from graphclean.data.collections import is_data_set
from graphclean.data.inputs import Inputs
from graphclean.data.schema import Schema
from graphclean.encoders.factory import EncoderChoice
from graphclean.errors import InputError, explained, some
from graphclean.hardware import draw_seed, pick_device, seeded
from graphclean.methods import create_method
from graphclean.model.fitting import Fit
from graphclean.model.predictor import Predictor
from graphclean.model.refining import refine
from graphclean.model.settings import Settings
from graphclean.model.storage import load_model, save_model
from graphclean.model.untrained import untrained_notices
from graphclean.report.build import typed
from graphclean.report.report import Report
from graphclean.training.loop import Watcher
from graphclean.training.method import Method
from graphclean.training.recipe import Recipe


def audit(
    X: Any,
    y: Any = None,
    *,
    method: str | Method = "dualgraph",
    encoder: EncoderChoice = None,
    fine_tune: bool = False,
    verified: Any = None,
    groups: Any = None,
    pred_probs: Any = None,
    splits: Any = None,
    recipe: Recipe | None = None,
    random_state: int | None = 0,
    device: str | torch.device | None = None,
) -> Report:
    """Finds the wrong labels.

    Args:
        X: Texts, image paths, PIL images, a batch of image arrays, a dense or sparse matrix, or a pandas or Hugging
            Face column of those. Or pairs of texts, a DataFrame of any mix of columns, or a whole Hugging Face or
            torchvision data set.
        y: One label a row. A row with a missing label gets a suggestion. It may name a column of `X`, and a whole
            data set needs none. For several annotators, a DataFrame with a column for each, or with the columns
            `row`, `annotator` and `label`.
        method: A name from `list_methods()`, or a method object.
        encoder: A pretrained model's name or folder, a scratch backbone's name, or an `nn.Module`. The default suits
            `X`.
        fine_tune: Also train the encoder, once for each of four folds, so that every probability stays held out.
        verified: True labels, row for row and missing where nobody checked, a mapping from row to label, or the
            path of the decisions that the page downloads.
        groups: One value a row, equal for rows that belong together. They share a fold and do not support each other.
        pred_probs: Your own held-out class probabilities, which join the prior. The columns are the sorted classes,
            or follow a whole data set's own order, unless a DataFrame names them.
        splits: One a row, such as `train` or `test`. Evaluation rows support no other row, and are judged as new rows.
        recipe: The settings of the training loop.
        random_state: The seed. `None` draws a new one.
        device: By default, a CUDA GPU if there is one.

    Raises:
        InputError: If the input cannot be used. The message names the cause.
    """
    settings = Settings(
        create_method(method), encoder, fine_tune, recipe or Recipe(), random_state, pick_device(device)
    )
    return Fit(annotate(X, y, verified, groups, pred_probs, splits, settings.separation), settings).report()


class RobustClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier that wrong labels do not mislead. It takes the `X` and `y` of `audit`.

    Args:
        method: A name from `list_methods()`, or a method object.
        encoder: A pretrained model's name or folder, a scratch backbone's name, or an `nn.Module`.
        fine_tune: Train the encoder too, rather than a head on its embeddings.
        random_state: The seed.
        recipe: The settings of the training loop.
        device: By default, a CUDA GPU if there is one.
        checkpoints: A folder in which each epoch is saved. The same fit, run again, goes on from there.

    Attributes:
        classes_: The classes, in the order of `predict_proba`.
        history_: One row an epoch.
        schema_: The columns that it was fitted on, by which it reads a later table.
        notices_: What the user should know about the fit.

    Example:
        >>> X, y = sklearn.datasets.load_iris(return_X_y=True)
        >>> model = RobustClassifier().fit(X[::2], y[::2])
        >>> model.predict(X[[1, 51, 101]]).tolist()
        [0, 1, 2]
    """

    def __init__(
        self,
        method: str | Method = "dualgraph",
        encoder: EncoderChoice = None,
        fine_tune: bool = False,
        random_state: int | None = 0,
        *,
        recipe: Recipe | None = None,
        device: str | torch.device | None = None,
        checkpoints: str | PathLike[str] | None = None,
    ) -> None:
        self.method = method
        self.encoder = encoder
        self.fine_tune = fine_tune
        self.random_state = random_state
        self.recipe = recipe
        self.device = device
        self.checkpoints = checkpoints

    def fit(
        self, X: Any, y: Any = None, verified: Any = None, groups: Any = None, watch: Watcher | None = None
    ) -> Self:
        """Trains on rows whose labels may be wrong.

        Args:
            X: The examples.
            y: Their labels or votes. Rows without one are not trained on. A whole data set brings its own.
            verified: True labels, row for row, missing where nobody checked.
            groups: Equal for rows that belong together.
            watch: Called with the network after each epoch. The figures that it returns join `history_`.
        """
        if y is None and not is_data_set(X):
            raise InputError("RobustClassifier requires y to be passed, but the target y is None.")
        if isinstance(verified, Mapping) or decision_files(verified):
            raise InputError(
                "fit takes verified row for row, since cross-validation would misplace a mapping or a file."
            )
        folder = None if self.checkpoints is None else Path(self.checkpoints).expanduser()
        recipe, device = self.recipe or Recipe(), pick_device(self.device)
        settings = Settings(
            create_method(self.method), self.encoder, self.fine_tune, recipe, self.random_state, device, folder, watch
        )
        if getattr(y, "shape", ())[1:] == (1,):
            y = column_or_1d(y, warn=True)
        data = annotate(X, y, verified, groups, separation=settings.separation)
        fit = Fit(data, settings)
        trained = fit.mended()
        self._predictor, history = trained.predictor()
        self.schema_ = data.schema
        self._check_columns(data.inputs, reset=True)
        self.classes_, self.history_ = self._predictor.classes.to_numpy(), pd.DataFrame(history)
        self.notices_ = data.notices + fit.notices + fit.reading.notices + untrained_notices(data, fit.reading)
        self.notices_ += trained.inference.notices()
        self._report: Fit | Report | None = fit
        self._method = trained.inference.trained_method()
        return self

    @property
    def method_(self) -> Method | None:
        """The method as training left it. `None` for DualGraph on frozen embeddings, and after loading or pickling."""
        check_is_fitted(self)
        return self._method

    @property
    def report_(self) -> Report:
        """The audit of the training rows. Any further networks that it needs are trained when it is first read."""
        check_is_fitted(self)
        if self._report is None:
            raise AttributeError("A saved or pickled model keeps only what it needs to predict, so it has no report_.")
        if isinstance(self._report, Fit):
            self._report = self._report.report()
        return self._report

    def predict_proba(self, X: Any) -> np.ndarray:
        """`[rows, classes]`, the probabilities of the true class. An unreadable example is an error."""
        probabilities, notes = self._probabilities(X)
        if len(bad := notes[notes != ""]):
            raise InputError(
                f"The rows {some(bad.index)} cannot be read: {bad.iloc[0]}. predict_table passes over such rows."
            )
        return probabilities

    def predict_table(self, X: Any) -> pd.DataFrame:
        """Each row's `predicted_label` and its `probability`, or for an unreadable row a `note` with the reason."""
        probabilities, notes = self._probabilities(X)
        labels = typed(np.where(notes == "", self.classes_[probabilities.argmax(1)].astype(object), None))
        table = pd.DataFrame(
            {"predicted_label": labels, "probability": np.where(notes == "", probabilities.max(1), np.nan)}
        )
        return table.set_axis(notes.index).assign(note=notes.to_numpy())

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest true class of each row."""
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

    def audit(self, X: Any, y: Any = None, *, groups: Any = None, splits: Any = None) -> Report:
        """Judges the labels of a later batch, but for rows of a new class and rows unlike the training rows."""
        data = self._annotate(X, y, groups, splits)
        with seeded(0, self._predictor.device):
            return self._predictor.audit(data)

    def refine(self, X: Any, y: Any = None, recipe: Recipe | None = None, *, splits: Any = None) -> Self:
        """Fine-tunes the fitted model on a clean set, without its evaluation rows."""
        data = self._annotate(X, y, None, splits)
        with seeded(draw_seed(self.random_state), self._predictor.device):
            self._predictor, notices = refine(self._predictor, data, recipe or Recipe())
        self.notices_ = self.notices_ + notices
        return self

    def save(self, folder: str | PathLike[str]) -> None:
        """Writes `model.json` and `weights.safetensors`. Frozen DualGraph stores its training embeddings too."""
        check_is_fitted(self)
        extras = {
            "fine_tune": self.fine_tune,
            "random_state": None if isinstance(self.random_state, np.random.RandomState) else self.random_state,
            "recipe": self.recipe and asdict(self.recipe),
            "history": self.history_.to_dict("list"),
            "notices": self.notices_,
            "schema": asdict(self.schema_),
            "n_features_in_": getattr(self, "n_features_in_", None),
            "feature_names_in_": getattr(self, "feature_names_in_", None),
        }
        save_model(Path(folder), self._predictor, create_method(self.method), extras)

    @classmethod
    def load(
        cls,
        folder: str | PathLike[str],
        *,
        encoder: EncoderChoice = None,
        device: str | torch.device | None = None,
        **layers: Any,
    ) -> Self:
        """Reads a saved model. No code is run from the folder.

        Args:
            folder: As given to `save`.
            encoder: A module of the shape that was fitted, if it was your own, or the new place of a moved folder.
            device: By default, a CUDA GPU if there is one.
            layers: `conv`, `instance_edge` and `distribution_edge`, if the model was fitted with your own.
        """
        target = pick_device(device)
        with seeded(0, target), explained(f"The model in {folder} is damaged"):
            predictor, method, extras = load_model(Path(folder).expanduser(), encoder, layers, target)
            recipe = extras["recipe"] and Recipe(**extras["recipe"])
            encoder = predictor.encoder.source if encoder is None else encoder
            model = cls(method, encoder, extras["fine_tune"], extras["random_state"], recipe=recipe, device=device)
            model._restore(predictor, extras)
        return model

    def _restore(self, predictor: Predictor, extras: dict[str, Any]) -> None:
        self._predictor, self._report, self._method = predictor, None, None
        self.classes_, self.history_ = predictor.classes.to_numpy(), pd.DataFrame(extras["history"])
        self.notices_, self.schema_ = list(extras["notices"]), Schema(**extras["schema"])
        if extras["n_features_in_"]:
            self.n_features_in_ = extras["n_features_in_"]
        if extras["feature_names_in_"]:
            self.feature_names_in_ = np.array(extras["feature_names_in_"], dtype=object)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__()) | {"_method": None}
        return state | {"_report": None} if isinstance(state.get("_report"), Fit) else state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _probabilities(self, X: Any) -> tuple[np.ndarray, pd.Series]:
        check_is_fitted(self)
        inputs = self.schema_.narrow(read_for_model(X, self.schema_))
        self._check_columns(inputs, reset=False)
        with seeded(0, self._predictor.device):
            embeddings, reading = self._predictor.embed(inputs)
            logits = self._predictor.logits(embeddings) + self._predictor.classifier.prior_shift()
        notes = pd.Series([reading.unreadable.get(row, "") for row in range(len(embeddings))], inputs.index)
        return logits.double().softmax(1).cpu().numpy(), notes

    def _annotate(self, X: Any, y: Any, groups: Any, splits: Any) -> Annotated:
        check_is_fitted(self)
        data = annotate(X, y, groups=groups, splits=splits, fitted=(self._predictor.classes, self.schema_))
        self._check_columns(data.inputs, reset=False)
        return data

    def _check_columns(self, inputs: Inputs, reset: bool) -> None:
        """Records a matrix's width and column names, or holds a later matrix to them."""
        if reset:
            for name in ("n_features_in_", "feature_names_in_"):
                self.__dict__.pop(name, None)
        if inputs.kind == self._predictor.kind and inputs.kind in ("matrix", "table"):
            header = inputs.items if inputs.columns is None else pd.DataFrame(columns=inputs.columns)
            validate_data(self, header, reset=reset, skip_check_array=True)
