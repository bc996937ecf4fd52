"""NNAQC (Jindal, Nokleby, Pressel and Chen 2019)."""

from torch import Tensor

from graphclean.baselines.dropout_noise import DropoutNoise
from graphclean.baselines.losses import clustering
from graphclean.training.method import Batch


class NNAQC(DropoutNoise):
    """A non-linear noise layer and quasi-clustering: α L_NNA + (1 - α) L_QC.

    Args:
        alpha: The weight of the noise layer's loss.
        beta: The weight of the prediction, against the label, in the clustering loss.
        keep: Under 1, this is regularised NNAQC.
    """

    name = "nnaqc"
    keep: float = 1.0
    alpha: float = 0.7
    beta: float = 0.2

    def loss(self, batch: Batch) -> Tensor:
        logits = self.net(batch.x).logits
        return (
            self.alpha * self.layer_loss(logits, batch.y)
            + (1 - self.alpha) * clustering(logits, batch.y, self.beta).mean()
        )
