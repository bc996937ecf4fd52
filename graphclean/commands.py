"""What the commands do."""

from pathlib import Path

from sklearn.datasets import load_digits

from graphclean.data.columns import Columns
from graphclean.data.dataset import load_dataset
from graphclean.errors import InputError
from graphclean.estimator import audit
from graphclean.noise.synthetic import corrupt, symmetric_matrix
from graphclean.report.spreadsheet import write_csv
from graphclean.report.summary import summarise

DEMO_NOISE = 0.15


def audit_data(data: Path, out: Path, columns: Columns, encoder: str | None, seed: int, device: str | None) -> None:
    """Audits a file or folder, writes `labels.csv` into `out`, and prints a summary."""
    result = out / "labels.csv"
    if result.resolve() == data.resolve():
        raise InputError(f"{result} is the input, and would be overwritten. Give --out another folder.")
    dataset = load_dataset(data, columns)
    print(dataset.description, flush=True)
    out.mkdir(parents=True, exist_ok=True)
    report = audit(
        dataset.inputs, dataset.labels, encoder=encoder, groups=dataset.groups, random_state=seed, device=device
    )
    report.notices[:0] = dataset.notices
    table = report.table.rename_axis("id").reset_index()
    write_csv(table if dataset.contents is None else table.join(dataset.contents), result)
    print(summarise(report, None if dataset.contents is None else dataset.contents.tolist()))
    print(f"\nWrote {result}")


def demo(seed: int) -> None:
    """Spoils some labels of scikit-learn's digits, audits them, and prints how many came back."""
    pixels, truth = load_digits(return_X_y=True)
    given = corrupt(truth, symmetric_matrix(10, DEMO_NOISE), seed)
    spoiled = given != truth
    print(f"Spoiled {spoiled.sum()} of the {len(truth):,} labels of scikit-learn's handwritten digits.\n", flush=True)
    report = audit(pixels, given, random_state=seed)
    flagged = (report.table["status"] == "wrong").to_numpy()
    recovered = flagged & spoiled & (report.table["suggested_label"].to_numpy() == truth)
    print(summarise(report))
    print(
        f"\nFound {(flagged & spoiled).sum()} of the {spoiled.sum()} spoiled labels, and recovered the true digit of "
        f"{recovered.sum()}. Flagged {(flagged & ~spoiled).sum()} of the {(~spoiled).sum():,} good labels."
    )
