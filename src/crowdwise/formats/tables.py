"""The one reader and the one writer of users' tables.

Ids stay text. Every table carries its file's name in `attrs["source"]` (see `labels.places`).
"""

import re
import warnings
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crowdwise.errors import InputError
from crowdwise.formats.cells import _named, _rows, _text, read_cells
from crowdwise.formats.files import write_file
from crowdwise.labels.places import refuse, shown, source
from crowdwise.labels.table import Floats
from crowdwise.labels.tasks import Classes, Numbers, Task

# The names under which each column is found, in any letter case. The first one present is taken.
_NAMES = {
    "item": ("item", "task"),
    "annotator": ("annotator", "worker"),
    "label": ("label",),
}
_MISSING = {"", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none"}
# A number however it is dressed: 1.5e3, 1,5, 1 234, $12, (3), 45%, '7, −2.
_NUMBER_LIKE = re.compile(r"""[-+−–($€£¥'="\s]*[.,]?\d[\d.,'’\s]*(e[-+]?\d+)?[-)%$€£¥"\s]*""", re.IGNORECASE)
_WHOLE = re.compile(r"(-?\d+)\.0+")


def read_labels(path: Path) -> pd.DataFrame:
    """`item, annotator, label`, indexed by line. The labels are still text: the task gives them meaning."""
    cells = read_cells(path)
    names = {role: _find(cells, role) for role in ("item", "annotator", "label")}
    labels = pd.DataFrame(
        {
            "item": _ids(cells, names["item"]),
            "annotator": _ids(cells, names["annotator"]),
            "label": _tidy(cells[names["label"]]),
        }
    )
    return _from(path, labels)


def read_items(path: Path) -> pd.DataFrame:
    """The features, indexed by item. Each column is wholly numbers or wholly text."""
    cells = read_cells(path)
    name = _find(cells, "item")
    return _from(path, _features(cells.drop(columns=name), path).set_axis(_item_index(cells, name)))


def read_answers(path: Path, task: Task, items: pd.DataFrame | None = None) -> "pd.Series[Any]":
    """Gold or truth: `item` and one column of answers. With `items`, only for those."""
    cells = read_cells(path)
    name = _find(cells, "item")
    others = [column for column in cells.columns if column != name]
    if len(others) != 1:
        raise InputError(
            f"{path} needs the column 'item' and exactly one column of answers, but has "
            f"{_listed(cells)}. Add or remove columns."
        )
    index = _item_index(cells, name)
    if items is not None:
        cure = f"is not in {source(items, 'the items')}. Add it there or remove the row."
        refuse(cells[name], ~index.isin(items.index), str(path), lambda cell: f"the item {cell} {cure}")
    return _answers(cells[others[0]], index, task, path)


def read_examples(
    path: Path, label_column: str, task: Task | None
) -> "tuple[pd.DataFrame, pd.Series[Any], Task]":
    """A table with its own answers, as features and truth. Without a column `item`, ids are line numbers."""
    cells = read_cells(path)
    label = label_column if label_column in cells else _match(cells, (label_column.strip().casefold(),))
    if label is None:
        raise InputError(f"{path} has no column {shown(label_column)}. Choose one of {_listed(cells)}.")
    rest = cells.drop(columns=label)
    name = _match(rest, ("item", "id"))
    index = pd.Index(cells.index.astype(str), name="item") if name is None else _item_index(cells, name)
    features = _features(rest if name is None else rest.drop(columns=name), path)
    task = task or guess_task(_tidy(cells[label]))
    return _from(path, features.set_axis(index)), _answers(cells[label], index, task, path), task


def read_annotators(path: Path) -> pd.DataFrame:
    """`annotator`, with `price` and `cap` if the file has them. Prices stay text, and so exact."""
    cells = read_cells(path)
    name, price, cap = _find(cells, "annotator"), _match(cells, ("price",)), _match(cells, ("cap",))
    table = pd.DataFrame({"annotator": _unique_ids(cells, name, "annotator")})
    if price is not None:
        table["price"] = cells[price]
    if cap is not None:
        table["cap"] = _tidy(cells[cap])
    others = cells.drop(columns=[column for column in (name, price, cap) if column is not None])
    for role in ("price", "cap"):
        near = [
            column
            for column in others.columns
            if re.search(rf"(?<![a-z]){role}s?(?![a-z])", column.casefold())
        ]
        if near and role not in table:
            raise InputError(
                f"{path}: the column {shown(near[0])} would not be used. Call it {role!r}, or remove it."
            )
    if others.shape[1]:
        warnings.warn(f"{path}: only annotator, price and cap are read, not {_listed(others)}.", stacklevel=2)
    return _from(path, table)


def read_sheet(path: Path, classes: Iterable[Any] = ()) -> pd.DataFrame:
    """`label`, with `request`, `item`, `annotator` and `seconds` where the file has them, by line."""
    cells = _sheet_cells(path)
    if _match(cells, ("request",)) is None:
        names = {role: _match(cells, _NAMES[role]) for role in ("item", "annotator")}
        if None in names.values():
            raise InputError(
                f"{path} needs the columns request and label, or item, annotator and label, but its first "
                f"row has {_listed(cells)}. Start the file with the column names that ask printed."
            )
    else:
        names = {role: _match(cells, (role,)) for role in ("request", "item", "annotator")}
    names["seconds"] = _match(cells, ("seconds",))
    sheet = pd.DataFrame({role: cells[name] for role, name in names.items() if name is not None})
    if "request" in sheet:
        sheet["request"] = _tidy(sheet["request"])
    labels, known = _tidy(cells[_find(cells, "label")]), [str(name) for name in classes]
    saved = Counter(map(_as_saved, known))
    meant = {form: name for name in known if saved[form := _as_saved(name)] == 1}
    return _from(path, sheet.assign(label=[meant.get(label, label) for label in labels]))


def _as_saved(name: str) -> str:
    """What a spreadsheet makes of a class: TRUE of true, and 1 of 01."""
    if name.casefold() in ("true", "false"):
        return name.upper()
    return str(int(float(name))) if re.fullmatch(r"[-+]?[0-9]{1,15}(\.0+)?", name) else name


def _sheet_cells(path: Path) -> pd.DataFrame:
    """A sheet may have no rows. Spreadsheets drop the empty cells at a row's end, and sheets get joined."""
    rows = _rows(_text(path), path)
    first, header = next(rows, (0, []))
    if not header:
        raise InputError(f"{path} is empty. `ask --open` prints the requests that are still out.")
    width = len(header)
    least = next((place for place, name in enumerate(header) if name.casefold() == "label"), 0)
    body = {line: row for line, row in rows if row != header}
    for line, row in body.items():
        if len(row) < least or any(row[width:]):
            raise InputError(
                f"{path}, row {line}: there are {len(row)} cells, but row {first} names {width} column(s). "
                "Start the file with the column names that ask printed, give each row a cell for every "
                "column, and put quotes around a cell that holds the separator."
            )
    padded = [(row + [""] * width)[:width] for row in body.values()]
    cells = pd.DataFrame(padded, index=list(body), columns=range(width), dtype=object)
    return _from(path, _named(cells, header, f"{path}, row {first}"))


def class_names(names: Iterable[str]) -> list[str]:
    """Classes that were typed, as they would be read from a file."""
    return _tidy(pd.Series([name.strip() for name in names], dtype=object)).tolist()


def guess_task(answers: "pd.Series[Any]") -> Task:
    """Text, or two distinct values, mean classes. A few words among many numbers are mistakes."""
    given = [cell for cell in answers.tolist() if cell.casefold() not in _MISSING]
    return Numbers() if len(set(given)) != 2 and _mostly_numbers(given) else Classes()


def as_csv(table: pd.DataFrame) -> bytes:
    """UTF-8, with numbers in full. The index is written only if it has a name."""
    return table.to_csv(index=table.index.name is not None, lineterminator="\n").encode()


def write_table(table: pd.DataFrame, path: Path) -> None:
    write_file(path, as_csv(table))


def _from(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    table.attrs["source"] = str(path)
    return table


def _listed(cells: pd.DataFrame, most: int = 20) -> str:
    return ", ".join(map(shown, cells.columns[:most])) + (", ..." if cells.shape[1] > most else "")


def _match(cells: pd.DataFrame, names: tuple[str, ...]) -> str | None:
    for name in names:
        found = [column for column in cells.columns if column.casefold() == name]
        if len(found) > 1:
            raise InputError(
                f"{source(cells, 'The table')}: the columns {shown(found[0])} and {shown(found[1])} "
                "have the same meaning. Rename or remove one."
            )
        if found:
            return found[0]
    return None


def _find(cells: pd.DataFrame, role: str) -> str:
    name = _match(cells, _NAMES[role])
    if name is None:
        raise InputError(
            f"{source(cells, 'The table')} has no column {role!r}: its first row has {_listed(cells)}. "
            f"Start the file with the column names, and call one of them {role!r}."
        )
    return name


def _ids(cells: pd.DataFrame, name: str) -> "pd.Series[Any]":
    ids, where = cells[name], source(cells, "The table")
    refuse(
        ids, (ids == "").to_numpy(), where, lambda _: f"{shown(name)} is empty. Fill it in or remove the row."
    )
    refuse(
        ids,
        np.array(["\n" in cell or "\r" in cell for cell in ids]),
        where,
        lambda cell: f"the id {cell} runs over several lines. Look for a stray quote.",
    )
    return ids


def _item_index(cells: pd.DataFrame, name: str) -> "pd.Index[Any]":
    return pd.Index(_unique_ids(cells, name, "item").to_numpy(), name="item")


def _unique_ids(cells: pd.DataFrame, name: str, what: str) -> "pd.Series[Any]":
    ids = _ids(cells, name)
    repeated = ids.duplicated().to_numpy()

    def problem(cell: str) -> str:
        first = ids.index[ids == ids[repeated].iloc[0]][0]
        return f"the {what} {cell} is repeated from row {first}. Keep one row for each {what}."

    refuse(ids, repeated, source(cells, "The table"), problem)
    return ids


def _tidy(answers: "pd.Series[Any]") -> "pd.Series[Any]":
    """A tool that has met a missing value writes the class 1 as 1.0. It is the same answer."""
    whole = {cell: found[1] for cell in answers.unique() if (found := _WHOLE.fullmatch(cell))}
    return answers.map(lambda cell: whole.get(cell, cell)).astype(object) if whole else answers


def _answers(column: "pd.Series[Any]", index: "pd.Index[Any]", task: Task, path: Path) -> "pd.Series[Any]":
    column = _tidy(column)
    task = task.admitting(column, str(path))
    answers = pd.Series(task.decode(task.encode(column, str(path))), index=index, name=column.name)
    answers.attrs["source"] = str(path)
    return answers


def _features(cells: pd.DataFrame, path: Path) -> pd.DataFrame:
    columns = {name: _feature(cells[name], f"{path}, column {shown(name)}") for name in cells.columns}
    return pd.DataFrame(columns, index=cells.index)


def _feature(column: "pd.Series[Any]", where: str) -> "Floats | pd.Series[Any]":
    """A column that is mostly numbers must be all numbers: one bad cell must not turn it into text."""
    text = column.tolist()
    with suppress(ValueError):  # A clean column need not be checked cell by cell.
        numbers = np.array(text, np.float64)
        if (np.abs(numbers) <= Numbers.largest).all() and "_" not in "".join(text):
            return numbers
    return Numbers().encode(column, where) if _mostly_numbers(text) else column


def _mostly_numbers(column: list[str]) -> bool:
    filled = [cell for cell in column if cell.casefold() not in _MISSING]
    numbers = sum(len(cell) < 100 and _NUMBER_LIKE.fullmatch(cell) is not None for cell in filled)
    return numbers > 0 and 2 * numbers >= len(filled)
