"""Gets public data sets, and writes each as a folder that the experiments read with --data."""

import argparse
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from experiments.sources import cifar, file_lists, mnist, texts
from experiments.sources.layout import Sets, refuse_written, write
from graphclean.errors import InputError

LOADERS: dict[str, Callable[[Path], Sets]] = {
    "cifar10": cifar.cifar10,
    "cifar100": cifar.cifar100,
    "mnist": mnist.mnist,
    "fashion-mnist": mnist.fashion_mnist,
    "trec6": texts.trec6,
    "sst2": texts.sst2,
    "agnews": partial(texts.zhang, "ag_news_csv.tgz"),
    "dbpedia": partial(texts.zhang, "dbpedia_csv.tgz"),
    "clothing1m": file_lists.clothing1m,
    "webvision": partial(file_lists.webvision, ("google", "flickr"), 1000),
    "webvision50": partial(file_lists.webvision, ("google",), 50),
    **{
        f"{colour}-{name.replace('_', '-')}": partial(file_lists.controlled, name, colour)
        for name in ("mini-imagenet", "stanford_cars")
        for colour in ("red", "blue")
    },
}


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m experiments.sources", description=__doc__)
    parser.add_argument("names", nargs="+", choices=LOADERS, metavar="NAME", help=", ".join(LOADERS))
    parser.add_argument("--data", type=Path, required=True, help="the folder of benchmark sets")
    parser.add_argument(
        "--from",
        dest="source",
        type=Path,
        metavar="FOLDER",
        help="the published files of one set, or a folder NAME of them for each of several (default: DATA/.downloads)",
    )
    arguments = parser.parse_args(words)
    data, source = arguments.data, arguments.source
    for name in arguments.names:
        folder = source if source and len(arguments.names) == 1 else (source or data / ".downloads") / name
        try:
            refuse_written(data / name)
            for suffix, splits in LOADERS[name](folder.resolve()):
                write(splits, data / f"{name}{suffix}")
                print(f"Wrote {data / name}{suffix}:", ", ".join(f"{len(splits[key]):,} {key}" for key in splits))
        except (InputError, OSError) as error:
            raise SystemExit(f"{name}: {error}") from error


if __name__ == "__main__":
    main()
