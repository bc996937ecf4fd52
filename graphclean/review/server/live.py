"""A review that takes decisions at once, and learns from them in the background."""

import logging
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

from graphclean.data.labels import as_values, class_codes
from graphclean.report.report import Report
from graphclean.review import figures
from graphclean.review.catalogue import DROP, Catalogue
from graphclean.review.server.decision_file import DecisionFile
lazy from graphclean.review.session import Review

QUEUE = 200


class Learnt(NamedTuple):
    """What follows from one set of `decisions`. `version` counts how often that has been worked out."""

    decisions: dict[int, int]
    catalogue: Catalogue
    summary: dict[str, Any]
    version: int


class LiveReview:
    """Holds the decisions, by row, for any number of tabs. Only one thread of its own ever calls the `review`.

    Args:
        review: The review, which has been given the decisions of `file`.
        file: Where the decisions are kept.
        notices: What to say before the report's own notices.

    Attributes:
        learnt: The newest figures and lists. It is replaced whole, so a reader needs no lock.
    """

    def __init__(self, review: Review, file: DecisionFile, notices: list[str]) -> None:
        self._review, self._file, self._notices = review, file, notices
        self._lock, self._worker = threading.Lock(), ThreadPoolExecutor(1)
        self._revision, self._failure = 0, ""
        self.learnt = self._work_out(None, 0)
        self._taught = known = self.learnt.decisions
        own = self._decisions_in_file()
        self._decisions = own | {row: decision for row, decision in known.items() if row not in own}
        file.write({row: decision for row, decision in known.items() if row not in own}, self.learnt.catalogue)

    def decide(self, changes: Mapping[int, int | None]) -> dict[str, Any]:
        """Puts `changes` on the disk. Returns the decisions that were there `before`, and the new `revision`."""
        with self._lock:
            self._take_edits()
            self._file.write(changes, self.learnt.catalogue)
            before = [(row, self._decisions.get(row)) for row in changes]
            kept = {row: decision for row, decision in self._decisions.items() if row not in changes}
            self._replace(kept | {row: decision for row, decision in changes.items() if decision is not None})
            return {"before": before, "revision": self._revision}

    def news(self, revision: int) -> dict[str, Any]:
        """The newest figures and, if they have changed since `revision`, the decisions."""
        with self._lock:
            self._take_edits()
            learnt = self.learnt
            is_learning = learnt.decisions != self._decisions and not self._failure
            return {
                "revision": self._revision,
                "decisions": None if revision == self._revision else list(self._decisions.items()),
                "summary": learnt.summary | {"isLearning": is_learning, "failure": self._failure},
            }

    def saved_file(self) -> DecisionFile:
        """The file, written again if someone has moved it away."""
        self.decide({})
        return self._file

    def report(self) -> Report:
        """The report, once it has learnt from every decision so far."""
        self._worker.submit(self._learn).result()
        return self.learnt.catalogue.report

    def _replace(self, decisions: dict[int, int]) -> None:
        self._decisions, self._revision = decisions, self._revision + 1
        self._worker.submit(self._learn).add_done_callback(lambda work: self._note(work.exception()))

    def _note(self, error: BaseException | None) -> None:
        self._failure = f"Your decisions are saved, but the figures could not follow them: {error}" if error else ""
        if error:
            logging.getLogger(__name__).error(self._failure, exc_info=error)

    def _take_edits(self) -> None:
        """Whoever edits the file by hand has the last word."""
        if self._file.was_edited():
            self._file.read()
            self._replace(self._decisions_in_file())

    def _decisions_in_file(self) -> dict[int, int]:
        found, classes = self._file.found, self.learnt.catalogue.classes
        codes = class_codes(as_values(list(found.labels.values()), "labels"), classes).tolist()
        decisions = dict(zip(found.labels, codes, strict=True)) | dict.fromkeys(found.drops, DROP)
        return {row: decisions[row] for row in self._file.rows if row in decisions}

    def _learn(self) -> None:
        """Catches up with all decisions so far, so that those made meanwhile cost one round together."""
        decisions, taught, classes = self._decisions, self._taught, self.learnt.catalogue.classes.tolist()
        if decisions == taught == self.learnt.decisions:
            return
        changed = {row: decision for row, decision in decisions.items() if decision != taught.get(row)}
        answers = {row: classes[decision] for row, decision in changed.items() if decision != DROP}
        if answers := answers | dict.fromkeys(taught.keys() - decisions.keys()):
            self._review.verify(answers)
        if drops := [row for row, decision in changed.items() if decision == DROP]:
            self._review.drop(drops)
        self._taught = decisions
        self.learnt = self._work_out(decisions, self.learnt.version + 1)

    def _work_out(self, decisions: dict[int, int] | None, version: int) -> Learnt:
        report = self._review.report()
        report = replace(report, notices=self._notices + report.notices)
        catalogue = Catalogue(report, QUEUE)
        summary = figures.summary(report) | {"version": version}
        return Learnt(catalogue.verified() if decisions is None else decisions, catalogue, summary, version)
