"""Which columns of an items table are features, and their values as one matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn.utils import check_array

from crowdwise.errors import InputError
from crowdwise.labels.coding import check_ids
from crowdwise.labels.places import shown, source
from crowdwise.labels.table import Floats


def as_items(items: Any) -> pd.DataFrame:
    """A frame indexed by id. A column named `item` holds the ids; an array's ids are its row positions."""
    if isinstance(items, pd.DataFrame):
        return items.set_index("item") if "item" in items.columns else items
    try:
        array = check_array(items.toarray() if issparse(items) else items, ensure_all_finite=False)
    except ValueError as error:
        raise InputError(f"items: {error}") from error
    return pd.DataFrame(array, copy=False)


def known_items(items: Any) -> pd.DataFrame:
    """As `as_items`, for items that labels will refer to."""
    table = as_items(items)
    check_ids(table.index, source(table, "items"))
    if not len(table):
        raise InputError(f"{source(table, 'items')} has no items.")
    return table


@dataclass(frozen=True)
class Columns:
    """The numeric columns of a table, by position among `names`. Names are None for unnamed columns."""

    names: tuple[str, ...] | None
    width: int
    used: tuple[int, ...]

    @staticmethod
    def of(items: pd.DataFrame) -> "Columns":
        named = all(isinstance(name, str) for name in items.columns)
        if named and items.columns.has_duplicates:
            name = items.columns[items.columns.duplicated()][0]
            raise InputError(f"{source(items, 'items')} has two columns named {name!r}. Rename one.")
        kinds = items.infer_objects().dtypes
        used = tuple(k for k, dtype in enumerate(kinds) if dtype.kind in "biuf")
        return Columns(tuple(items.columns) if named else None, items.shape[1], used)

    def notes(self) -> tuple[str, ...]:
        names = self.names or range(self.width)
        unused = [str(names[k]) for k in sorted(set(range(self.width)) - set(self.used))]
        return (f"Only numeric columns are features. Left out: {', '.join(unused)}.",) if unused else ()

    def matrix(self, items: pd.DataFrame, owner: str = "the model") -> Floats:
        where = source(items, "items")
        if not self.used:
            return np.empty((len(items), 0))
        if self.names is not None and all(isinstance(name, str) for name in items.columns):
            wanted = [self.names[k] for k in self.used]
            if missing := [name for name in wanted if name not in items.columns]:
                raise InputError(f"{where} lacks columns that {owner} uses: {', '.join(missing[:10])}.")
            chosen = items[wanted]
        elif items.shape[1] == self.width:
            chosen = items.iloc[:, list(self.used)]
        else:
            raise InputError(
                f"X has {items.shape[1]} features, but {owner} is expecting {self.width} features as input."
            )
        numeric = all(dtype.kind in "biuf" for dtype in chosen.dtypes)
        numbers = chosen if numeric else chosen.apply(pd.to_numeric, errors="coerce")
        matrix = numbers.to_numpy(np.float64, na_value=np.nan)
        if not np.isfinite(matrix).all():
            row, column = np.argwhere(~np.isfinite(matrix))[0]
            raise InputError(
                f"{where}, item {shown(items.index[row])}, column {chosen.columns[column]}: "
                f"{shown(chosen.iat[row, column])} is not a finite number. Features cannot be NaN or inf: "
                "fill it in or remove the column."
            )
        return matrix
