"""CIFAR-10 and CIFAR-100 from their binary releases, with the human labels of CIFAR-N."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import numpy as np
import pandas as pd
import torch

from experiments.sources.layout import Sets, image_table, named
from experiments.sources.noise import IMAGE_CASES, with_noise
from experiments.sources.published import fetch, members
from graphclean.errors import InputError
from graphclean.noise.synthetic import CIFAR10_MAP, cycles

IMAGES = "https://www.cs.toronto.edu/~kriz/cifar-{}-binary.tar.gz"
HUMANS = "https://github.com/UCSC-REAL/cifar-10-100n/raw/main/data/CIFAR-{}_human.pt"
CIFAR10_HUMANS = {
    "noisy_human_aggre": "aggre_label",
    **{f"noisy_human_random{number}": f"random_label{number}" for number in (1, 2, 3)},
    "noisy_human_worst": "worse_label",
}


def cifar10(folder: Path) -> Sets:
    files = members(fetch(IMAGES.format(10), folder))
    train = _records(b"".join(files[f"data_batch_{number}.bin"] for number in range(1, 6)), ["label"])
    train = with_noise(_with_humans(train, fetch(HUMANS.format(10), folder), CIFAR10_HUMANS), IMAGE_CASES, CIFAR10_MAP)
    test = _records(files["test_batch.bin"], ["label"])
    yield "", named({"train": train, "test": test}, files["batches.meta.txt"].decode().split())


def cifar100(folder: Path) -> Sets:
    files = members(fetch(IMAGES.format(100), folder))
    splits = {split: _records(files[f"{split}.bin"], ["label_coarse", "label"]) for split in ("train", "test")}
    train = _with_humans(splits["train"], fetch(HUMANS.format(100), folder), {"noisy_human": "noisy_label"})
    superclasses = [sorted(set(labels)) for _, labels in train.groupby("label_coarse")["label"]]
    splits["train"] = with_noise(train, IMAGE_CASES, cycles(superclasses))
    for table in splits.values():
        table["label_coarse"] = np.array(files["coarse_label_names.txt"].decode().split())[table["label_coarse"]]
    yield "", named(splits, files["fine_label_names.txt"].decode().split())


def _records(content: bytes, labels: Sequence[str]) -> pd.DataFrame:
    """A record is a byte for each of `labels`, then the red, the green and the blue plane."""
    records = np.frombuffer(content, np.uint8).reshape(-1, len(labels) + 3 * 32 * 32)
    pixels = records[:, len(labels) :].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    return image_table(pixels, **{name: records[:, place].astype(int) for place, name in enumerate(labels)})


def _with_humans(train: pd.DataFrame, path: Path, columns: Mapping[str, str]) -> pd.DataFrame:
    """The file holds NumPy arrays, so PyTorch's restricted reader is allowed arrays of integers, and nothing more."""
    rebuild = np.empty(0).__reduce__()[0]
    allowed: list[Any] = [(rebuild, f"numpy.{core}.multiarray._reconstruct") for core in ("core", "_core")]
    allowed += [np.ndarray, np.dtype, *(type(np.dtype(code)) for code in np.typecodes["AllInteger"])]
    try:
        with torch.serialization.safe_globals(allowed):
            humans = torch.load(path, weights_only=True)
    except UnpicklingError as error:
        raise InputError(f"{path} holds something other than arrays of labels, so it was not read.") from error
    if not np.array_equal(humans["clean_label"], train["label"]):
        raise InputError(f"The clean labels in {path} are not those of the images, row for row.")
    return train.assign(**{column: np.asarray(humans[key]) for column, key in columns.items()})
