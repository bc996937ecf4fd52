"""What the experiments share: their options, results that survive a kill, and their tables."""

import argparse
import hashlib
import json
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import pandas as pd

import graphclean
from experiments.cases import Case, find_cases
from graphclean.files import replacing

QUICK_ROWS = 1000


def options(description: str | None, cases: list[str]) -> argparse.ArgumentParser:
    """The options that every script has. `cases` is the default of `--cases`."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="the folder of benchmark sets")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the results")
    parser.add_argument("--cases", nargs="+", default=cases, help="names or patterns, such as 'trec6/*'")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--quick", action="store_true", help=f"two cases, cut to {QUICK_ROWS} rows")
    return parser


class Runner:
    """Measures each setting once. A result is reused only while its settings and the code stay the same."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self.out: Path = arguments.out
        self.rows: int | None = QUICK_ROWS if arguments.quick else getattr(arguments, "rows", None)
        found = find_cases(arguments.data)
        chosen = [case for case in found if any(fnmatch(case.name, pattern) for pattern in arguments.cases)]
        if not chosen:
            raise SystemExit(f"No case matches. The cases are: {' '.join(case.name for case in found)}")
        self.cases: list[Case] = chosen[:2] if arguments.quick else chosen
        self.results: list[dict[str, Any]] = []
        sources = [
            path for package in (graphclean.__file__, __file__) for path in sorted(Path(package).parent.rglob("*.py"))
        ]
        self.code = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
        self.data = str(arguments.data.resolve())
        self._write("settings.json", json.dumps(vars(arguments), default=str, indent=2))

    def measure(self, work: Callable[[], dict[str, Any]], **settings: Any) -> None:
        """Adds the figures that `work` returns to the results, under `settings`."""
        key = hashlib.sha256(json.dumps([self.code, self.data, self.rows, settings]).encode()).hexdigest()[:20]
        if not (stored := self.out / "runs" / f"{key}.json").exists():
            self._write(f"runs/{stored.name}", json.dumps(settings | work()))
        self.results.append(json.loads(stored.read_text()))
        print(
            *(f"{value:.2f}" if isinstance(value, float) else value for value in self.results[-1].values()), flush=True
        )

    def frame(self) -> pd.DataFrame:
        """Every result, which is also written to `results.csv`."""
        frame = pd.DataFrame(self.results)
        self._write("results.csv", frame.to_csv(index=False))
        return frame

    def publish(self, *parts: pd.DataFrame | str) -> None:
        """Prints tables and lines, and writes them to `results.md`."""
        text = "\n\n".join(part if isinstance(part, str) else part.to_markdown(floatfmt=".2f") for part in parts)
        self._write("results.md", text + "\n")
        print("\n" + text)

    def _write(self, name: str, text: str) -> None:
        with replacing(self.out / name) as draft:
            draft.write_text(text, encoding="utf-8")
