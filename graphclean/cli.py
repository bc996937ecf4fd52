"""The command line. Each command imports its work when it runs, so that `--help` is quick."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from graphclean.errors import InputError

app = typer.Typer(
    help="Find the wrong labels in texts, images and tables.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Data = Annotated[Path, typer.Argument(metavar="DATA", help="A CSV, TSV or Parquet file, or a folder of class folders.")]
Label = Annotated[str | None, typer.Option(metavar="COLUMN", help="The labels.")]
Text = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="The texts. Repeat it to join several columns.")]
Image = Annotated[str | None, typer.Option(metavar="COLUMN", help="The images, or their paths.")]
Features = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Numbers or embeddings. Repeat it for each column.")
]
Id = Annotated[
    str | None, typer.Option("--id", metavar="COLUMN", help="The rows' ids. By default, `id` or the position from 0.")
]
Group = Annotated[str | None, typer.Option(metavar="COLUMN", help="Equal for rows that belong together.")]
Encoder = Annotated[str | None, typer.Option(metavar="NAME", help="A pretrained model's name or folder.")]
Seed = Annotated[int, typer.Option(min=0, help="The random seed.")]
Device = Annotated[
    str | None, typer.Option(metavar="NAME", help="Such as cpu or cuda:1. By default, a GPU if there is one.")
]


@contextmanager
def _one_line_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(1) from error


@app.command()
def audit(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for labels.csv.")],
    label: Label = None,
    text: Text = None,
    image: Image = None,
    features: Features = None,
    id_: Id = None,
    group: Group = None,
    encoder: Encoder = None,
    seed: Seed = 0,
    device: Device = None,
) -> None:
    """Say which labels are wrong, what they should be, and how sure that is."""
    from graphclean.commands import audit_data
    from graphclean.data.columns import Columns

    with _one_line_errors():
        audit_data(data, out, Columns(label, text or (), image, features or (), id_, group), encoder, seed, device)


@app.command()
def demo(seed: Seed = 0) -> None:
    """Spoil some labels of scikit-learn's digits, and find them again. Works offline."""
    from graphclean import commands

    commands.demo(seed)


@app.command()
def clear_cache() -> None:
    """Delete the cached embeddings."""
    from graphclean.encoders import cache

    with _one_line_errors():
        typer.echo(f"Freed {cache.clear_cache() / 1e6:,.1f} MB in {cache.cache_folder()}")
