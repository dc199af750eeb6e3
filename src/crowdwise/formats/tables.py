"""Users' tables of items, gold, truth and annotators.

Ids stay text. Every table carries its file's name in `attrs["source"]` (see `data.places`).
"""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from crowdwise.data import names
from crowdwise.data.numerals import has_decimal_commas, missing, plain_counts, plain_numbers
from crowdwise.data.places import refuse, shown, source
from crowdwise.errors import InputError, note, note_left_out
from crowdwise.formats.arrays import is_array_file, read_array
from crowdwise.formats.cells import expecting, read_cells
from crowdwise.formats.ids import unique_ids
from crowdwise.formats.item_columns import typed_columns, with_vectors
from crowdwise.formats.picture_folders import read_picture_folder
from crowdwise.formats.questions import Wanted, narrowed
from crowdwise.tasks import guess_task
from crowdwise.tasks.task import Task


def read_items(path: Path, item_column: str | None = None, named: Iterable[object] = ()) -> pd.DataFrame:
    """The features, indexed by item. Each column is wholly numbers, dates or text, with gaps allowed.

    named: ids from elsewhere, which show how those of a folder's pictures are spelt.
    """
    if path.is_dir():
        return read_picture_folder(path, named)
    if is_array_file(path):
        return read_array(path)
    cells = read_cells(path, expecting([item_column]))
    name = _item_column(cells, item_column)
    index = _item_index(cells, name)
    return with_vectors(_features(cells.drop(columns=name)).set_axis(index))


def read_answers(
    path: Path,
    task: Task | None,
    items: pd.DataFrame | None = None,
    item_column: str | None = None,
    label_column: str | None = None,
    wanted: Wanted | None = None,
) -> pd.Series:
    """Gold or truth: `item` and a column of answers. With `items`, only for those."""
    cells = read_cells(path, expecting([item_column, label_column, *(wanted.every if wanted else ())]))
    cells, label_column = narrowed(cells, wanted, item_column, label_column)
    if wanted is not None and (cells.empty or (label_column in cells and (cells[label_column] == "").all())):
        return pd.Series([], dtype=object)
    name = _item_column(cells, item_column)
    answer = _answer_column(cells, name, label_column)
    task = task or guess_task(cells[answer])
    if wanted is not None and len(wanted.every) > 1 and names.among(cells, wanted.name) == answer:
        # The row may be there for another question's sake, so an empty cell is not "no tick".
        note_left_out(str(path), cells.index[cells[answer] == ""].tolist(), "with no answer")
        cells = cells[cells[answer] != ""]
    return _by_item(_answered(cells, answer, task), name, answer, task, items)


def read_audit(
    path: Path,
    task: Task,
    items: pd.DataFrame | None,
    item_column: str | None = None,
    wanted: Wanted | None = None,
) -> pd.Series:
    """As `read_answers`, from to_audit.csv or its like, whose empty rows are not yet audited."""
    cells, own = narrowed(read_cells(path, expecting([item_column], sheet=True)), wanted, item_column, None)
    if wanted is not None and cells.empty:
        return pd.Series([], dtype=object)
    name = "item" if "item" in cells else _item_column(cells, item_column)
    answer = own or names.among(cells, "label") or _answer_column(cells, name, None)
    answers = task.spelt_out(cells[answer], str(path), has_decimal_commas(cells[[answer]]))
    gaps = answers.index[(answers == "") & (answers != "")[::-1].cummax()[::-1]]
    if task.none is not None and len(gaps):
        note(
            f"{path}: row {gaps[0]} and {len(gaps) - 1:,} more are empty above filled rows, and count as not "
            f"audited. Where no option applies, write {task.none}, or the error will be wrong."
        )
    return _by_item(cells.assign(**{answer: answers})[answers != ""], name, answer, task, items)


def _by_item(
    cells: pd.DataFrame, name: str, answer: str, task: Task, items: pd.DataFrame | None
) -> pd.Series:
    index, where = _item_index(cells, name), source(cells, "The table")
    if items is not None:
        cure = f"is not in {source(items, 'the items')}. Add it there or remove the row."
        refuse(cells[name], ~index.isin(items.index), where, lambda cell: f"the item {cell} {cure}")
    return coded_answers(cells[answer], task, where).set_axis(index)


def _answer_column(cells: pd.DataFrame, name: str, label_column: str | None) -> str:
    path = source(cells, "The table")
    others = cells.drop(columns=name)
    answer = others.columns[0] if others.shape[1] == 1 else None
    answer = answer or names.match(others, [names.TRUSTED]) or names.among(others, label_column)
    answer = answer or names.match(others, names.LABEL)
    if answer is None:
        raise InputError(
            f"{path} needs the column 'item' and one column of answers, but has {names.listed(cells)}. "
            "Call the answers 'label', or remove the other columns."
        )
    if others.shape[1] > 1:
        note(f"{path}: the answers are taken from the column {shown(answer)}.")
    return str(answer)


def read_examples(path: Path, label_column: str, task: Task | None) -> "tuple[pd.DataFrame, pd.Series, Task]":
    """A table with its own answers, as features and truth. Without a column `item`, ids are line numbers."""
    cells = read_cells(path, expecting([label_column]))
    label = names.named(cells, label_column)
    task = task or guess_task(cells[label])
    task.require("simulation")
    cells = _answered(cells, label, task)
    rest = cells.drop(columns=label)
    name = names.match(rest, [["item"], ["itemid"], ["id"]])
    index = pd.Index(cells.index.astype(str), name="item") if name is None else _item_index(cells, name)
    features = _features(rest if name is None else rest.drop(columns=name))
    return (
        with_vectors(features.set_axis(index)),
        coded_answers(cells[label], task, str(path)).set_axis(index),
        task,
    )


def read_annotators(path: Path) -> pd.DataFrame:
    """`annotator`, with `price` and `cap` if the file has them. Prices stay text, and so exact."""
    cells = read_cells(path, expecting(["name"]))
    found = {role: name for role in ("price", "cap") if (name := names.match(cells, [[role]]))}
    who = names.find(cells, [*names.ANNOTATOR, ["id"], ["name"]])
    table = pd.DataFrame({"annotator": unique_ids(cells, who, "annotator")})
    for role, name in found.items():
        column = cells[name].mask(missing(cells[name]), "")
        if role == "price":
            problem = "{} is not an amount of money. Give the price of one label.".format
            refuse(column, column.str.contains("%").to_numpy(bool), str(path), problem)
            table[role] = plain_numbers(column, f"{path}, column {shown(name)}", has_decimal_commas(cells))
        else:
            table[role] = plain_counts(column)
    others = cells.columns.drop([who, *found.values()])
    for role in ("price", "cap"):
        near = [name for name in others if re.search(rf"(?<![a-z]){role}s?(?![a-z])", name.casefold())]
        if near and role not in table:
            raise InputError(
                f"{path}: the column {shown(near[0])} would not be used. Call it {role!r}, or remove it."
            )
    if len(others):
        note(f"{path}: only annotator, price and cap are read, not {names.listed(others)}.")
    table.attrs["source"] = str(path)
    return table


def coded_answers(column: pd.Series, task: Task, where: str) -> pd.Series:
    """Text as numbers, or as classes in the spelling that `task` has for them."""
    column = task.one_spelling(column, where)
    task = task.admitting(column, where)
    values = task.encode(column, where)
    if task.classes and values.ndim == 1:  # Or every cell's text would become a Python object on the way.
        answers = pd.Series(task.decode(np.arange(task.n_classes, dtype=np.float64))).take(values.astype(int))
    else:
        answers = pd.Series(task.decode(values))
    answers.index, answers.name = column.index, column.name
    answers.attrs["source"] = where
    return answers


def with_none(cells: pd.DataFrame, name: str, none: str) -> pd.DataFrame:
    """Empty cells of this column as the word for no tick."""
    if empty := int((cells[name] == "").sum()):
        note(f"{source(cells, 'The table')}: {empty:,} empty answer(s) mean that no option applies.")
    return cells.assign(**{name: cells[name].replace("", none)})


def _answered(cells: pd.DataFrame, name: str, task: Task) -> pd.DataFrame:
    where = source(cells, "The table")
    cells = cells if task.none is None else with_none(cells, name, task.none)
    cells = cells.assign(**{name: task.spelt_out(cells[name], where, has_decimal_commas(cells))})
    blank = (cells[name] == "").to_numpy()
    if blank.all():
        raise InputError(f"{where} has no answers in the column {shown(name)}. Fill them in.")
    note_left_out(where, cells.index[blank].tolist(), "with no answer")
    return cells[~blank]


def _item_column(cells: pd.DataFrame, chosen: str | None) -> str:
    """The files of one command need not all use the name that the user gave."""
    if chosen is not None and (names.among(cells, chosen) or not names.match(cells, names.ITEM)):
        return names.named(cells, chosen)
    found = names.find(cells, names.ITEM, "--item-column")
    if chosen is not None:
        note(f"{source(cells, 'The table')} has no column {shown(chosen)}, so {shown(found)} is the item.")
    return found


def _item_index(cells: pd.DataFrame, name: str) -> pd.Index:
    return pd.Index(unique_ids(cells, name, "item").to_numpy(), name="item")


def _features(cells: pd.DataFrame) -> pd.DataFrame:
    where = source(cells, "The table")
    if "item" in cells:
        raise InputError(f"{where}: the column 'item' would be taken for the ids. Rename or remove it.")
    return typed_columns(cells, where)
