"""The one writer of tables."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd

from crowdwise.formats.files import write_file
from crowdwise.formats.formulas import guarded

ROWS_AT_ONCE = 100_000
# Some spreadsheets also cut at semicolons and tabs, and a formula could start there.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def as_csv(table: pd.DataFrame) -> bytes:
    """UTF-8, with numbers in full and no formula. The index is written only if it has a name."""
    if table.index.name is not None:
        table = table.reset_index(allow_duplicates=True)
    written = io.BytesIO()
    if len(table.columns):
        written.write(",".join(_field(str(name)) for name in table.columns).encode() + b"\n")
    for first in range(0, len(table) if len(table.columns) else 0, ROWS_AT_ONCE):
        columns = [_fields(column) for _, column in table.iloc[first : first + ROWS_AT_ONCE].items()]
        written.write("\n".join(map(",".join, zip(*columns, strict=True))).encode() + b"\n")
    return written.getvalue()


def write_table(table: pd.DataFrame, path: Path) -> None:
    write_file(path, as_csv(table))


def _fields(column: pd.Series) -> list[str]:
    if column.dtype == np.float64:
        return [repr(value) if value == value else "" for value in column.tolist()]
    texts = column.astype(str).where(column.notna(), "").tolist()
    if column.dtype.kind in "biufM":
        return texts
    fields = {text: _field(text) for text in set(texts)}
    return [fields[text] for text in texts]


def _field(text: str) -> str:
    text = guarded(text)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
