"""What one set of answers leads to: the next questions, the progress, and the report."""

from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from graphclean.correction.intervals import count_wrong
from graphclean.correction.learner import Corrected
from graphclean.data.annotations import Annotated
from graphclean.report.build import build_report
from graphclean.report.report import RECENT_ANSWERS, Progress, Report
from graphclean.review.queue import queue
lazy from graphclean.model.fitting import Fit


class Findings:
    """The answers and drops of `data`, applied to a `fit` on the same rows. Each part is made when it is asked for."""

    def __init__(self, fit: Fit, data: Annotated) -> None:
        self._fit, self._data = fit, data

    @cached_property
    def corrected(self) -> Corrected:
        """The readable rows, given all the answers."""
        return self._given(self._data.labels.verified)

    @cached_property
    def queue(self) -> np.ndarray:
        """The positions of all rows that can be read and have no answer, in the order to ask about them."""
        rows = self._fit.readable[queue(self.corrected).numpy()]
        return rows[(self._data.labels.verified[rows] < 0) & ~self._data.dropped[rows]]

    def report(self) -> Report:
        """A new report."""
        fit, posterior = self._fit, self.corrected.posterior
        with fit.seeded():
            report = build_report(posterior, self._data, fit.graph, fit.reading, fit.notices)
        report.queue_order = self.queue.copy()
        if len(answered := self._data.answered()):
            _, counts = count_wrong(self.corrected, posterior.y)
            low, high = (count / max(1, int((posterior.y >= 0).sum())) for count in counts)
            report.noise_interval = min(low, report.noise_rate), max(high, report.noise_rate)
            report.progress = self._progress(answered)
        return report

    def _progress(self, answered: np.ndarray) -> Progress:
        earlier = self._data.labels.verified.copy()
        earlier[answered[-RECENT_ANSWERS:]] = -1
        left, interval = count_wrong(self.corrected, self.corrected.posterior.suggestions())
        # Today's knowledge judges both sets of suggestions, or finding more noise would look like a loss.
        left_before, _ = count_wrong(self.corrected, self._given(earlier).posterior.suggestions())
        return Progress(len(answered), left, interval, max(0.0, left_before - left))

    def _given(self, answers: np.ndarray) -> Corrected:
        return self._fit.learner.correct(self._readable(answers), self._readable(self._data.dropped))

    def _readable(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values[self._fit.readable])
