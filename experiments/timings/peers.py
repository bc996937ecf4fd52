"""From embeddings, texts and images to flags, beside cleanlab. Loading a model counts, and imports do not."""

import io
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import normalize
lazy from cleanlab import Datalab
lazy from cleanlab.filter import find_label_issues
lazy from sentence_transformers import SentenceTransformer
lazy from transformers import AutoImageProcessor, AutoModel

import graphclean
from experiments.timings import race
from graphclean.data.images import open_image
from graphclean.data.inputs import Inputs
from graphclean.encoders.cache import clear_cache
from graphclean.encoders.factory import DEFAULT_IMAGE, DEFAULT_TEXT
from graphclean.hardware import fast_dtype, pick_device

WARM_UP_ROWS = 40


def datalab(x: np.ndarray, y: np.ndarray) -> None:
    """cleanlab's label and duplicate checks on features."""
    with redirect_stdout(io.StringIO()):
        lab = Datalab({"y": y}, label_name="y", verbosity=0)
        lab.find_issues(features=x, issue_types={"label": {}, "near_duplicate": {}})


def regression(x: np.ndarray, y: np.ndarray) -> None:
    """cleanlab on one five-fold logistic regression, with no check for duplicates."""
    y = np.unique(y, return_inverse=True)[1]
    probabilities = cross_val_predict(LogisticRegression(max_iter=1000), normalize(x), y, method="predict_proba")
    find_label_issues(y, probabilities, n_jobs=1)


def from_embeddings(x: np.ndarray, y: np.ndarray, repeats: int) -> dict[str, float]:
    """Seconds for each tool."""
    tools: dict[str, Callable[..., object]] = {
        "graphclean": graphclean.audit,
        "Datalab": datalab,
        "regression": regression,
    }
    for tool in tools.values():
        tool(x[:WARM_UP_ROWS], np.arange(WARM_UP_ROWS) % 2)
    return race({name: partial(tool, x, y) for name, tool in tools.items()}, repeats)


def review_round(x: np.ndarray, y: np.ndarray, truth: np.ndarray, repeats: int) -> dict[str, float]:
    """Seconds from 20 answers to the next questions, after the first 100, and for cleanlab's ways to fit again."""
    review = graphclean.Review(x, y)

    def answer(count: int) -> None:
        review.verify({row: truth[row] for row in review.queue(count)})
        review.queue()

    answer(100)
    peers = {"Datalab": partial(datalab, x, y), "regression": partial(regression, x, y)}
    return race({"graphclean": partial(answer, 20), **peers}, repeats)


def from_raw(inputs: Inputs, y: np.ndarray, repeats: int) -> dict[str, float]:
    """Seconds for each tool with a cold cache, with and without bfloat16, and for a second audit."""

    def peer(dtype: torch.dtype, inputs: Inputs, y: np.ndarray) -> None:
        datalab((_embed_texts if inputs.kind == "text" else _embed_images)(inputs.items, dtype), y)

    def cold(inputs: Inputs, y: np.ndarray) -> None:
        clear_cache()
        graphclean.audit(inputs, y)

    tools: dict[str, Callable[..., object]] = {
        "graphclean in float32": _without_bfloat16()(cold),
        "peer in float32": partial(peer, torch.float32),
        "graphclean": cold,
        "again": graphclean.audit,
        "peer in bfloat16": partial(peer, torch.bfloat16),
    }
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, GRAPHCLEAN_CACHE=cache):
        for tool in tools.values():
            tool(inputs.take(np.arange(WARM_UP_ROWS)), np.arange(WARM_UP_ROWS) % 2)
        return race({name: partial(tool, inputs, y) for name, tool in tools.items()}, repeats)


@contextmanager
def _without_bfloat16() -> Iterator[None]:
    """graphclean asks once what the device can do, and here it is told that only float32 is quick."""
    fast_dtype.cache_clear()
    with (
        patch("graphclean.hardware.has_onednn", return_value=False),
        patch("torch.cuda.is_bf16_supported", return_value=False),
    ):
        fast_dtype(pick_device(None))
    try:
        yield
    finally:
        fast_dtype.cache_clear()


def _embed_texts(texts: list[str], dtype: torch.dtype) -> np.ndarray:
    return SentenceTransformer(DEFAULT_TEXT, model_kwargs={"dtype": dtype}).encode(texts, convert_to_numpy=True)


@torch.inference_mode()
def _embed_images(images: list[Any], dtype: torch.dtype) -> np.ndarray:
    device, processor = pick_device(None), AutoImageProcessor.from_pretrained(DEFAULT_IMAGE)
    model, parts = AutoModel.from_pretrained(DEFAULT_IMAGE, dtype=dtype).to(device), []
    for start in range(0, len(images), 32):
        batch = processor([open_image(image) for image in images[start : start + 32]], return_tensors="pt")
        parts.append(model(batch["pixel_values"].to(device, dtype)).pooler_output.float().cpu())
    return torch.cat(parts).numpy()
