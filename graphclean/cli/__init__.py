"""The command line. Each command imports its work when it runs, so that `--help` is quick."""

# Typer evaluates every annotation, which would load a lazy import, so those of the work stay in quotes.
# ruff: noqa: UP037

import tempfile
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from graphclean.cli.console import one_line_errors
from graphclean.cli.sharing import with_options_of
from graphclean.errors import InputError, some

if TYPE_CHECKING:
    from graphclean.cli.auditing import Audit
    from graphclean.cli.options import Choices
    from graphclean.cli.options import Data as Source

NOISE_TOO_HIGH = 3

app = typer.Typer(
    help="Find the wrong labels in texts, images and tables, and train classifiers in spite of them.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Data = Annotated[
    Path,
    typer.Argument(
        metavar="DATA", help="A CSV, TSV, JSON Lines, Parquet, xlsx or .npy file, or a folder of class folders."
    ),
]
Label = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="The labels. Repeat it for each annotator's column.")
]
Annotator = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Who voted, if each line is one vote.")]
Labels = Annotated[Path | None, typer.Option(metavar="FILE", help="The labels of a .npy array: a table or a .npy.")]
Verified = Annotated[
    list[Path] | None, typer.Option(metavar="FILE", help="Decisions from the page. Repeat it for several.")
]
Text = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="The texts. Repeat it to join several columns.")]
TextPair = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="The texts to compare with --text.")]
Image = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="The images, or their paths.")]
Features = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="A column of a table, or of embeddings. Repeat it for each."),
]
Id = Annotated[
    list[str] | None,
    typer.Option("--id", metavar="COLUMN", help="The rows' ids. By default, `id` or the position from 0."),
]
Group = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Equal for rows that belong together.")]
Encoder = Annotated[
    str | None, typer.Option(metavar="NAME", help="A pretrained model's name or folder, or a scratch backbone.")
]
Seed = Annotated[int, typer.Option(min=0, help="The random seed.")]
Device = Annotated[
    str | None, typer.Option(metavar="NAME", help="Such as cpu, cuda:1 or mps. By default, a CUDA GPU if any.")
]
Method = Annotated[
    str | None, typer.Option(metavar="NAME", help="One of `graphclean methods`. The default is dualgraph.")
]
FineTune = Annotated[bool, typer.Option("--fine-tune", help="Train the encoder too. Slower, and more accurate.")]
Recipe = Annotated[Path | None, typer.Option(metavar="FILE", help="A TOML recipe, which the other options override.")]
Epochs = Annotated[int | None, typer.Option(min=1, help="How long a network trains.")]


def _source(
    data: Data,
    label: Label = None,
    annotator: Annotator = None,
    labels: Labels = None,
    text: Text = None,
    text_pair: TextPair = None,
    image: Image = None,
    features: Features = None,
    id_: Id = None,
    group: Group = None,
) -> "Source":
    """What to read. The last of a repeated option would win in silence, so they come as lists."""
    from graphclean.cli import options

    def one(option: str, names: list[str] | None) -> str | None:
        if names and len(set(names)) > 1:
            raise InputError(f"--{option} takes one column, and was given {some(names)}.")
        return names[0] if names else None

    votes = list(dict.fromkeys(label or []))
    with one_line_errors():
        columns = options.Columns(
            label=votes[0] if len(votes) == 1 else None,
            votes=votes if len(votes) > 1 else (),
            annotator=one("annotator", annotator),
            text=text or (),
            text_pair=one("text-pair", text_pair),
            image=one("image", image),
            features=features or (),
            id=one("id", id_),
            group=one("group", group),
        )
    return options.Data(data, columns, labels)


def _choices(
    method: Method = None,
    encoder: Encoder = None,
    fine_tune: FineTune = False,
    recipe: Recipe = None,
    epochs: Epochs = None,
    seed: Seed = 0,
    device: Device = None,
) -> "Choices":
    """How to train."""
    from graphclean.cli.options import Choices

    return Choices(method, encoder, fine_tune, recipe, epochs, seed, device)


@with_options_of(_source, _choices)
def _audit_options(
    source: "Source",
    choices: "Choices",
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for labels.csv, summary.json and report.html.")],
    verified: Verified = None,
    model: Annotated[Path | None, typer.Option(metavar="DIR", help="Judge the rows with this saved model.")] = None,
) -> "Audit":
    """The options that `audit` and `review` share."""
    from graphclean.cli.auditing import Audit

    return Audit(source, out, choices, verified or [], model)


@app.command()
@with_options_of(_audit_options)
def audit(
    job: "Audit",
    fail_above: Annotated[
        float | None,
        typer.Option(
            min=0, max=1, metavar="RATE", help="Exit with 3 if the estimated noise is above this, such as 0.05."
        ),
    ] = None,
) -> None:
    """Say which labels are wrong, what they should be, and how sure that is."""
    from graphclean.cli.auditing import audit_data
    from graphclean.cli.summary import failure

    with one_line_errors():
        report = audit_data(job)
    if fail_above is not None and (reason := failure(report, fail_above)):
        typer.echo(f"Failed: {reason}", err=True)
        raise typer.Exit(NOISE_TOO_HIGH)


@app.command()
@with_options_of(_audit_options)
def review(
    job: "Audit",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port on 127.0.0.1. With 0, any free one.")] = 0,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Print the address, and open nothing.")] = False,
) -> None:
    """Audit, then review the rows in the browser. Each answer is saved, and improves the rest."""
    from graphclean.cli.review import review_data

    with one_line_errors():
        review_data(job, port, not no_browser)


class Unreviewed(StrEnum):
    keep = "keep"
    relabel = "relabel"
    drop = "drop"


@app.command()
@with_options_of(_source)
def clean(
    source: "Source",
    out: Annotated[Path, typer.Option(metavar="PATH", help="The cleaned file or folder. It must not exist.")],
    verified: Verified = None,
    audit: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The audit that --unreviewed and --drop-copies follow.")
    ] = None,
    unreviewed: Annotated[
        Unreviewed, typer.Option(help="What becomes of wrong rows that nobody reviewed.")
    ] = Unreviewed.keep,
    min_probability: Annotated[
        float, typer.Option(min=0.5, max=1, help="The error probability that --unreviewed needs.")
    ] = 0.5,
    drop_copies: Annotated[
        bool, typer.Option("--drop-copies", help="Drop the training rows that are copies of evaluation rows.")
    ] = False,
) -> None:
    """Write the data again in its own format, mended, with a list of what changed."""
    from graphclean.cli.clean import clean_data

    with one_line_errors():
        clean_data(source, out, verified or [], audit, unreviewed, min_probability, drop_copies)


@app.command()
@with_options_of(_source, _choices)
def train(
    source: "Source",
    choices: "Choices",
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the model.")],
    verified: Verified = None,
    clean_set: Annotated[
        Path | None, typer.Option(metavar="DATA", help="Rows with right labels, to fine-tune on last.")
    ] = None,
) -> None:
    """Train a classifier that the wrong labels do not mislead."""
    from graphclean.cli import models

    with one_line_errors():
        models.train(source, out, choices, verified or [], clean_set)


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A folder that `train` wrote.")],
    data: Data,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The table of predictions, in the format of its suffix.")],
    text: Text = None,
    text_pair: TextPair = None,
    image: Image = None,
    features: Features = None,
    id_: Id = None,
    encoder: Annotated[str | None, typer.Option(metavar="DIR", help="The encoder's folder, if it has moved.")] = None,
    device: Device = None,
) -> None:
    """Predict the class of new rows."""
    from graphclean.cli import models

    with one_line_errors():
        source = _source(data, text=text, text_pair=text_pair, image=image, features=features, id_=id_)
        models.predict(model, source, out, encoder, device)


@app.command()
def methods() -> None:
    """List the methods."""
    from graphclean.methods import list_methods

    typer.echo("\n".join(list_methods()))


@app.command()
def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder for the page. By default, a temporary one.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Spoil some labels of scikit-learn's digits, and find them again. Works offline."""
    from graphclean.cli.demo import demo

    with one_line_errors():
        demo(seed, out or Path(tempfile.mkdtemp(prefix="graphclean-")))


@app.command()
def clear_cache() -> None:
    """Delete the cached embeddings."""
    from graphclean.encoders import cache

    with one_line_errors():
        typer.echo(f"Freed {cache.clear_cache() / 1e6:,.1f} MB in {cache.cache_folder()}")
