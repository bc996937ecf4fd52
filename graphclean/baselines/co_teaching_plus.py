"""Co-teaching+ (Yu et al. 2019)."""

from torch import Tensor

from graphclean.baselines.co_teaching import CoTeaching


class CoTeachingPlus(CoTeaching):
    """Co-teaching within the rows on which the two networks disagree, once the warm-up is over.

    Args:
        fewest: With disagreement on less than this share of a batch, all of it takes part. Heads on frozen
            embeddings, or tuned from one start, nearly always agree, and a handful of rows would undo their training.
    """

    name = "co-teaching-plus"
    fewest: float = 0.2

    def candidates(self, logits: Tensor) -> Tensor:
        disagree = logits[0].argmax(1) != logits[1].argmax(1)
        enough = self.run.progress >= self.warm_up and disagree.float().mean() > self.fewest
        return disagree if enough else super().candidates(logits)
