"""An audit in a few numbers, for a pipeline."""

import json
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from graphclean.data.dataset import Dataset
from graphclean.outputs import Output, replacing_own
from graphclean.processes import first_only
from graphclean.report.report import NOT_JUDGED, STATUSES, Report
lazy from graphclean.posterior import UNINFORMATIVE


@first_only
def write_summary(report: Report, dataset: Dataset, settings: dict[str, Any], path: Path) -> None:
    """Writes the counts, the noise rate, the notices and the settings as JSON."""
    table = report.table
    summary = {
        "graphclean": version("graphclean"),
        "rows": len(table),
        "classes": len(report.noise_matrix),
        "counts": {status: int((table["status"] == status).sum()) for status in STATUSES},
        "verified": int(table["verified"].sum()),
        "not_judged": _not_judged(report),
        "duplicate_groups": table["duplicate_group"].nunique(),
        "copies_in_training": int(table["copy_in_training"].sum()) if "copy_in_training" in table else 0,
        "noise_rate": report.noise_rate,
        "noise_interval": report.noise_interval,
        "notices": report.notices,
        "settings": settings | {"columns": asdict(dataset.columns)},
    }
    with replacing_own(path, Output.SUMMARY) as draft:
        draft.write_text(json.dumps(summary, indent=1, default=str) + "\n", encoding="utf-8")


def failure(report: Report, limit: float) -> str | None:
    """Why the audit fails `--fail-above`, if it does. Labels that could not be judged do not pass as clean."""
    labelled = report.table["given_label"].notna()
    if _not_judged(report) + (labelled & (report.table["status"] == "unreadable")).sum() > labelled.sum() / 2:
        return "Most labels could not be judged, so the noise rate is unknown."
    return f"The estimated noise, {report.noise_rate:.1%}, is above {limit:.1%}." if report.noise_rate > limit else None


def _not_judged(report: Report) -> int:
    if UNINFORMATIVE in report.notices:
        return int((report.table["error_probability"].notna() & ~report.table["verified"]).sum())
    return int(report.table["note"].str.startswith(NOT_JUDGED).sum())
