"""What the experiments share: their options, results that survive a kill, and the files that they write."""

import argparse
import hashlib
import json
import multiprocessing
import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import torch
from threadpoolctl import threadpool_limits

import graphclean
from experiments.cases import Case, choose_cases
from experiments.plots import Plot
from graphclean.errors import InputError
from graphclean.files import replacing

QUICK_ROWS = 1000

Figures = dict[str, Any]
type Part = pd.DataFrame | Plot | str


class Job(NamedTuple):
    """One measurement.

    Attributes:
        work: Returns the figures. It is pickled when there are several processes.
        labels: Join the figures in the results.
        settings: All that the figures depend on, beside the data and our code. Equal settings are measured once.
        code: A digest of the code that the figures depend on, if that is less than all of ours.
    """

    work: Callable[[], Figures]
    labels: dict[str, Any]
    settings: dict[str, Any]
    code: str | None = None


def options(description: str | None, cases: list[str]) -> argparse.ArgumentParser:
    """The options that every script has. `cases` is the default of `--cases`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder of benchmark sets")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the results")
    parser.add_argument("--cases", nargs="+", default=cases, help="names or patterns, such as 'trec6/*'")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--quick", action="store_true", help=f"a trial run: two cases, of at most {QUICK_ROWS} rows")
    return parser


class Runner:
    """Measures each setting once. A result is reused only while its settings, the data and the code stay the same."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.out: Path = arguments.out
        self.rows: int | None = getattr(arguments, "rows", None)
        if arguments.quick:
            self.rows = min(self.rows or QUICK_ROWS, QUICK_ROWS)
        try:
            self.cases: list[Case] = choose_cases(arguments.data, arguments.cases)[: 2 if arguments.quick else None]
        except InputError as error:
            raise SystemExit(str(error)) from error
        self.results: list[dict[str, Any]] = []
        self.failures: list[str] = []
        self.data: Path = arguments.data.resolve()
        packages = Path(graphclean.__file__).parent, Path(__file__).parent
        self.code = digest(path for package in packages for path in sorted(package.rglob("*.py")))
        self._write("settings.json", json.dumps(vars(arguments) | {"code": self.code}, default=str, indent=2))

    def measure(self, work: Callable[[], Figures], **settings: Any) -> None:
        """Adds the figures that `work` returns to the results, under `settings`."""
        self.measure_all([Job(work, settings, settings)])

    def measure_all(self, jobs: list[Job], processes: int = 1) -> None:
        """Adds the jobs' figures to the results, in order. A job that its input defeats does not stop the others."""
        files = [self.file(job) for job in jobs]
        waiting = {file: job for file, job in zip(files, jobs, strict=True) if not file.exists()}
        for file, failure in _perform_all(waiting, processes):
            labels = " ".join(str(value) for value in waiting[file].labels.values() if value is not None)
            if failure:
                self.failures.append(f"{labels} failed: {failure}")
            print(labels, failure or _brief(_figures(file)), flush=True)
        self.results += [job.labels | _figures(file) for file, job in zip(files, jobs, strict=True) if file.exists()]

    def file(self, job: Job) -> Path:
        """Where the job's figures are kept, named by all that they depend on."""
        sets = str(job.labels.get("case")).partition("/")[0], job.settings.get("outsiders")
        files = sorted(path for name in sets if name for path in (self.data / name).glob("*.*"))
        data = [(path, path.stat().st_size, path.stat().st_mtime) for path in files]
        key = json.dumps([job.code or self.code, self.data, data, self.rows, job.settings], default=str, sort_keys=True)
        return self.out / "runs" / f"{hashlib.sha256(key.encode()).hexdigest()[:20]}.json"

    def frame(self) -> pd.DataFrame:
        """Every result. All but the lists, such as curves, are also written to `results.csv`."""
        if not self.results:
            raise SystemExit("\n".join(["Nothing was measured.", *self.failures]))
        frame = pd.DataFrame(self.results)
        lists = {name for result in self.results for name, value in result.items() if isinstance(value, list)}
        self._write("results.csv", frame.drop(columns=list(lists)).to_csv(index=False))
        return frame

    def publish(self, *parts: Part) -> None:
        """Prints tables and lines, and writes them to `results.md` beside the plots. Exits if any job failed."""
        text = "\n\n".join(map(self._markdown, (*parts, *self.failures)))
        self._write("results.md", text + "\n")
        print("\n" + text)
        if self.failures:
            raise SystemExit(f"{len(self.failures)} of the runs failed.")

    def _markdown(self, part: Part) -> str:
        if isinstance(part, Plot):
            with replacing(self.out / f"{part.name}.png") as draft:
                part.figure.savefig(draft, dpi=80)
            return f"![{part.name}]({part.name}.png)"
        if isinstance(part, pd.DataFrame):
            return part.to_markdown(floatfmt=".2f", disable_numparse=part.select_dtypes("number").empty)
        return part

    def _write(self, name: str, text: str) -> None:
        with replacing(self.out / name) as draft:
            draft.write_text(text, encoding="utf-8")


def digest(files: Iterable[Path]) -> str:
    """Changes when any of the files does."""
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def perform(file: Path, job: Job) -> tuple[Path, str | None]:
    """Does the job and keeps its figures in `file`. Returns that, and the reason if it could not be done."""
    try:
        record = {"settings": job.settings, "figures": job.work()}
    except InputError as error:
        return file, str(error)
    with replacing(file) as draft:
        draft.write_text(json.dumps(record, default=str), encoding="utf-8")
    return file, None


def _perform_all(jobs: dict[Path, Job], processes: int) -> Iterator[tuple[Path, str | None]]:
    if processes == 1:
        yield from map(perform, jobs, jobs.values(), strict=True)
        return
    # A forked process cannot use CUDA.
    threads = max(1, (os.cpu_count() or 1) // processes)
    pool = ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _limit_threads, (threads,))
    try:
        yield from (done.result() for done in as_completed(pool.submit(perform, *item) for item in jobs.items()))
    finally:
        pool.shutdown(cancel_futures=True)


def _limit_threads(threads: int) -> None:
    torch.set_num_threads(threads)
    threadpool_limits(threads)


def _figures(file: Path) -> Figures:
    return json.loads(file.read_text(encoding="utf-8"))["figures"]


def _brief(figures: Figures) -> str:
    return " ".join(f"{name}={value:.2f}" for name, value in figures.items() if isinstance(value, float))
