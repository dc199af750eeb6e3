"""What is put into a campaign: its settings, items, gold, and labels from elsewhere."""

from collections.abc import Iterable, Set
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from crowdwise.campaign import drawing, records
from crowdwise.campaign.books import Books
from crowdwise.campaign.checks import plain_ids, positive, whole
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.money import Amount, money, share
from crowdwise.errors import InputError, choose
from crowdwise.features.cells import holds_numbers, numbers
from crowdwise.features.columns import Columns, check_names, known_items
from crowdwise.features.mapping import learn_feature_map
from crowdwise.features.text import FOR_REFITS, FOR_SAMPLING
from crowdwise.labels.coding import code_gold, code_labels, read_answers, read_gold
from crowdwise.labels.places import shown, source
from crowdwise.labels.tasks import Classes, Numbers, Task
from crowdwise.pay.rules import DEFAULT_BANDS, RULES, Band, by_precision
from crowdwise.planning.policy import Goal

GOALS: dict[str, Goal] = {"model": "model", "labels": "labels"}


def item_table(items: Any) -> pd.DataFrame:
    """The items in a form that can be stored: columns of numbers, and columns of text."""
    table = known_items(pd.DataFrame(index=list(items)) if np.ndim(items) == 1 else items).infer_objects()
    ids = pd.Index(plain_ids(table.index, source(table, "items"), "item"), name="item")

    def plain(column: "pd.Series[Any]") -> Any:
        if column.dtype.kind == "M":
            column = column.astype(str).where(column.notna())  # ISO 8601, with no time if all are midnight
        if column.dtype.kind not in "biuf":
            if holds_numbers(column):
                return numbers(column)
            return np.array([None if pd.isna(cell) is True else str(cell) for cell in column], dtype=object)
        own = isinstance(column.dtype, np.dtype)
        return column.to_numpy(copy=True) if own else column.to_numpy(np.float64, na_value=np.nan)

    check_names(table)
    names = [name if isinstance(name, str | int) else str(name) for name in table.columns.tolist()]
    kept = pd.DataFrame({name: plain(table.iloc[:, k]) for k, name in enumerate(names)}, index=ids)
    kept.attrs = dict(table.attrs)
    return kept


def first_records(
    given: Any,
    *,
    task: str,
    classes: Iterable[Any] | None,
    range: tuple[float, float] | None,
    target: records.Id | None,
    goal: str | None,
    policy: str,
    model: str | None,
    basis: str,
    ignore: Any,
    embeddings: Any,
    seed: int,
    budget: Amount | None,
    price: Amount,
    fee: Amount,
    bonus: Amount,
    rule: str,
    band: Band | None,
    cap: int | None,
    expire_after: timedelta | None,
) -> tuple[records.Settings, records.ItemsAdded]:
    if classes is not None and task != Classes.name:
        raise InputError("Classes are for the task 'class'. For numbers, declare a range.")
    if range is not None and task != Numbers.name:
        raise InputError("A range is for the task 'number'. For classes, list them.")
    if not (expire_after is None or isinstance(expire_after, timedelta)):
        raise InputError(f"expire_after must be a timedelta or None, not {shown(expire_after)}.")
    seed, pool = whole(seed, "The seed"), None
    if drawing.is_pool(given):
        given, pool = drawing.sample(given, drawing.SAMPLE, seed)
    items = item_table(given)
    columns = Columns.of(items, ignore, embeddings, FOR_REFITS if target is None else FOR_SAMPLING)
    raw, nothing = columns.matrix(items), (np.empty(0, np.int64), np.empty(0))
    feature_map = learn_feature_map(
        raw, basis, np.random.default_rng(seed), *nothing, 0, columns.emphasis(raw)
    )
    if pool is not None:
        _check_for_pool(goal or ("model" if len(feature_map.columns) else "labels"))
        items, raw = items.iloc[: drawing.KEPT].copy(), raw[: drawing.KEPT]
    if not len(feature_map.columns) and (goal == "model" or target is not None):
        need = "The goal 'model'" if target is None else "A target"
        raise InputError(f"{need} needs items with features that vary. Add some, or leave it out.")
    settings = records.Settings(
        task=task,
        classes=None if classes is None else _classes(classes),
        range=None if range is None else _range(range),
        target=None
        if target is None
        else plain_ids(pd.Index([target], dtype=object), "target", "annotator")[0],
        goal=choose(GOALS, goal or ("model" if len(feature_map.columns) else "labels"), "goal"),
        policy=policy,
        model=model,
        seed=seed,
        budget=None if budget is None else money(budget, "The budget"),
        price=money(price, "The price"),
        fee=share(fee, "The fee"),
        cap=None if cap is None else whole(cap, "The cap", 1),
        expire_after=None if expire_after is None else positive(expire_after.total_seconds(), "The expiry"),
        columns=columns,
        feature_map=feature_map,
        bonus=money(bonus, "The bonus"),
        rule=rule,
        band=_band(band, rule, task, money(bonus, "The bonus")),
    )
    return settings, records.ItemsAdded(items, columns.text_part(raw), pool)


def _check_for_pool(goal: str) -> None:
    if goal == "labels":
        raise InputError(
            "A pool is for the goal 'model', which needs features that vary. The goal 'labels' has every "
            "item labelled, so give those items as a table."
        )


def _classes(classes: Iterable[Any]) -> tuple[Any, ...]:
    given = pd.Series([classes] if isinstance(classes, str) else list(classes), dtype=object)
    names = Classes().admitting(given, "classes").names
    if len({str(name) for name in names}) < max(len(given), 2):
        raise InputError(f"Declare two or more classes, all different and none empty, not {given.tolist()}.")
    return names if isinstance(classes, Set) else tuple(sorted(names, key=given.tolist().index))


def _range(ends: Any, what: str = "range") -> tuple[float, float]:
    try:
        low, high = map(float, ends)
    except (TypeError, ValueError):
        low = high = 0.0
    if not low < high:
        raise InputError(f"The {what} must be two numbers, the lower first, not {shown(ends)}.")
    return low, high


def _band(band: Any, rule: str, task: str, bonus: Decimal) -> Band | None:
    published = choose(RULES, rule, "pay rule") is by_precision
    if not bonus:
        if band is not None or published:
            raise InputError("A band or a pay rule is for the bonus. Set a bonus above 0, or leave them out.")
        return None
    if published and (task != Numbers.name or band is None):
        raise InputError("The published rule is for numbers, and needs a band of precisions (1 / variance).")
    if band is None:
        return DEFAULT_BANDS[task]
    low, high = _range(band, "band")
    if low < 0 or high > (Numbers.largest if published else 1):
        limits = "finite precisions, 0 or more" if published else "qualities, from 0 to 1"
        raise InputError(f"The band must be two {limits}, not {shown(band)}.")
    return low, high


def add_items(journal: Journal, items: Any) -> None:
    if drawing.is_pool(items):
        with journal.reading() as books:
            settings = books.settings
        _check_for_pool(settings.goal)
        table, pool = drawing.sample(items, drawing.KEPT, settings.seed)
        add_drawn(journal, replace(_stock(journal, table), pool=pool))
        return
    table = (stock := _stock(journal, items)).table
    with journal.writing() as books:
        if (known := table.index.astype(str).isin(books.item_names)).any():
            name = shown(table.index[known][0])
            raise InputError(
                f"{source(table, 'items')}: the item {name} is in the campaign already. Remove it."
            )
        journal.add(stock)


def _stock(journal: Journal, items: Any) -> records.ItemsAdded:
    """Other writers need not wait for this."""
    table = item_table(items)
    with journal.reading() as books:
        columns = books.settings.columns
    return records.ItemsAdded(table, columns.text_part(columns.matrix(table, "the campaign")))


def picked(journal: Journal, table: pd.DataFrame | None) -> records.ItemsAdded | None:
    """Items that were taken from the pool, ready for `add_drawn`."""
    return None if table is None or not len(table) else replace(_stock(journal, table), picked=True)


def add_drawn(journal: Journal, drawn: records.ItemsAdded | None) -> None:
    """Leaves out what the campaign has, since another process may have drawn the same meanwhile."""
    if drawn is not None:
        with journal.writing() as books:
            new = ~drawn.table.index.astype(str).isin(books.item_names)
            if new.any() or drawn.pool is not None:
                text = None if drawn.text is None else drawn.text[new]
                journal.add(replace(drawn, table=drawn.table[new], text=text))


def add_gold(journal: Journal, gold: Any) -> None:
    given = read_gold(gold)
    drawn = picked(journal, drawing.lacking(journal, given.index))
    with journal.writing() as books:
        add_drawn(journal, drawn)
        task = books.task.admitting(given, source(given, "gold"))
        coded = code_gold(given.set_axis(given.index.astype(str)), books.item_names, task)
        admit(journal, books, task)
        journal.add(records.GoldAdded(coded.item, coded.value))


def add_labels(journal: Journal, labels: Any) -> int:
    """Returns how many were new. One that the campaign has already is left out, so a retry is safe."""
    answers = read_answers(labels)
    if answers.rows is None:
        answers = replace(answers, item=answers.item.astype(str))
    elif not isinstance(answers.rows, pd.RangeIndex):
        answers = replace(answers, rows=answers.rows.astype(str))
    names = plain_ids(answers.annotators, answers.where, "annotator")
    drawn = picked(journal, drawing.lacking(journal, answers.item if answers.rows is None else answers.rows))
    with journal.writing() as books:
        add_drawn(journal, drawn)
        task = books.task.admitting(answers.label, answers.where)
        coded, had = code_labels(answers, books.item_names, task), books.labels()
        admit(journal, books, task)
        for name in names:
            if str(name) not in books.codes:
                # Whoever labelled for an earlier project is not waiting for work in this one.
                journal.add(records.Joined(name, books.settings.price, books.settings.cap))
                journal.add(records.StandingChanged(books.code(name), "imported"))
        coded = replace(coded, annotator=np.array([books.code(n) for n in names], np.int64)[coded.annotator])
        keys = (pd.MultiIndex.from_arrays([one.item, one.annotator, one.value]) for one in (coded, had))
        new = coded.select(~next(keys).isin(next(keys)))
        if len(new):
            journal.add(records.LabelsAdded(new.item, new.annotator, new.value))
        return len(new)


def admit(journal: Journal, books: Books, task: Task) -> None:
    """Record the classes that `task` has beyond the campaign's."""
    if isinstance(task, Classes) and task.n_classes > books.task.n_classes:
        journal.add(records.ClassesAdded(task.names[books.task.n_classes :]))
