"""The one training loop."""

import copy
import math
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor
from tqdm.auto import tqdm

from graphclean.distributed import average_gradients, copy_first, from_first
from graphclean.errors import InputError
from graphclean.hardware import seeded
from graphclean.processes import hide_progress, place
from graphclean.training import checkpoint
from graphclean.training.examples import Examples
from graphclean.training.method import Batch, Method
from graphclean.training.network import Network
from graphclean.training.optimizers import create_optimizer

History = list[dict[str, float]]
Watcher = Callable[[Network], dict[str, float]]
"""Adds figures to each epoch's history. Nothing that it returns reaches the training."""


class Validation(NamedTuple):
    """Rows that are held back, with their given labels."""

    examples: Examples
    y: Tensor


def train(
    method: Method, validation: Validation | None = None, watch: Watcher | None = None, file: Path | None = None
) -> History:
    """Trains a started method in place.

    Args:
        method: From `Method.start`.
        validation: Chooses the epoch to keep.
        watch: Called after each epoch.
        file: A checkpoint, written after each epoch. If it exists, training goes on from it as if never stopped.
    """
    run, recipe, device = method.run, method.run.recipe, method.y.device
    epochs, seed = int(recipe.epochs or 0), int(torch.randint(2**31, ()))
    optimizer = create_optimizer(method, recipe)
    history: History = []
    best: dict[str, Tensor] = {}
    if file and (saved := checkpoint.read_checkpoint(file)):
        tensors, details = saved
        method.load_state_dict(checkpoint.part(tensors, "method"))
        checkpoint.restore_optimizer(optimizer, checkpoint.part(tensors, "optimizer"))
        history, run.notices, best = details["history"], details["notices"], checkpoint.part(tensors, "best")
    restarts = _epochs_at(method.restarts(), epochs)
    starts = sorted({0, epochs, *restarts, *_epochs_at(method.schedule_restarts(), epochs)})

    bar = tqdm(
        range(len(history), epochs),
        "Training",
        epochs,
        initial=len(history),
        unit=" epochs",
        delay=2,
        disable=hide_progress(),
    )
    for epoch in bar:
        if recipe.patience and history and epoch - _best_epoch(history) > recipe.patience:
            break
        began, run.progress = time.perf_counter(), epoch / epochs
        first, last = next((first, last) for first, last in pairwise(starts) if epoch < last)
        with seeded(seed + epoch, device):
            with torch.no_grad():
                method.start_epoch()
            if epoch and epoch in restarts:
                method.net.load_state_dict(run.new_network().state_dict())
                optimizer = create_optimizer(method, recipe)
            method.train()
            copy_first(method)
            batches, total = _batches(method), torch.zeros((), device=device)
            for step, rows in enumerate(batches):
                factor = recipe.rate_factor((epoch - first + step / len(batches)) / (last - first))
                for group in optimizer.param_groups:
                    group["lr"] = factor * group["peak"]
                optimizer.zero_grad()
                loss = method(Batch(run.examples(rows, recipe.augment), method.y[rows], rows))
                loss.backward()
                average_gradients(method.parameters())
                optimizer.step()
                with torch.no_grad():
                    method.after_step()
                    total += loss
            copy_first(method)
            if not total.isfinite():
                raise InputError(
                    f"The loss is no longer finite in epoch {epoch + 1}. Lower the recipe's learning_rate."
                )
            record = {"epoch": epoch + 1, "loss": float(total) / len(batches), "seconds": time.perf_counter() - began}
            history.append(record | (watch(method.net) if watch else {}))
        if validation:
            right = method.net.outputs(validation.examples).logits.argmax(1) == validation.y
            history[-1]["validation_accuracy"] = float(right.float().mean())
            if _best_epoch(history) == epoch:
                best = copy.deepcopy(method.state_dict())
        if file:
            tensors = checkpoint.nest(
                method=method.state_dict(), optimizer=checkpoint.optimizer_tensors(optimizer), best=best
            )
            checkpoint.write_tensors(file, tensors, {"history": history, "notices": run.notices})
        bar.set_postfix(loss=history[-1]["loss"], refresh=False)
    bar.close()
    if best:
        method.load_state_dict(best)
    method.zero_grad()
    method.eval()
    return history


def _epochs_at(shares: tuple[float, ...], epochs: int) -> set[int]:
    return {min(epochs, math.ceil(share * epochs - 1e-6)) for share in shares}


def _batches(method: Method) -> list[Tensor]:
    """The first process chooses, since a method may draw from a generator that is not torch's."""
    batches = list(method.batches())
    if place().size == 1:
        return batches
    return [torch.tensor(rows, device=method.y.device) for rows in from_first([rows.tolist() for rows in batches])]


def _best_epoch(history: History) -> int:
    """The latest of the epochs with the best validation accuracy, from 0."""
    return max(range(len(history)), key=lambda epoch: (history[epoch]["validation_accuracy"], epoch))
