"""Commands that compute nothing do not wait for the libraries that do."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("command", ["--help", "methods", "clear-cache", "clean"])
def test_a_light_command_loads_no_heavy_library(command, tmp_path):
    (tmp_path / "data.csv").write_text("id,text,label\n1,Rain.,food\n2,Snow.,weather\n")
    (tmp_path / "verified.csv").write_text("id,label\n1,weather\n")
    clean = [tmp_path / "data.csv", "--verified", tmp_path / "verified.csv", "--out", tmp_path / "out.csv"]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "graphclean", command, *(clean if command == "clean" else [])],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-500:]
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert loaded & {"typer", "torch", "sklearn", "transformers"} == {"typer"}
