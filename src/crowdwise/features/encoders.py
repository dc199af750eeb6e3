"""Features from numbers with gaps, from dates and from categories. `column` is a position in the table."""

from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

import numpy as np
import pandas as pd

from crowdwise.data.table import Floats
from crowdwise.features import cells

MOST_CATEGORIES = 50
CYCLES = {"day": 86_400, "week": 604_800, "year": 31_556_952}
"""In seconds."""


class Encoder(Protocol):
    """Makes features of one column. It is a frozen dataclass of plain values, so that it can be saved."""

    worth: ClassVar[int | None] = None
    """The most columns of numbers that its features count as, before any label is seen. None for one each."""
    slow: ClassVar[bool] = False
    """Whether a campaign stores these features, in place of making them again. Such encoders come last."""
    column: int

    def names(self, name: str) -> list[str]: ...

    def __call__(self, column: pd.Series) -> Floats: ...


@dataclass(frozen=True)
class Gaps(Encoder):
    """The number, or `fill` if it is missing, and whether it is."""

    column: int
    fill: float

    @classmethod
    def of(cls, position: int, column: pd.Series) -> Self:
        return cls(position, float(np.nanmedian(cells.numbers(column))))

    def names(self, name: str) -> list[str]:
        return [name, f"{name}: missing"]

    def __call__(self, column: pd.Series) -> Floats:
        values = cells.numbers(column)
        return np.column_stack([np.where(np.isnan(values), self.fill, values), np.isnan(values)])


@dataclass(frozen=True)
class Dates(Encoder):
    """The time, whether it is missing, and its place in each of the `cycles`."""

    column: int
    fill: float
    cycles: dict[str, int]

    @classmethod
    def of(cls, position: int, column: pd.Series) -> Self:
        """A cycle that the items do not go through twice could not be told from the trend."""
        seconds = cells.moments(column)
        span = np.nanmax(seconds) - np.nanmin(seconds)
        cycles = {name: size for name, size in CYCLES.items() if span >= 2 * size}
        return cls(position, float(np.nanmedian(seconds)), cycles)

    def names(self, name: str) -> list[str]:
        waves = [f"{name}: {wave} of {cycle}" for cycle in self.cycles for wave in ("sine", "cosine")]
        return [name, f"{name}: missing", *waves]

    def __call__(self, column: pd.Series) -> Floats:
        seconds = cells.moments(column)
        angles = [2 * np.pi * (seconds % size) / size for size in self.cycles.values()]
        # Unrounded, sin π would differ from sin 0, and pass for a feature.
        waves = [np.nan_to_num(wave(angle)).round(9) for angle in angles for wave in (np.sin, np.cos)]
        return np.column_stack([np.where(np.isnan(seconds), self.fill, seconds), np.isnan(seconds), *waves])


@dataclass(frozen=True)
class Categories(Encoder):
    """An indicator for each of the common `values`, where "" is a missing cell. Any other value has none."""

    worth = 2
    column: int
    values: tuple[str, ...]

    @classmethod
    def of(cls, position: int, column: pd.Series) -> Self:
        from sklearn.preprocessing import OneHotEncoder

        keys = np.array(cells.category_keys(column), dtype=object)[:, None]
        encoder = OneHotEncoder(min_frequency=2, max_categories=MOST_CATEGORIES + 1).fit(keys)
        rare = encoder.infrequent_categories_[0]
        return cls(position, tuple(sorted(set(encoder.categories_[0]) - set(() if rare is None else rare))))

    def names(self, name: str) -> list[str]:
        return [f"{name} = {value}" if value else f"{name}: missing" for value in self.values]

    def __call__(self, column: pd.Series) -> Floats:
        codes = {value: code for code, value in enumerate(self.values)}
        rows = [codes.get(key, len(codes)) for key in cells.category_keys(column)]
        return np.eye(len(codes) + 1, len(codes))[rows]
