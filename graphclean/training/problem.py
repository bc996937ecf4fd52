"""What a method is given, and what it answers."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from graphclean.noise.columns import Columns

UNINFORMATIVE = (
    "The features do not predict the labels better than chance, so no label is called wrong. The labels may still be "
    "wrong: try more rows, other features or another encoder."
)


@dataclass
class Problem:
    """Checked rows, free of their modality.

    Attributes:
        y: `[rows]`, the given classes, with verified labels in their place, and -1 where there is none.
        class_names: For notices.
        certain: `[rows]`, true where the label is verified.
        groups: `[rows]`, equal for duplicates and for rows that belong together.
        outside: `[rows, classes]`, the caller's own held-out log-probabilities, if any.
        listed: `[rows]`, the labels as the report lists them: unverified, and those of evaluation rows too.
    """

    y: Tensor
    class_names: list[object]
    certain: Tensor
    groups: Tensor
    outside: Tensor | None = None
    listed: Tensor | None = None

    @property
    def classes(self) -> int:
        return len(self.class_names)

    def subset(self, rows: Tensor) -> "Problem":
        """Some of the rows, to train on."""
        return Problem(self.y[rows], self.class_names, self.certain[rows], self.groups[rows])


@dataclass
class Judgement:
    """A method's view of every row.

    Attributes:
        logits: `[rows, classes]`, the prediction from the row's features alone.
        posterior: `[rows, classes]`, the probabilities of the true class once the label is taken into account.
        doubts: The reason to review a row whatever its prediction, by row.
        notices: What the user should know about the whole run.
        informative: Whether the features say anything about the labels.
        kept: The classes of the columns, as in `Columns`, if each row keeps only its likeliest and its labels.
    """

    logits: Tensor
    posterior: Tensor
    doubts: dict[int, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    informative: bool = True
    kept: Tensor | None = None


def undecided(problem: Problem, logits: Tensor, kept: Tensor | None = None) -> Judgement:
    """The judgement when the features say nothing about the labels: every label stands."""
    given = Columns(problem.classes, kept).marks(problem.y).double()
    posterior = torch.where(problem.y[:, None] < 0, logits.double().softmax(1), given)
    return Judgement(logits, posterior, {}, [UNINFORMATIVE], informative=False, kept=kept)
