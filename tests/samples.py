"""Small data sets whose truth is known."""

import itertools

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw
from scipy.special import expit
from typer.testing import CliRunner

from graphclean.cli import app
from graphclean.noise.synthetic import corrupt, symmetric_matrix

TOPICS = {
    "food": (
        ["I cooked", "We ate", "She baked", "They tasted", "He served"],
        ["a tomato soup", "fresh bread", "spicy noodles", "an apple pie", "roast chicken", "a cheese omelette"],
    ),
    "sport": (
        ["Our team won", "The striker lost", "Fans watched", "The referee stopped", "The coach praised"],
        ["the football match", "the tennis final", "the hockey game", "the rugby cup", "the marathon", "the playoff"],
    ),
    "weather": (
        ["The forecast warns of", "Tomorrow brings", "The coast expects", "Winter came with", "Meteorologists predict"],
        ["heavy rain", "thick fog", "a snow storm", "strong winds", "thunder and hail", "freezing drizzle"],
    ),
}


def blobs(sizes, width=48, distance=6.0, seed=0):
    """Gaussian classes of the given sizes, whose centres lie `distance` from the origin."""
    rng = np.random.default_rng(seed)
    centres = rng.normal(size=(len(sizes), width))
    centres *= distance / np.linalg.norm(centres, axis=1, keepdims=True)
    y = np.repeat(np.arange(len(sizes)), sizes)
    return (centres[y] + rng.normal(size=(len(y), width))).astype(np.float32), y


def spoil(y, rate, seed=0):
    return corrupt(y, symmetric_matrix(y.max() + 1, rate), seed + 100)


def crowd(y, rates, gaps=0.3):
    """A column of votes for each annotator, who errs at a rate of their own and passes over a share of the rows."""
    votes = pd.DataFrame({name: spoil(y, rate, seed) for seed, (name, rate) in enumerate(rates.items())})
    return votes.mask(np.random.default_rng(0).random(votes.shape) < gaps)


def sentences():
    """90 texts on three topics, and their topics."""
    pairs = [(f"{a} {b}.", topic) for topic, parts in TOPICS.items() for a, b in itertools.product(*parts)]
    return [text for text, _ in pairs], [topic for _, topic in pairs]


def shapes(each=12, size=48):
    """Red discs and blue stripes, each drawn a little differently, and their names."""
    rng, images, names = np.random.default_rng(0), [], []
    for name in ("disc", "stripes"):
        for _ in range(each):
            image = Image.new("RGB", (size, size), tuple(rng.integers(150, 255, 3)))
            draw = ImageDraw.Draw(image)
            if name == "disc":
                x, y, r = *rng.uniform(0.35, 0.65, 2) * size, rng.uniform(0.15, 0.33) * size
                draw.ellipse([x - r, y - r, x + r, y + r], fill=(rng.integers(170, 255), *rng.integers(0, 70, 2)))
            else:
                tilt, colour = rng.uniform(-0.5, 0.5) * size, (*rng.integers(0, 70, 2), rng.integers(150, 255))
                for x in range(-size, 2 * size, rng.integers(size // 8, size // 4)):
                    draw.line([x, 0, x + tilt, size], fill=colour, width=max(1, size // 16))
            images.append(image)
            names.append(name)
    return images, names


def interrupter(epoch):
    """A watcher that stops a fit once, in that epoch, and a list that grows with every epoch that it sees."""
    epochs = []

    def stop(net):
        epochs.append(0)
        if len(epochs) == epoch:
            raise KeyboardInterrupt
        return {}

    return stop, epochs


def wrong(report):
    """The positions of the rows that are called wrong."""
    return np.flatnonzero(report.table["status"] == "wrong").tolist()


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)


def two_classes(seed, share=0.5, distance=3.0, rows=2000):
    """Overlapping classes, and labels that give the first one's rows to the second, more often the nearer they lie."""
    rng = np.random.default_rng(seed)
    truth, x = (rng.random(rows) < share).astype(int), rng.normal(size=(rows, 48))
    x[:, 0] += distance * truth
    return x, np.where(rng.random(rows) < expit(1.2 * x[:, 0]), 1, truth), truth
