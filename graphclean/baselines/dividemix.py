"""DivideMix (Li, Socher and Hoi 2020)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from graphclean.baselines.losses import RunningPriorTerm, cross_entropy, weighted_mean
from graphclean.baselines.noise_estimate import NeedsNoiseRates
from graphclean.noise.model import top_share
from graphclean.training.method import Batch, buffer
from graphclean.training.network import Network, mix, mixup_pairs

EM_STEPS, MIN_VARIANCE = 10, 5e-4
RAMP = 0.05
"""The share of the training over which the unlabelled rows' weight rises."""


class DivideMix(NeedsNoiseRates):
    """Each of two networks takes the labels that its peer finds clean, and guesses the others. The first predicts.

    Args:
        warm_up: The share of the training on cross-entropy.
        threshold: A row keeps its label if the probability that it is clean is above this.
        temperature: Sharpens the targets.
        alpha: Shares for mixup are drawn from Beta(alpha, alpha).
        unlabelled_weight: λ_u. The paper tunes it to the noise. By default it is 5 times the number of classes times
            the share of unlabelled rows, which gives the paper's 25 for ten classes at 50% noise.
        per_class: Fit a mixture to each label's losses, split at its estimated noise rate. The paper fits one to
            all losses, which divides clean labels too.
    """

    name = "dividemix"
    warm_up: float = 0.25
    threshold: float = 0.5
    temperature: float = 0.5
    alpha: float = 4.0
    unlabelled_weight: float | None = None
    per_class: bool = True

    def setup(self) -> None:
        super().setup()
        self.peer, self.clean = self.run.new_network(), buffer(torch.ones(2, len(self.y)))
        prior = self.one_hot(self.y).mean(0)
        self.prior_terms = nn.ModuleList(RunningPriorTerm(prior, self.run.batch_size) for _ in range(2))

    def rates_due(self) -> float | None:
        return self.warm_up if self.per_class else None

    def start_epoch(self) -> None:
        super().start_epoch()
        if self.run.progress >= self.warm_up:
            self.clean = torch.stack([self.divide(self.peer), self.divide(self.net)])

    def divide(self, net: Network) -> Tensor:
        """The probability that each row's label is clean, by the losses of `net`."""
        losses = cross_entropy(net.logits(self.run.examples), self.y)
        if self.per_class:  # Further steps would leave the estimated rates, and could empty a class.
            clean = clean_probability(losses, self.y, top_share(-losses, self.y, 1 - self.rates[self.y]), 1)
        else:
            clean = clean_probability(losses, torch.zeros_like(self.y), losses <= losses.mean(), EM_STEPS)
        return clean.masked_fill(self.run.problem.verified, 1)

    def targets(self, q: Tensor, batch: Batch) -> Tensor:
        """Each network's refined labels and joint guesses, sharpened, from `[networks, rows, classes]` predictions."""
        clean = self.clean[:, batch.rows, None]
        targets = torch.where(clean > self.threshold, q.lerp(self.one_hot(batch.y), clean), q.mean(0))
        return F.normalize(targets ** (1 / self.temperature), p=1, dim=2)

    def loss(self, batch: Batch) -> Tensor:
        nets = self.net, self.peer
        if self.run.progress < self.warm_up:
            return torch.stack([F.cross_entropy(net(batch.x).logits, batch.y) for net in nets]).sum()
        with torch.no_grad():
            targets = self.targets(torch.stack([net(batch.x).logits for net in nets]).softmax(2), batch)
        losses = []
        for net, target, clean, term in zip(nets, targets, self.clean[:, batch.rows], self.prior_terms, strict=True):
            partner, own = mixup_pairs(self.alpha, batch.y, mostly_own=True)
            logits = net(batch.x, partner, own).logits
            losses.append(self._mix_match(logits, mix(target, partner, own), clean) + term(logits))
        return losses[0] + losses[1]

    def posterior(self, default: Tensor) -> Tensor:
        return self.with_trust(self.clean.mean(0), default)

    def _mix_match(self, logits: Tensor, targets: Tensor, clean: Tensor) -> Tensor:
        q, labelled = logits.softmax(1), (clean > self.threshold).float()
        weight = 5 * self.classes * (1 - labelled.mean()) if self.unlabelled_weight is None else self.unlabelled_weight
        ramp = min(1.0, (self.run.progress - self.warm_up) / RAMP)
        unlabelled_loss = weighted_mean((q - targets).square().mean(1), 1 - labelled)
        return weighted_mean(cross_entropy(logits, targets), labelled) + ramp * weight * unlabelled_loss


def clean_probability(losses: Tensor, member: Tensor, lower: Tensor, steps: int) -> Tensor:
    """Each row's posterior of the lower of two Gaussians over the losses that share its value of `member`.

    They are fitted by `steps` of EM, from the rows that `lower` marks and from the others.
    """

    def total(values: Tensor) -> Tensor:
        return values.new_zeros(int(member.max()) + 1, 2).index_add(0, member, values)[member]

    x = ((losses - losses.min()) / (losses.max() - losses.min() + 1e-12))[:, None]
    posterior = torch.stack([lower, ~lower], 1).float()
    for _ in range(steps):
        size = total(posterior) + 1e-30
        centre = total(posterior * x) / size
        variance = total(posterior * (x - centre).square()) / size + MIN_VARIANCE
        # Beyond either mean, the wider Gaussian would win whichever side it is on.
        between = x.clamp(*centre.aminmax(dim=1, keepdim=True))
        exponent = size.log() - variance.log() / 2 - (between - centre).square() / (2 * variance)
        posterior = exponent.masked_fill(size < 1e-6, -torch.inf).softmax(1)
    return posterior[:, 0]
