"""What a model remembers of the columns that it was fitted on."""

from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from graphclean.data.columns import Columns
from graphclean.data.frames import Roles
from graphclean.data.inputs import Inputs, Kind
from graphclean.data.leaks import left_out_notices
from graphclean.errors import InputError, some


@dataclass
class Schema:
    """The columns of a fit.

    Attributes:
        kind: The modality of the examples.
        names: The columns of the examples, if they had names.
        label: The column of the labels, if it had one.
        width: The number of columns of a matrix or a table.
        left_out: The positions of those that leak the labels, which the model does not read.
        roles: How each column was read.
    """

    kind: Kind
    names: list[str] = field(default_factory=list)
    label: str | None = None
    width: int = 0
    left_out: list[int] = field(default_factory=list)
    roles: Roles = field(default_factory=dict)

    @classmethod
    def of(cls, inputs: Inputs, label: object, left_out: list[int]) -> Schema:
        names = [] if inputs.table is None else list(inputs.table)
        return cls(
            inputs.kind,
            names if all(isinstance(name, str) for name in names) else [],
            label if isinstance(label, str) else None,
            inputs.items.shape[1] if inputs.kind in ("matrix", "table") else 0,
            left_out,
            inputs.roles,
        )

    def choose(self, table: pd.DataFrame, columns: Columns, labelled: bool = True) -> Columns:
        """The user's choice of `columns`, completed with those of the fit."""
        if labelled and not columns.label and self.label in table:
            columns = replace(columns, label=self.label)
        if columns.examples or not self.names or (self.kind == "image" and self._missing(table)):
            return columns
        self._require(table, "Rename its columns, or name the ones to read.")
        names = self._present(table)
        if self.kind == "image":
            return replace(columns, image=names[0])
        if self.kind != "text":
            return replace(columns, features=names)
        pair = next((name for name in names if self.roles.get(name) == "pair"), None)
        return replace(columns, text=[name for name in names if name != pair], text_pair=pair)

    def roles_in(self, X: Any) -> Roles:
        """The roles of the fit, if `X` is a table of its columns."""
        return self.roles if isinstance(X, pd.DataFrame) and set(X) <= set(self.roles) else {}

    def select(self, X: Any) -> tuple[Any, list[str]]:
        """The columns of the fit, if `X` is a table that has them, and a notice that names its others."""
        if isinstance(X, pd.DataFrame) and self.kind == "table":
            X = X.set_axis(list(map(str, X)), axis=1)
            self._require(X, "Add them, empty if need be.")
        if not (isinstance(X, pd.DataFrame) and self.names) or self._missing(X):
            return X, []
        others = X.columns.difference([*self.names, self.label], sort=False)
        return X[self._present(X)], left_out_notices(dict.fromkeys(others, "not used by the model"))

    def narrow(self, inputs: Inputs) -> Inputs:
        """A matrix or table without the columns that the model does not read, unless it comes without them."""
        if not self.left_out or inputs.kind not in ("matrix", "table"):
            return inputs
        if inputs.items.shape[1] == self.width:
            return inputs.without(self.left_out)
        names = {self.names[position] for position in self.left_out if self.names}
        given = [] if inputs.columns is None else inputs.columns
        return inputs.without([position for position, name in enumerate(given) if name in names])

    def _require(self, table: pd.DataFrame, advice: str) -> None:
        if missing := self._missing(table):
            raise InputError(
                f"The model was fitted on the columns {some(missing)}, which this data does not have. {advice}"
            )

    def _missing(self, table: pd.DataFrame) -> list[str]:
        needed = (name for position, name in enumerate(self.names) if position not in self.left_out)
        return [name for name in needed if name not in table]

    def _present(self, table: pd.DataFrame) -> list[str]:
        return [name for name in self.names if name in table]
