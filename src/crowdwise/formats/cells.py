"""From a file to a grid of text. What the columns mean is the business of `tables`."""

import codecs
import csv
import io
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from crowdwise.errors import InputError
from crowdwise.labels.places import shown

SEPARATORS = ",;\t|"
_TOTALS = {"total", "totals", "grand total", "sum"}
_LONGEST_CELL = 10_000_000
_OTHER_FORMATS = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"\x1f\x8b": "compressed",
    b"PAR1\x15": "a Parquet file",
}
# Spaces, no-break spaces and the invisible marks that pasting leaves behind.
_PADDING = " \t\r\n\u00a0\u202f\u200b\u200e\u200f\ufeff"


def read_cells(path: Path) -> pd.DataFrame:
    """Every cell as text without the spaces around it, indexed by the line on which its row starts."""
    rows = _rows(_text(path), path)
    header_line, header = next(rows, (0, []))
    if not header:
        raise InputError(f"{path} is empty. It needs a row of column names, then the data.")
    lines, body = [], []
    for line, row in rows:
        if len(row) != len(header):
            raise InputError(
                f"{path}, row {line}: there are {len(row)} cells, but row {header_line} names "
                f"{len(header)} column(s). Start the file with the column names, give each row a cell "
                "for every column, and put quotes around a cell that holds the separator."
            )
        if row == header:
            raise InputError(f"{path}, row {line}: the column names appear again. Remove this row.")
        lines.append(line)
        body.append(row)
    if not body:
        raise InputError(f"{path} has column names but is otherwise empty. Add the data below them.")
    cells = _named(pd.DataFrame(body, index=lines, dtype=object), header, f"{path}, row {header_line}")
    if _ends_in_total(cells):
        raise InputError(f"{path}, row {lines[-1]}: this is a total of the rows above it. Remove this row.")
    cells.attrs["source"] = str(path)
    return cells


def _text(path: Path) -> str:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    for start, kind in _OTHER_FORMATS.items():
        if content.startswith(start):
            raise InputError(f"{path} is {kind}. Save the table as plain CSV in UTF-8.")
    encoding = "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        text = content[: error.start].decode(encoding, "replace") + "\0"
    if "\0" in text:
        line = len(io.StringIO(text[: text.index("\0") + 1], newline="").readlines())
        raise InputError(f"{path}, row {line}: this is not UTF-8 text. Save the table as CSV in UTF-8.")
    return text.removeprefix("\ufeff")


def _separator(text: str) -> str:
    """The one that cuts the first row into the most columns."""

    def columns(separator: str) -> int:
        try:
            return len(next(csv.reader(io.StringIO(start, newline=""), delimiter=separator), []))
        except csv.Error:
            return 0

    start = text[:1_000_000].lstrip("\r\n ")
    return max(SEPARATORS, key=columns)


def _rows(text: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """The rows that hold anything, each with its first line."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=_separator(text), skipinitialspace=True, strict=True
    )
    line = 1
    try:
        for row in reader:
            cells = [cell.strip(_PADDING) for cell in row]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, row {line}: this is not valid CSV ({error}). Close every quote right before the "
            "separator, and double a quote that is part of the text."
        ) from error


def _named(cells: pd.DataFrame, header: list[str], where: str) -> pd.DataFrame:
    """Name the columns. One without a name may only be empty or count the rows, and is dropped."""
    for name, count in Counter(header).items():
        if name and count > 1:
            raise InputError(f"{where}: {count} columns are called {shown(name)}. Rename or remove one.")
    kept = []
    for position, name in enumerate(header):
        if name and not name.startswith("Unnamed: "):
            kept.append(position)
        elif any(column := cells[position].tolist()) and not _counts_rows(column):
            raise InputError(
                f"{where}: column {position + 1} has no name. Start the file with one row that "
                "names every column."
            )
    return cells[kept].set_axis([header[position] for position in kept], axis="columns")


def _counts_rows(column: list[str]) -> bool:
    """Whether this is the index that pandas or R writes in front of a table."""
    return any(column == [str(first + row) for row in range(len(column))] for first in (0, 1))


def _ends_in_total(cells: pd.DataFrame) -> bool:
    """The word alone proves nothing, since "total" can be an item. A column has to add up as well."""
    if len(cells) < 3 or not any(cell.casefold().rstrip(":") in _TOTALS for cell in cells.iloc[-1]):
        return False
    numbers = cells.apply(pd.to_numeric, errors="coerce").astype(float).replace([np.inf, -np.inf], np.nan)
    return bool(np.isclose(numbers.iloc[:-1].sum(min_count=2), numbers.iloc[-1], rtol=1e-4, atol=0).any())
