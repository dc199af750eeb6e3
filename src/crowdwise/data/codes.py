"""From the caller's tables, keyed by their ids, to coded ones."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd

from crowdwise.data.confidences import confidences
from crowdwise.data.exports import platform_of
from crowdwise.data.long_frames import long_columns
from crowdwise.data.places import blank, refuse, shown, source
from crowdwise.data.questions import refuse_several
from crowdwise.data.spelling import NULLS, no_value, note_nulls
from crowdwise.data.table import Floats, Gold, Ints, Labels, Trusted
from crowdwise.errors import InputError, note

LONG_FORMS = (("item", "annotator", "label"), ("task", "worker", "label"))
_LABEL_STUDIO_JSON = (("data", "annotations"), ("data", "completions"), ("completed_by", "result"))
ONLY_ANNOTATOR = "annotator"
"""The id given to the author of a plain vector of labels."""


class Coder(Protocol):
    def encode(self, answers: pd.Series, where: str) -> Floats: ...


@dataclass(frozen=True)
class Answers:
    """Labels as three aligned columns, indexed by whatever names their rows in a message.

    `rows` is set for a matrix or a vector: the ids of all its rows, which are `named` if it is a pandas
    object. Its `item` column then holds positions.
    """

    item: pd.Series
    annotator: pd.Series
    label: pd.Series
    where: str
    annotators: pd.Index
    rows: pd.Index | None = None
    named: bool = True
    confidence: Floats | None = None

    @cached_property
    def coded_items(self) -> tuple[Ints, pd.Index]:
        return _factorized(self.item)


def read_answers(labels: object) -> Answers:
    """Accept a long frame, an items x annotators matrix with NaN for no answer, or a vector."""
    if not isinstance(labels, pd.DataFrame):
        return replace(_from_matrix(_as_frame(labels)), named=isinstance(labels, pd.Series))
    where = source(labels, "labels")
    for form in LONG_FORMS:
        if set(form) <= set(labels.columns):
            return _from_long(labels, form, where)
    refuse_export(labels, where)
    if {"left", "right", "label"} <= set(labels.columns):
        raise InputError(f"{where} compares pairs of items. Use the task 'pair' (CrowdRanker).")
    if (found_form := long_columns(labels, where)) is not None:
        return _from_long(labels, found_form, where)
    if "source" in labels.attrs or any(name in labels.columns for form in LONG_FORMS for name in form):
        found = ", ".join(map(str, labels.columns))
        raise InputError(f"{where} needs the columns item, annotator and label, but has: {found}.")
    return _from_matrix(labels)


def _from_long(labels: pd.DataFrame, form: tuple[str, str, str], where: str) -> Answers:
    item, annotator, label = (labels[name] for name in form)
    for name, column in (("item", item), ("annotator", annotator)):
        _refuse_blank(column, where, name)
    if form not in LONG_FORMS:
        refuse_several(
            labels.assign(item=item).drop(columns=form[0] if form[0] != "item" else []),
            "Call its columns item, annotator and label, and use QuestionsModel.",
        )
    return Answers(
        item,
        annotator,
        label,
        where,
        _as_index(pd.Index(annotator.unique())),
        confidence=confidences(labels, where),
    )


def without_nulls(answers: Answers, classes: Iterable[object]) -> Answers:
    """Text such as "null" is no answer, unless it is one of the `classes`."""
    if answers.label.dtype.kind != "O":
        return answers
    if not (
        absent := no_value(answers.label.astype(str), list(map(str, classes)), NULLS)
        & answers.label.notna().to_numpy()
    ).any():
        return answers
    note_nulls(answers.label[absent], answers.where)
    item, annotator, label = (one[~absent] for one in (answers.item, answers.annotator, answers.label))
    stated = None if answers.confidence is None else answers.confidence[~absent]
    return replace(answers, item=item, annotator=annotator, label=label, confidence=stated)


def refuse_export(table: pd.DataFrame, where: str) -> None:
    names = {str(name).partition(".")[0] for name in table.columns}
    nested = any(set(keys) <= names for keys in _LABEL_STUDIO_JSON)
    if platform := "Label Studio" if nested else platform_of(table.columns):
        raise InputError(
            f"{where} is a raw export from {platform}, not a table of item, annotator and label. "
            "Read the exported file with crowdwise.read_labels(path), and pass what that returns."
        )


def code_labels(answers: Answers, items: pd.Index, task: Coder, by_position: bool = False) -> Labels:
    """The rows of a matrix or vector are matched to `items` by id if it has ids, else by position."""
    if answers.rows is None:
        counted = isinstance(items, pd.RangeIndex) and answers.item.dtype.kind == "i"
        item = locate(answers.item, items, answers.where, coded=None if counted else answers.coded_items)
    elif by_position or not answers.named or _in_step(answers.rows, items):
        if len(answers.rows) != len(items):
            raise InputError(
                f"There are {len(items)} items but {len(answers.rows)} rows of labels: inconsistent numbers "
                "of samples. Give one row of labels per item, or a frame with item, annotator and label."
            )
        item = answers.item.to_numpy(np.int64)
    else:
        item = locate(answers.rows.to_series(), items, answers.where)[answers.item.to_numpy()]
    annotator = _positions(*_factorized(answers.annotator), answers.annotators)
    value = task.encode(answers.label, answers.where)
    return Labels(item, annotator, value, len(items), len(answers.annotators), confidence=answers.confidence)


def _in_step(rows: pd.Index, items: pd.Index) -> bool:
    """Whether rows of labels go with the items by position. A count from 0 may or may not mean ids."""
    if rows.equals(items):
        return True
    shared = rows.isin(items)
    counted = any(isinstance(index, pd.RangeIndex) and index.name is None for index in (rows, items))
    if len(rows) == len(items) and shared.all() and counted and rows.name is None:
        raise InputError(
            "The items and the labels have the same row numbers in different orders. To match them by "
            "number, pass labels.loc[items.index]; by position, pass labels.to_numpy()."
        )
    return len(rows) == len(items) and not shared.any() and rows.dtype.kind == "i"


def read_gold(gold: Any) -> pd.Series:
    """Gold by item id, from a Series, a mapping, a frame with one answer column, or a vector with NaN."""
    if gold is None:
        return pd.Series([], dtype=np.float64)
    if not isinstance(gold, pd.DataFrame):
        series = gold if isinstance(gold, pd.Series) else pd.Series(gold)
        return series if "source" in series.attrs else series.dropna()
    table = gold.set_index("item") if "item" in gold.columns else gold
    if table.shape[1] != 1:
        found = ", ".join(map(str, gold.columns))
        raise InputError(f"{source(gold, 'gold')} needs item and one answer column, but has: {found}.")
    return read_gold(table.iloc[:, 0])


def code_gold(gold: pd.Series, items: pd.Index, task: Coder, what: str = "gold") -> Gold:
    where = source(gold, what)
    ids = gold.index.to_series()
    refuse(ids, gold.index.duplicated(), where, lambda cell: f"item {cell} is repeated. Keep one answer.")
    item = locate(ids, items, where)
    order = np.argsort(item)
    return Gold(item[order], task.encode(gold, where)[order])


def _factorized(ids: pd.Series) -> tuple[Ints, pd.Index]:
    codes, distinct = pd.factorize(ids, use_na_sentinel=False)
    return codes.astype(np.int64, copy=False), _as_index(distinct)


def _positions(codes: Ints, distinct: pd.Index, known: pd.Index) -> Ints:
    """Looking up text makes a Python object of each cell, so only the distinct ids are looked up."""
    if not len(codes) or distinct.identical(known):
        return codes
    return known.get_indexer(distinct).astype(np.int64)[codes]


def locate(
    ids: pd.Series,
    known: pd.Index,
    where: str,
    what: str = "item",
    coded: tuple[Ints, pd.Index] | None = None,
) -> Ints:
    """The position of each id among those known."""
    found = (
        _positions(*coded, known) if coded else known.get_indexer(pd.Index(ids)).astype(np.int64, copy=False)
    )
    if (found < 0).any():
        first = ids.iloc[int(np.argmin(found))]
        cure = f"Add the {what} or remove the row."
        if str(first) in set(map(str, known)):
            cure = "It is there as text in one table and as a number in the other: read both ids alike."
        refuse(ids, found < 0, where, lambda cell: f"{what} {cell} is not among the {what}s. {cure}")
    return found


def check_ids(ids: pd.Index, where: str, what: str = "item") -> None:
    column = pd.Series(ids.to_flat_index(), index=pd.RangeIndex(1, len(ids) + 1))
    _refuse_blank(column, where, what)
    refuse(
        column, ids.duplicated(), where, lambda cell: f"the {what} id {cell} is repeated. Ids must differ."
    )


def _refuse_blank(ids: pd.Series, where: str, what: str) -> None:
    refuse(ids, blank(ids), where, lambda _: f"the {what} id is missing. Fill it in or remove the row.")


def _as_index(ids: Any) -> pd.Index:
    """Of the plainest type: no categories, and numbers as numbers."""
    return pd.Index(ids.array if ids.dtype.name == "str" else np.asarray(ids)).infer_objects()


def _as_frame(labels: object) -> pd.DataFrame:
    if isinstance(labels, pd.Series):
        return labels.to_frame(ONLY_ANNOTATOR)
    array = np.asarray(labels, dtype=object if isinstance(labels, list | tuple) else None)
    if array.ndim not in (1, 2):
        raise InputError(
            "Fitting requires y to be passed, but the target y is None."
            if labels is None
            else f"Labels must be a frame, a matrix or a vector, not {shown(labels)}."
        )
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported: labels must be real numbers or classes.")
    return pd.DataFrame(array, columns=[ONLY_ANNOTATOR] if array.ndim == 1 else None).infer_objects()


def _from_matrix(matrix: pd.DataFrame) -> Answers:
    where = source(matrix, "labels")
    check_ids(matrix.columns, where, "annotator")
    row, column = np.nonzero(matrix.notna().to_numpy())
    names = matrix.index[row]
    return Answers(
        pd.Series(row, index=names),
        pd.Series(matrix.columns[column], index=names),
        pd.Series(matrix.to_numpy()[row, column], index=names).infer_objects(),
        where,
        matrix.columns,
        matrix.index,
    )


def read_audit(audit: Trusted) -> pd.Series:
    """As `read_gold`. A frame may have other columns beside `label`, and empty rows are not yet audited."""
    if isinstance(audit, pd.DataFrame) and "label" in audit:
        audit = audit[[name for name in ("item", "label") if name in audit]]
    answers = read_gold(audit)
    return answers[~blank(answers)]


def code_audit(audit: pd.Series, items: pd.Index, task: Coder, labels: Labels, trusted: Gold) -> Gold:
    """`trusted`, with the audit's answers. Only a labelled item that is not gold can count as drawn."""
    coded, where = code_gold(audit, items, task, "audit"), source(audit, "audit")
    chosen = trusted.select(~trusted.audited)
    _, in_gold, in_audit = np.intersect1d(chosen.item, coded.item, return_indices=True)
    for item, gold, audited in zip(
        chosen.item[in_gold], chosen.value[in_gold], coded.value[in_audit], strict=True
    ):
        if not np.array_equal(gold, audited):
            raise InputError(f"{where}: the item {shown(items[item])} has another trusted answer. Keep one.")
    drawn = np.setdiff1d(coded.item[labels.per_item()[coded.item] > 0], chosen.item)
    if others := len(coded) - len(drawn):
        note(f"{where}: {others:,} item(s) have no label or are gold already, and count as gold.")
    item, first = np.unique(np.concatenate([coded.item, trusted.item]), return_index=True)
    return Gold(item, np.concatenate([coded.value, trusted.value])[first], np.union1d(drawn, trusted.drawn))


def ids_in(answers: Answers, gold: pd.Series) -> pd.Index:
    """The items, where no table lists them."""
    if answers.rows is not None:
        check_ids(answers.rows, answers.where)
        return answers.rows
    ids, extra = answers.coded_items[1], gold.index.unique()
    if len(extra) and extra.dtype == ids.dtype and ids.dtype.kind == "i":
        extra = extra[~extra.isin(ids)]
    elif len(extra):
        as_text = ids.astype(str)
        extra = extra[~extra.astype(str).isin(as_text[as_text.isin(extra.astype(str))])]
    return ids.append(extra) if len(extra) else ids
