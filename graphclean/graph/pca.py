"""The space in which rows are compared."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from graphclean.chunks import in_chunks
from graphclean.graph.tails import column_spread, fit_tails, shorten_tails
from graphclean.kernels import linear

NARROW = 32
"""Up to this many columns, a matrix is a table of measurements and not an embedding."""
MAX_WIDTH = 512
UNEVEN_SCALES = 20


@dataclass
class PCA:
    """Maps features to centred principal components, with rows of about unit length.

    Embeddings carry their meaning in their direction, so each row is scaled to unit length. In a narrow table the
    length matters too, so only the columns are standardised. Before that, any long tails are drawn in.
    """

    mean: Tensor
    scale: Tensor
    unit_length: bool
    centre: Tensor
    axes: Tensor
    long_tailed: Tensor | None = None
    knots: Tensor | None = None
    knot_values: Tensor | None = None

    @classmethod
    def fit(cls, x: Tensor, width: int = MAX_WIDTH, scaled: bool = False) -> PCA:
        """Finds the scaling and at most `width` principal axes of `x`, of shape `[rows, columns]`.

        Columns that their encoder has `scaled`, as a table's are, keep their proportions.
        """
        columns, narrow = x.shape[1], scaled or x.shape[1] <= NARROW
        tails = (None, None, None) if scaled else fit_tails(x, narrow)
        x = shorten_tails(x, *tails)
        spread, mean = column_spread(x), x.mean(0)
        varies = spread > 1e-6 * mean.abs()
        typical = spread[varies] if varies.any() else spread.new_ones(1)
        if scaled or (not narrow and typical.max() < UNEVEN_SCALES * typical.quantile(0.25)):
            spread = typical.square().mean().sqrt().expand(columns)
        scale = torch.where(varies, 1 / (spread * len(typical) ** 0.5), 0)
        z = _rescale(x, mean, scale, not narrow)
        centre = z.mean(0)
        z -= centre
        if len(z) < columns:
            axes = torch.linalg.svd(z, full_matrices=False).Vh.T
        else:
            axes = torch.linalg.eigh(linear(z.T, z.T).double()).eigenvectors.flip(1).float()
        return cls(mean, scale, not narrow, centre, axes[:, :width].contiguous(), *tails)

    def __call__(self, x: Tensor) -> Tensor:
        """The rows of `x` in this space, widest component first."""

        def work(rows: slice) -> tuple[Tensor]:
            some = shorten_tails(x[rows], self.long_tailed, self.knots, self.knot_values)
            return (linear(_rescale(some, self.mean, self.scale, self.unit_length).sub_(self.centre), self.axes.T),)

        return in_chunks(work, len(x), x.shape[1], x.device)[0]


def _rescale(x: Tensor, mean: Tensor, scale: Tensor, unit_length: bool) -> Tensor:
    z = (x - mean).mul_(scale)
    return F.normalize(z, out=z) if unit_length else z
