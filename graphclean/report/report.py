"""What an audit returns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

STATUSES = ("wrong", "review", "ok", "unlabelled", "unreadable")


@dataclass(repr=False, eq=False)
class Report:
    """Which labels are wrong, what they should be, and how sure that is.

    Attributes:
        table: One row an example, in the input's order: `given_label`, `suggested_label`, `error_probability`,
            `status`, `duplicate_group` and `note`.
        probabilities: Held-out class probabilities, from each row's features alone. The columns are the classes.
        noise_matrix: The estimated share of each true class (down) that was given each label (across).
        noise_rate: The estimated share of wrong labels. Errors that annotators make alike on similar examples look
            like the truth, so this is a lower estimate.
        notices: What the user should know about this run.
    """

    table: pd.DataFrame
    probabilities: pd.DataFrame
    noise_matrix: pd.DataFrame
    noise_rate: float
    notices: list[str]

    def ranking(self) -> np.ndarray:
        """The positions of the `wrong` and `review` rows, likeliest error first."""
        rows = np.flatnonzero(self.table["status"].isin(["wrong", "review"]))
        return rows[np.argsort(-self.table["error_probability"].to_numpy()[rows], kind="stable")]

    def __repr__(self) -> str:
        from graphclean.report.summary import summarise

        return summarise(self)
