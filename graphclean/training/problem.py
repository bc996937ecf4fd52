"""The labels that a method is given."""

from dataclasses import dataclass

from torch import Tensor

from graphclean.candidates import Candidates
from graphclean.noise.model import NoiseModel


@dataclass
class Problem:
    """Checked rows, free of their modality.

    Attributes:
        y: `[rows]`, the given classes, with verified labels in their place, and -1 where there is none.
        class_names: For notices.
        verified: `[rows]`, true where the label is verified.
        groups: `[rows]`, equal for duplicates and for rows that belong together.
        pred_probs: `[rows, classes]`, the caller's own held-out log-probabilities, if any.
        listed: `[rows]`, the labels as the report lists them: unverified, and those of evaluation rows too.
    """

    y: Tensor
    class_names: list[object]
    verified: Tensor
    groups: Tensor
    pred_probs: Tensor | None = None
    listed: Tensor | None = None

    @property
    def classes(self) -> int:
        return len(self.class_names)

    def subset(self, rows: Tensor) -> Problem:
        """Some of the rows, to train on."""
        return Problem(self.y[rows], self.class_names, self.verified[rows], self.groups[rows])

    def noise_model(self) -> NoiseModel:
        """The noise model of these rows, before it is fitted. All of them must be labelled."""
        return NoiseModel(self.y, Candidates(self.classes), self.verified)
