"""The `train` and `predict` commands."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from graphclean.cli.options import Choices, Data, write_rows
from graphclean.data.decisions import Decisions, read_decisions
from graphclean.data.rows import Rows
from graphclean.errors import InputError
from graphclean.files import refuse_occupied
from graphclean.model.estimator import RobustClassifier
from graphclean.model.settings import has_epochs
from graphclean.model.storage import MODEL_FILES
from graphclean.model.untrained import evaluation_notices
from graphclean.outputs import Output, refuse_foreign
from graphclean.report.summary import notice_lines
from graphclean.training.checkpoint import remove_checkpoints


def train(data: Data, out: Path, choices: Choices, verified: list[Path], clean_set: Path | None) -> None:
    """Fits a classifier and saves it as `out`. A run that was killed goes on from its checkpoints beside `out`."""
    refuse_occupied(out, MODEL_FILES)
    checkpoints = out.resolve().with_name(f"{out.resolve().name}.checkpoints")
    model = RobustClassifier(**choices.arguments())
    if has_epochs(model.method, model.encoder, model.fine_tune):
        model.set_params(checkpoints=checkpoints)
    dataset = data.load()
    if clean_set and not clean_set.exists():
        raise InputError(f"{clean_set} does not exist.")
    decided = read_decisions(verified, Rows(dataset.inputs, dataset.labels)) if verified else Decisions()
    evaluation = dataset.evaluation()
    rows = np.setdiff1d(np.flatnonzero(~evaluation), list(decided.drops))
    groups = dataset.groups and [dataset.groups[row] for row in rows]
    answers = [decided.labels.get(row) for row in rows.tolist()]
    model.fit(dataset.inputs.take(rows), dataset.targets_of(rows), answers, groups)
    notices = dataset.notices + decided.notices + evaluation_notices(evaluation)
    if clean_set:
        clean = Data(clean_set, replace(data.columns, group=None)).load(model=model)
        model.refine(clean.inputs, clean.labels, splits=clean.splits)
        notices += [f"Clean set: {notice}" for notice in clean.notices]
    model.save(out)
    remove_checkpoints(checkpoints)
    print(
        *notice_lines(notices + model.notices_),
        f"Saved a classifier of {len(model.classes_):,} classes in {out}",
        sep="\n",
    )


def predict(folder: Path, data: Data, out: Path, encoder: str | None, device: str | None) -> None:
    """Writes each row's predicted class and its probability to the table `out`."""
    refuse_foreign(out, Output.PREDICTIONS, [data.path])
    model = RobustClassifier.load(folder, encoder=encoder, device=device)
    dataset = data.load(labelled=False, model=model)
    table = model.predict_table(dataset.inputs)
    unread = (table["note"] != "").sum()
    notices = [f"{unread:,} of the rows cannot be read. The note of each gives the reason."] if unread else []
    for line in notice_lines(dataset.notices + notices):
        print(line)
    write_rows(table, dataset, out)
