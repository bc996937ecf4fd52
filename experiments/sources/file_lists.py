"""The big sets of web images, from their published lists. The images stay where they are, and a row holds a path."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from experiments.sources.layout import Sets, named, shuffled
from graphclean.errors import InputError

Listed = Mapping[str, int | None]
"""The class of each image, by its name in a list."""


def clothing1m(folder: Path) -> Sets:
    """`train` is the noisy list, and the clean training images that have a noisy label too: the verified subset."""
    noisy, clean = (_listed(folder / f"{kind}_label_kv.txt") for kind in ("noisy", "clean"))
    trusted = {
        split: {name: clean[name] for name in _lines(folder / f"clean_{stem}_key_list.txt")}
        for split, stem in {"clean": "train", "validation": "val", "test": "test"}.items()
    }
    names = _lines(folder / "noisy_train_key_list.txt") + [name for name in trusted["clean"] if name in noisy]
    train = _table({name: noisy[name] for name in names}, folder.joinpath, "noisy_web", trusted["clean"])
    splits = {"train": train} | {split: _table(listed, folder.joinpath) for split, listed in trusted.items()}
    yield "", named(splits, _lines(folder / "category_names_eng.txt"))


def webvision(crawls: Sequence[str], classes: int, folder: Path) -> Sets:
    """WebVision 1.0, cut to the first `classes`. Its validation images serve as `test`."""

    def first_classes(*lists: str) -> Listed:
        return {name: label for at in lists for name, label in _listed(folder / "info" / at).items() if label < classes}

    train = first_classes(*(f"train_filelist_{crawl}.txt" for crawl in crawls))
    test = _table(first_classes("val_filelist.txt"), (folder / "val_images_256").joinpath)
    yield "", {"train": _table(train, folder.joinpath, "noisy_web", {}), "test": test}


def controlled(name: str, colour: str, folder: Path) -> Sets:
    """A set of Jiang et al. (2020). Red noise replaces images, so each level is a folder of its own.

    An image's true class is its class in a list without noise. A web image is in none, and has no true class.
    """
    lists = folder / name / "split"
    truth = _listed(lists / "red_noise_nl_0.0") | _listed(lists / "blue_noise_nl_0.0")
    images: dict[str, Path] = {}
    for path in (folder / "images").rglob("*.*"):
        if (other := images.setdefault(path.stem, path)) != path:
            raise InputError(f"{path} and {other} have the same name, so the lists cannot tell them apart.")

    def find(image: str) -> Path:
        return images.get(Path(image).stem, folder / "images" / image)

    test = _table(_listed(lists / "clean_validation"), find)
    levels = {round(100 * float(path.name.rpartition("_")[2])): path for path in lists.glob(f"{colour}_noise_nl_*")}
    for percent, path in sorted(levels.items()):
        train = _table(_listed(path), find, f"noisy_{colour}{percent}", truth)
        yield f"-{percent:02}", {"train": train, "test": test}


def _table(
    listed: Listed, find: Callable[[str], Path], column: str = "label", truth: Listed | None = None
) -> pd.DataFrame:
    """The listed images that are on disk, with their classes as `column`, and any `truth` as `label`."""
    paths = {name: str(path) for name in listed if (path := find(name)).is_file()}
    if absent := [name for name in listed if name not in paths]:
        message = f"{len(absent):,} of {len(listed):,} listed images are missing, such as {find(absent[0])}."
        if not paths:
            raise InputError(f"{message} docs/data.md says where they belong.")
        print(f"{message} They are left out.")
    labels = {"label": truth or {}, column: listed}
    table = pd.DataFrame(
        {"image": [{"bytes": None, "path": path} for path in paths.values()]}
        | {key: pd.array([classes.get(name) for name in paths], "Int64") for key, classes in labels.items()}
    )
    return shuffled(table)


def _listed(path: Path) -> dict[str, int]:
    return {name: int(label) for name, label in (line.rsplit(maxsplit=1) for line in _lines(path))}


def _lines(path: Path) -> list[str]:
    if not path.is_file():
        raise InputError(f"{path} is missing. This set is not downloaded: name its folder with --from (docs/data.md).")
    return [line.strip() for line in path.read_text(encoding="utf-8").splitlines() if line.strip()]
