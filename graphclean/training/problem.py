"""What a method is given, and what it answers."""

from dataclasses import dataclass, field

from torch import Tensor


@dataclass
class Problem:
    """Checked rows, free of their modality.

    Attributes:
        y: `[rows]`, the given classes, with verified labels in their place, and -1 where there is none.
        class_names: For notices.
        certain: `[rows]`, true where the label is verified.
        groups: `[rows]`, equal for rows that belong together, and -1 for a row on its own.
        outside: `[rows, classes]`, the caller's own held-out log-probabilities, if any.
    """

    y: Tensor
    class_names: list[object]
    certain: Tensor
    groups: Tensor
    outside: Tensor | None = None

    @property
    def classes(self) -> int:
        return len(self.class_names)


@dataclass
class Judgement:
    """A method's view of every row.

    Attributes:
        logits: `[rows, classes]`, the prediction from the row's features alone.
        posterior: `[rows, classes]`, the probabilities of the true class once the label is taken into account.
        doubts: The reason to review a row whatever its prediction, by row.
        notices: What the user should know about the whole run.
    """

    logits: Tensor
    posterior: Tensor
    doubts: dict[int, str] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
