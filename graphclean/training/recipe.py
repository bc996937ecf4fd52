"""How long and with what optimiser a network trains."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Literal

from graphclean.errors import InputError

Regime = Literal["frozen", "fine-tune", "scratch"]

CHOICES = {
    "optimizer": ("sgd", "muon", "adam", "adamw", "adadelta"),
    "schedule": ("cosine", "plateau", "constant", "linear", "step"),
    "augment": ("none", "crop", "crop-flip"),
}


@dataclass(frozen=True)
class Recipe:
    """The settings of the training loop. Whatever is left as `None` gets a default that suits the regime.

    Args:
        epochs: Passes over the training rows.
        batch_size: Rows in a batch.
        optimizer: `sgd` (Nesterov momentum 0.9), `muon`, `adam`, `adamw` or `adadelta`.
        learning_rate: The peak rate.
        head_rate: The peak rate of everything but the encoder, if it differs.
        weight_decay: Applied to every weight but those whose norm `muon` holds. On frozen embeddings, each method
            chooses it on held-out labels.
        schedule: After a short warm-up `cosine`, or `plateau`, which falls to zero over the last 30% and is the default
            with `muon`. Or `constant`, `linear` to zero from the first milestone, or `step`.
        milestones: Shares of the training at which the `step` schedule multiplies the rate by `gamma`.
        gamma: See `milestones`.
        augment: For images: `none`, `crop` (shifts of up to an eighth) or `crop-flip`. Mirroring changes the class
            of letters and of much else, so it is not the default.
        validation: The share of the rows to hold back. The epoch with the best accuracy on their given labels, which
            are as noisy as the rest, is kept.
        patience: With `validation`, stop after this many epochs without a gain.

    Example:
        >>> recipe = Recipe(epochs=5, optimizer="adam")
        >>> model = graphclean.RobustClassifier("co-teaching", "small-cnn", recipe=recipe)
    """

    epochs: int | None = None
    batch_size: int | None = None
    optimizer: str | None = None
    learning_rate: float | None = None
    head_rate: float | None = None
    weight_decay: float | None = None
    schedule: str | None = None
    milestones: tuple[float, ...] = ()
    gamma: float = 0.1
    augment: str = "crop"
    validation: float = 0.0
    patience: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "milestones", tuple(self.milestones))
        for name, choices in CHOICES.items():
            if getattr(self, name) not in (*choices, None):
                raise InputError(f"The {name} {getattr(self, name)!r} is none of {', '.join(choices)}.")
        for name in ("epochs", "batch_size", "learning_rate", "head_rate", "patience"):
            if (value := getattr(self, name)) is not None and not (isinstance(value, Real) and float(value) > 0):
                raise InputError(f"{name} must be a positive number, not {value!r}.")
        if not 0 <= self.validation < 1 or (self.patience and not self.validation):
            raise InputError("validation must be a share from 0 to 1, and patience needs one above 0.")

    def complete(self, regime: Regime, kind: str, rows: int) -> Recipe:
        """This recipe with the defaults filled in. Few rows get more epochs, so that they get enough steps."""
        defaults: dict[str, Any] = dict(DEFAULTS.get((regime, kind)) or DEFAULTS[regime, "any"])
        if self.optimizer not in (None, defaults["optimizer"]):
            defaults |= {"learning_rate": USUAL_RATES[self.optimizer], "head_rate": None}
        steps = math.ceil(rows / (self.batch_size or defaults["batch_size"]))
        defaults["epochs"] = max(defaults["epochs"], math.ceil(defaults.pop("steps") / steps))
        defaults["schedule"] = "cosine"
        if (self.optimizer or defaults["optimizer"]) == "muon":
            length = max(1, (self.epochs or defaults["epochs"]) * steps / MUON_STEPS)
            defaults |= {
                "schedule": "plateau",
                "learning_rate": USUAL_RATES["muon"] / length**0.5,
            }
        if regime == "frozen":
            defaults["weight_decay"] = FROZEN_PENALTY / rows
        return replace(self, **{name: value for name, value in defaults.items() if getattr(self, name) is None})

    def rate_factor(self, progress: float) -> float:
        """The share of the peak rate at `progress`, from 0 to 1."""
        warm_up = min(1.0, 0.05 + progress / 0.05)
        if self.schedule in ("cosine", None):
            return warm_up * (1 + math.cos(math.pi * progress)) / 2
        if self.schedule == "plateau":
            return warm_up * min(1.0, (1 - progress) / 0.3)
        if self.schedule == "linear":
            return min(1.0, (1 - progress) / (1 - min(self.milestones, default=0.0)))
        return self.gamma ** sum(progress >= at for at in self.milestones) if self.schedule == "step" else 1.0


def training_kind(kind: str, is_transformer: bool) -> str:
    """What `Recipe.complete` suits its defaults to. At a CNN's rate, a vision transformer's features collapse."""
    return "vision transformer" if kind == "image" and is_transformer else kind


FROZEN_PENALTY = 10.0
MUON_STEPS = 2400
"""In longer runs Muon's rate falls with the root of their length, so that the weights drift no further."""
USUAL_RATES = {"sgd": 0.1, "muon": 0.1, "adam": 1e-3, "adamw": 1e-3, "adadelta": 1.0}
_KEYS = ("epochs", "steps", "batch_size", "optimizer", "learning_rate", "head_rate", "weight_decay")
DEFAULTS = {
    key: dict(zip(_KEYS, values, strict=True))
    for key, values in {
        ("frozen", "any"): (20, 100, 256, "sgd", 0.5, None, None),
        ("fine-tune", "text"): (3, 30, 32, "adamw", 1e-4, 3e-3, 0.01),
        ("fine-tune", "vision transformer"): (4, 30, 32, "adamw", 3e-6, 3e-3, 0.01),
        ("fine-tune", "any"): (4, 30, 32, "adamw", 3e-5, 3e-3, 0.01),
        ("scratch", "text"): (10, 200, 64, "adamw", 3e-3, None, 0.05),
        ("scratch", "any"): (30, 200, 128, "muon", 0.1, None, 5e-4),
    }.items()
}
