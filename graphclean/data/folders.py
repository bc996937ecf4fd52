"""Folders of images, sorted by class."""

import os
from pathlib import Path

import pandas as pd

from graphclean.data.images import is_image_name
from graphclean.errors import InputError, some

SPLITS = {"train", "training", "val", "valid", "validation", "dev", "test", "testing"}


def read_folder(root: Path, labelled: bool = True) -> tuple[pd.DataFrame, list[str]]:
    """Lists the images below `root`. The class is the top folder, and an image outside any has no label.

    Returns:
        A table of `path`, relative to `root`, and `label`, with notices about what was passed over.
    """
    paths, seen, others = [], set(), []
    for folder, below, names in os.walk(root, followlinks=True):
        # A link back to a folder above would list its images again, without end.
        seen.add(os.path.realpath(folder))
        below[:] = sorted(
            name for name in below if not _is_litter(name) and os.path.realpath(Path(folder, name)) not in seen
        )
        for name in sorted(name for name in names if not _is_litter(name)):
            (paths if is_image_name(name) else others).append(Path(folder, name).relative_to(root))
    labels = [path.parts[0] if len(path.parts) > 1 else None for path in paths]
    classes = set(filter(None, labels))
    if not (classes if labelled else paths):
        raise InputError(
            f"{root} holds no class folders with images. Sort them as {root / 'cat' / '1.jpg'}, or name a table file."
        )
    if labelled and {name.casefold() for name in classes} <= SPLITS:
        raise InputError(f"The folders {some(sorted(classes))} are splits, not classes. Name one of them.")
    notices = []
    if labelled and (
        empty := sorted(
            path.name
            for path in root.iterdir()
            if path.is_dir() and not _is_litter(path.name) and path.name not in classes
        )
    ):
        notices.append(f"These folders hold no images, and are not classes: {some(empty)}.")
    if others:
        notices.append(f"{len(others):,} files are not images, and were passed over: {some(others, 3)}.")
    return pd.DataFrame({"path": [path.as_posix() for path in paths], "label": labels}), notices


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.casefold() in ("__macosx", "thumbs.db", "desktop.ini", "@eadir")
