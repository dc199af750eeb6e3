"""What kind of answer an item has. The layers above the models meet every kind through `Task`."""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
import pandas as pd

from crowdwise.labels.places import refuse
from crowdwise.labels.table import Floats

Beliefs = Floats
"""What a model believes, one row per item. For numbers the columns are the mean and the sd."""


class Task(Protocol):
    name: ClassVar[str]

    def encode(self, answers: "pd.Series[Any]", where: str) -> Floats:
        """Answers as `Labels` holds them. Raises InputError for one that does not fit the task."""

    def decode(self, values: Floats) -> "np.ndarray[Any, Any]":
        """The reverse of `encode`."""

    def describe(self, beliefs: Beliefs) -> dict[str, "np.ndarray[Any, Any]"]:
        """The columns that users see: `estimate`, and how sure it is."""

    def errors(self, beliefs: Beliefs, truth: Floats) -> dict[str, float]:
        """Scores against encoded truths, `error` first."""


@dataclass(frozen=True)
class Numbers:
    name: ClassVar[str] = "number"
    largest: ClassVar[float] = 1e100
    """Squares of anything larger could overflow."""

    def encode(self, answers: "pd.Series[Any]", where: str) -> Floats:
        numbers = answers if answers.dtype.kind in "biuf" else answers.astype(object).map(_number)
        values = numbers.to_numpy(np.float64, na_value=np.nan)
        refuse(
            answers,
            ~np.isfinite(values),
            where,
            lambda cell: f"{cell} is not a finite number. Correct it or remove the row.",
        )
        refuse(
            answers,
            np.abs(values) > self.largest,
            where,
            lambda cell: f"{cell} is too large to compute with. Correct it or use a larger unit.",
        )
        return values

    def decode(self, values: Floats) -> Floats:
        return values

    def describe(self, beliefs: Beliefs) -> dict[str, Floats]:
        return {"estimate": beliefs[:, 0], "sd": beliefs[:, 1]}

    def errors(self, beliefs: Beliefs, truth: Floats) -> dict[str, float]:
        miss = beliefs[:, 0] - truth
        return {"error": float(np.sqrt(np.mean(miss**2))), "centred_error": float(np.std(miss))}


def _number(cell: Any) -> float:
    try:
        # Python reads "1_0" as ten, which nobody who typed it meant.
        return np.nan if isinstance(cell, str) and "_" in cell else float(cell)
    except (TypeError, ValueError, OverflowError):
        return np.nan
