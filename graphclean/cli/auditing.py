"""The `audit` command."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import graphclean
from graphclean.cli.options import ANNOTATORS, PAGE, SUMMARY, TABLE, Choices, Data, write_rows
from graphclean.cli.summary import write_summary
from graphclean.data.dataset import Dataset
from graphclean.data.writing import write_table
from graphclean.errors import InputError
from graphclean.outputs import Output, refuse_foreign
from graphclean.processes import first_only
from graphclean.report.summary import summarise
lazy from graphclean.review.page import name_of


@dataclass
class Audit:
    """The options that `audit` and `review` share."""

    data: Data
    out: Path
    choices: Choices
    verified: list[Path]
    model: Path | None

    def check_outputs(self) -> None:
        """Raises if `write` would replace a file of the user's."""
        refuse_foreign(self.out / TABLE, Output.LABELS, [self.data.path, self.data.labels, *self.verified])
        refuse_foreign(self.out / PAGE, Output.REPORT)
        refuse_foreign(self.out / SUMMARY, Output.SUMMARY)

    def load(self, model: graphclean.RobustClassifier | None = None) -> Dataset:
        """Reads the data, and raises if it has votes whose table would replace a file of the user's."""
        dataset = self.data.load(model=model)
        if dataset.votes:
            refuse_foreign(self.out / ANNOTATORS, Output.ANNOTATORS)
        return dataset

    def write(self, report: graphclean.Report, dataset: Dataset) -> None:
        """Writes the table, the summary and the page."""
        self.check_outputs()
        write_rows(report.table.assign(fingerprint=report.previews.fingerprints), dataset, self.out / TABLE)
        if report.annotators is not None:
            refuse_foreign(self.out / ANNOTATORS, Output.ANNOTATORS)
            write_table(report.annotators.reset_index(), self.out / ANNOTATORS)
            print(f"Wrote {self.out / ANNOTATORS}")
        write_summary(report, dataset, self._settings(), self.out / SUMMARY)
        report.to_html(self.out / PAGE, name_of(self.data.path))
        print(f"Wrote {self.out / PAGE}. Open it to review the rows.")

    def _settings(self) -> dict[str, Any]:
        files = {"data": self.data.path, "labels": self.data.labels, "verified": self.verified, "model": self.model}
        if self.model:
            return files
        arguments = self.choices.arguments()
        method, recipe = arguments["method"], arguments["recipe"]
        return files | {
            "method": method.name,
            "options": method.get_params(),
            "encoder": arguments.get("encoder"),
            "fine_tune": arguments.get("fine_tune", False),
            "training": {name: value for name, value in asdict(recipe).items() if value is not None},
            "seed": self.choices.seed,
        }


def audit_data(job: Audit) -> graphclean.Report:
    """Audits a file or folder, on its own or with a saved model, and writes the audit's files."""
    job.check_outputs()
    dataset, report = _with_model(job, job.model) if job.model else _on_its_own(job)
    report.notices[:0] = dataset.notices
    print(summarise(report, None if dataset.contents is None else dataset.contents.tolist()))
    job.write(report, dataset)
    return report


def _on_its_own(job: Audit) -> tuple[Dataset, graphclean.Report]:
    dataset = job.load()  # A file that cannot be used is refused before torch is imported.
    arguments = job.choices.arguments()
    first_only(job.out.mkdir)(parents=True, exist_ok=True)
    arguments |= {"verified": job.verified or None, "groups": dataset.groups, "splits": dataset.splits}
    return dataset, graphclean.audit(dataset.inputs, dataset.targets, **arguments)


def _with_model(job: Audit, folder: Path) -> tuple[Dataset, graphclean.Report]:
    choices = job.choices
    given = vars(choices) | {"verified": job.verified}
    if unused := [name for name in ("verified", "method", "fine_tune", "recipe", "epochs") if given[name]]:
        option = unused[0].replace("_", "-")
        raise InputError(f"A saved model judges rows as it was fitted, so leave out --{option} or --model.")
    model = graphclean.RobustClassifier.load(folder, encoder=choices.encoder, device=choices.device)
    dataset = job.load(model)
    return dataset, model.audit(dataset.inputs, dataset.targets, groups=dataset.groups, splits=dataset.splits)
