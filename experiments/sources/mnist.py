"""MNIST and Fashion-MNIST from their IDX files, at the addresses that torchvision knows."""

import gzip
from pathlib import Path

import numpy as np
from torchvision.datasets import MNIST, FashionMNIST

from experiments.sources.layout import Sets, Splits, image_table, named
from experiments.sources.noise import IMAGE_CASES, SYMMETRIC, with_noise
from experiments.sources.published import fetch
from graphclean.noise.synthetic import MNIST_MAP


def mnist(folder: Path) -> Sets:
    splits = _splits(MNIST.mirrors[0], folder)
    yield "", splits | {"train": with_noise(splits["train"], IMAGE_CASES, MNIST_MAP)}


def fashion_mnist(folder: Path) -> Sets:
    splits = _splits(FashionMNIST.mirrors[0], folder)
    splits["train"] = with_noise(splits["train"], SYMMETRIC)
    yield "", named(splits, FashionMNIST.classes)


def _splits(address: str, folder: Path) -> Splits:
    return {
        split: image_table(
            _idx(fetch(f"{address}{stem}-images-idx3-ubyte.gz", folder)),
            label=_idx(fetch(f"{address}{stem}-labels-idx1-ubyte.gz", folder)).astype(int),
        )
        for split, stem in {"train": "train", "test": "t10k"}.items()
    }


def _idx(path: Path) -> np.ndarray:
    """The fourth byte counts the dimensions, whose sizes follow it."""
    content = gzip.decompress(path.read_bytes())
    shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
    return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape.tolist())
