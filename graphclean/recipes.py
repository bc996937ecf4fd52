"""Recipes as TOML files."""

import tomllib
from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

from graphclean.errors import InputError, some
from graphclean.methods import create_method
from graphclean.training.recipe import Recipe

KEYS = ("method", "encoder", "fine_tune", "options", "training", "paper", "figures")


def load_recipe(path: str | PathLike[str]) -> dict[str, Any]:
    """Reads a recipe as the arguments `method`, `encoder`, `fine_tune` and `recipe` of `audit` or `RobustClassifier`.

    The table `options` holds the method's options, and `training` those of `Recipe`. `paper` and `figures` are notes.
    """
    try:
        found = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not TOML in UTF-8: {error}") from error
    options, training = found.get("options", {}), found.get("training", {})
    if not (
        isinstance(options, dict) and isinstance(training, dict) and isinstance(found.get("fine_tune", False), bool)
    ):
        raise InputError(f"In {path}, options and training must be tables, and fine_tune must be true or false.")
    for table, known in ((found, KEYS), (training, [field.name for field in fields(Recipe)])):
        if unknown := sorted(set(table) - set(known)):
            raise InputError(
                f"{path} has the unknown settings {some(unknown)}. In that place it takes {', '.join(known)}."
            )
    return {
        "method": create_method(found.get("method", "dualgraph"), **options),
        "encoder": found.get("encoder"),
        "fine_tune": found.get("fine_tune", False),
        "recipe": Recipe(**training),
    }
