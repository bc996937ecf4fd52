"""What an expert is, and what it is given."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from graphclean.candidates import Candidates
from graphclean.kernels import linear, take


class Views(dict[str, Tensor]):
    """Matrices by name, each with one row an example.

    | View | Holds |
    |---|---|
    | `components` | The principal components of the embeddings |
    | `rbf` | Nyström features of a Gaussian kernel on those |
    | `table`, for a table | Its standardised numbers and the indicators of its categories, in the first columns |
    | `neighbours`, `distances` | The nearest labelled rows outside the row's group, and their squared distances |
    | `pred_probs`, `network` | Held-out logits of the caller's and of trained networks, if there are any |
    """

    derived: Mapping[str, Callable[[Tensor], Tensor]] = {}
    """How to make further views from the components. Each takes memory only once it is asked for."""

    def __missing__(self, name: str) -> Tensor:
        return self.setdefault(name, self.derived[name](self["components"]))

    def rows(self, rows: Tensor | slice) -> Views:
        """Some of the rows."""
        views = Views({name: take(view, rows) for name, view in self.items()})
        views.derived = self.derived
        return views

    def release(self) -> None:
        """Frees the memory of the derived views."""
        for name in self.derived:
            self.pop(name, None)

    def size(self) -> int:
        """The number of rows."""
        return len(self["components"])

    def gram(self, name: str) -> Tensor:
        """`x.T @ x` of a view `x`. It is kept, since every fold and iteration asks for it."""
        if name not in self._grams:
            self._grams[name] = linear(self[name].T, self[name].T)
        return self._grams[name]

    @cached_property
    def _grams(self) -> dict[str, Tensor]:
        return {}


@dataclass
class Targets:
    """What one fold's experts learn from. The fold's own rows are there too, without their labels.

    Attributes:
        candidates: The classes of the columns.
        posterior: `[rows, columns]`, the soft targets: each row's probabilities of its true class.
        logits: `[rows, columns]`, the prediction so far.
        log_likelihood: `[rows, columns]`, of each row's label. It is constant where the label is hidden.
        labelled: `[rows]`, false where the label is hidden.
        y: `[rows]`, the given classes, and -1 where the label is hidden.
    """

    candidates: Candidates
    posterior: Tensor
    logits: Tensor
    log_likelihood: Tensor
    labelled: Tensor
    y: Tensor


class Expert:
    """A classifier whose logits join the prior, at a weight that is fitted on held-out labels.

    Each fold fits a copy, so an expert knows nothing of folds. The tensors that `fit` assigns are saved with a model.

    Example:
        >>> class NearestMean(Expert):
        ...     def fit(self, views, targets):
        ...         sums = targets.candidates.weighted_sums(targets.posterior, views["components"])
        ...         self.means = torch.nn.functional.normalize(sums)
        ...
        ...     def logits(self, views, candidates):
        ...         return candidates.linear(views["components"], self.means)
    """

    def fit(self, views: Views, targets: Targets) -> None:
        """Learns from the labelled rows."""

    def logits(self, views: Views, candidates: Candidates) -> Tensor:
        """`[rows, columns]`, for any rows. `candidates.select` takes these columns from those of all classes."""
        raise NotImplementedError
