"""The one ask-and-tell loop."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from crowdwise.campaign.books import Books, pairs
from crowdwise.campaign.fitting import Fitter
from crowdwise.campaign.methods import Method, method_for
from crowdwise.campaign.money import Amount, money
from crowdwise.campaign.records import (
    Answered,
    Asked,
    ClassesAdded,
    GoldAdded,
    Id,
    ItemsAdded,
    Joined,
    LabelsAdded,
    Record,
    Settings,
)
from crowdwise.campaign.store import MemoryStore, Store
from crowdwise.errors import InputError, choose
from crowdwise.features.columns import Columns, as_items, known_items
from crowdwise.features.mapping import learn_feature_map
from crowdwise.labels.coding import check_ids, code_gold, code_labels, locate, read_answers, read_gold
from crowdwise.labels.places import shown
from crowdwise.labels.tasks import Beliefs, Classes, Task
from crowdwise.models.estimator import annotators_table, estimates_table
from crowdwise.models.posterior import Posterior
from crowdwise.planning.market import Market, Pairs
from crowdwise.planning.policy import Goal, Situation

GOALS: dict[str, Goal] = {"model": "model", "labels": "labels"}


@dataclass(frozen=True)
class Request:
    id: int
    item: Id
    annotator: Id
    price: Decimal


@dataclass(frozen=True)
class Status:
    labels: int
    pending: int
    budget: Decimal | None
    spent: Decimal
    reserved: Decimal


class Campaign:
    """One labelling job. `ask` hands out requests, and `tell` takes their answers in any order."""

    def __init__(self, store: Store, method: Method | None = None) -> None:
        self._store, self._state = store, Books()
        settings = self._books.settings
        method = method or method_for(
            settings.task, settings.target is not None, settings.policy, settings.model
        )
        self._fitter, self._policy = Fitter(method.model, store), method.policy

    @classmethod
    def create(
        cls,
        location: None = None,
        *,
        items: Any,
        task: str,
        budget: Amount | None = None,
        price: Amount = 1,
        goal: str | None = None,
        classes: Iterable[Any] | None = None,
        target: Id | None = None,
        policy: str | Method = "default",
        model: str | None = None,
        basis: str = "linear",
        seed: int = 0,
    ) -> Self:
        """Start a campaign in memory.

        items: a DataFrame indexed by id, an array of features, or a list of ids.
        budget: the most that may be spent, or None for no limit.
        price: of one label, for an annotator with no price of their own.
        goal: "model" (the default with features) or "labels" (the default without).
        """
        if location is not None:
            raise InputError("Campaigns are kept in memory: pass None as the location.")
        method, policy = (policy, "default") if isinstance(policy, Method) else (None, policy)
        method_for(task, target is not None, policy, model)
        table = known_items(pd.DataFrame(index=list(items)) if np.ndim(items) == 1 else items)
        columns = Columns.of(table)
        raw = columns.matrix(table)
        rng = np.random.default_rng(_count(seed, "The seed"))
        settings = Settings(
            task,
            None
            if classes is None
            else Classes().admitting(pd.Series(list(classes), dtype=object), "classes").names,
            target,
            choose(GOALS, goal or ("model" if columns.used else "labels"), "goal"),
            policy,
            model,
            int(seed),
            None if budget is None else money(budget, "The budget"),
            money(price, "The price"),
            columns,
            learn_feature_map(raw, basis, rng, np.empty(0, np.int64), np.empty(0)),
        )
        if settings.goal == "model" and not columns.used:
            raise InputError(
                "The goal 'model' needs items with features. Add some, or use the goal 'labels'."
            )
        store = MemoryStore()
        with store.writing() as new:
            new += [settings, ItemsAdded(_plain_ids(table.index, "item"), settings.feature_map(raw))]
        return cls(store, method)

    def add_annotators(
        self, annotators: Iterable[Id] | Mapping[Id, Amount], price: Amount | None = None
    ) -> None:
        """Add annotators at any time: a list of ids, or a mapping from id to price."""
        if isinstance(annotators, str):
            annotators = [annotators]
        prices = dict(annotators) if isinstance(annotators, Mapping) else {}
        names = _plain_ids(pd.Index(list(annotators), dtype=object), "annotator")
        with self._writing() as (books, new):
            for name in names:
                if name in books.annotators:
                    raise InputError(f"The annotator {name!r} has already joined.")
                own = prices.get(name, price)
                new.append(
                    Joined(name, money(books.settings.price if own is None else own, f"{name}'s price"))
                )

    def add_gold(self, gold: Any) -> None:
        """Add trusted answers, by item id."""
        with self._writing() as (books, new):
            given = read_gold(gold)
            coded = code_gold(given, books.items, _admit(books, given, "gold", new))
            new.append(GoldAdded(coded.item, coded.value))

    def add_labels(self, labels: Any) -> None:
        """Add labels from elsewhere, without charge. Their annotators join if they are new."""
        with self._writing() as (books, new):
            answers = read_answers(labels)
            coded = code_labels(answers, books.items, _admit(books, answers.label, answers.where, new))
            codes = dict(books.annotators)
            names = _plain_ids(answers.annotators, "annotator")
            for name in names:
                if name not in codes:
                    codes[name] = len(codes)
                    new.append(Joined(name, books.settings.price))
            new.append(
                LabelsAdded(
                    coded.item, np.array([codes[n] for n in names], np.int64)[coded.annotator], coded.value
                )
            )

    def ask(
        self, n: int = 1, annotator: Id | None = None, *, among: pd.DataFrame | None = None
    ) -> list[Request]:
        """Hand out up to `n` requests and reserve their price. There are fewer if money or items run out.

        annotator: give them all to this person.
        among: a frame of the only (item, annotator) pairs that can be bought.
        """
        n = _count(n, "The number of requests")
        with self._writing() as (books, new):
            if not books.annotators:
                raise InputError("There is nobody to ask yet. Add annotators first.")
            room = np.full(len(books.annotators), n if annotator is None else 0)
            if annotator is not None:
                if annotator not in books.annotators:
                    raise InputError(f"There is no annotator {shown(annotator)}. Add them first.")
                room[books.annotators[annotator]] = n
            evidence, pending = books.evidence(), pairs(list(books.pending.values()))
            used = Pairs(
                np.append(evidence.labels.item, pending.item),
                np.append(evidence.labels.annotator, pending.annotator),
            )
            market = Market(len(books.items), used, room, books.prices, books.free, self._offered(among))
            first, prices = len(books.requests), np.array(books.prices, np.float64)
            situation = Situation(
                evidence, lambda: self._fitter.advance(books), pending, prices, books.settings.goal, first
            )
            rng = np.random.default_rng([books.settings.seed, first, len(evidence.labels)])
            names, requests = list(books.annotators), []
            if len(market.annotators()):
                for item, who in islice(self._policy(situation, market, rng), n):
                    market.take(item, who)
                    new.append(Asked(item, who, books.prices[who]))
                    name = books.items[item : item + 1].tolist()[0]
                    requests.append(Request(first + len(new), name, names[who], books.prices[who]))
        return requests

    def tell(self, request: int, label: Any) -> None:
        """Record the answer to a request. Telling the same answer again changes nothing."""
        with self._writing() as (books, new):
            if not isinstance(request, Integral) or not 1 <= request <= len(books.requests):
                raise InputError(f"There is no request {shown(request)}. Use the id of one that ask gave.")
            given = pd.Series([label], index=[request], dtype=object)
            value = float(_admit(books, given, "answers", new).encode(given, "answers")[0])
            if request - 1 in books.pending:
                new.append(Answered(request - 1, value))
            elif books.answers[request - 1] != value:
                raise InputError(f"Request {request} already has a different answer.")

    def status(self) -> Status:
        books = self._books
        return Status(
            len(books.labels()), len(books.pending), books.settings.budget, books.spent, books.reserved
        )

    def consensus(self) -> pd.DataFrame:
        """Every item's estimate from its labels and features."""
        books = self._books
        table = estimates_table(self._books.task, self._posterior().consensus(), books.items)
        return table.assign(labels=books.labels().per_item())

    def predict(self, items: Any) -> pd.DataFrame:
        """Estimates for any items, from their features alone."""
        table = as_items(items)
        return estimates_table(self._books.task, self._predictions(table), table.index)

    def predict_proba(self, items: Any) -> pd.DataFrame:
        """For classes: the probability of each, from the items' features alone."""
        table, task = as_items(items), self._books.task
        names = task.decode(np.arange(task.n_classes, dtype=np.float64))
        return pd.DataFrame(self._predictions(table)[:, : len(names)], index=table.index, columns=names)

    def annotators(self) -> pd.DataFrame:
        books = self._books
        return annotators_table(
            self._posterior(), books.labels().per_annotator(), pd.Index(list(books.annotators))
        )

    def score(self, truth: "pd.Series[Any]", items: Any = None) -> dict[str, float]:
        """The error of the predictions for `items`, or else of the consensus. The truth is not kept."""
        if items is None:
            ids, beliefs = self._books.items, self._posterior().consensus()
        else:
            table = known_items(items)
            ids, beliefs = table.index, self._predictions(table)
        given = read_gold(truth)
        task = self._books.task
        known = code_gold(given, ids, opened(task).admitting(given, "truth"), "truth")
        return task.errors(beliefs[known.item], known.value)

    @property
    def _books(self) -> Books:
        for record in self._store.read(self._state.position):
            self._state.apply(record)
        return self._state

    @contextmanager
    def _writing(self) -> Iterator[tuple[Books, list[Record]]]:
        with self._store.writing() as new:
            yield self._books, new

    def _posterior(self) -> Posterior:
        return self._fitter.posterior(self._books)

    def _predictions(self, items: pd.DataFrame) -> Beliefs:
        settings = self._books.settings
        return self._posterior().predictor.predict(settings.feature_map(settings.columns.matrix(items)))

    def _offered(self, among: pd.DataFrame | None) -> Pairs | None:
        if among is None:
            return None
        books = self._books
        item = locate(among["item"], books.items, "among")
        return Pairs(item, locate(among["annotator"], pd.Index(list(books.annotators)), "among", "annotator"))


def opened(task: Task) -> Task:
    return Classes(task.names) if isinstance(task, Classes) else task


def _admit(books: Books, answers: "pd.Series[Any]", where: str, new: list[Record]) -> Task:
    task = books.task.admitting(answers, where)
    if isinstance(task, Classes) and task.n_classes > books.task.n_classes:
        new.append(ClassesAdded(task.names[books.task.n_classes :]))
    return task


def _count(value: Any, what: str) -> int:
    if not isinstance(value, Integral) or int(value) < 0:
        raise InputError(f"{what} must be a whole number, 0 or more, not {shown(value)}.")
    return int(value)


def _plain_ids(ids: "pd.Index[Any]", what: str) -> tuple[Id, ...]:
    check_ids(ids, f"{what}s", what)
    plain = tuple(int(name) if isinstance(name, np.integer) else name for name in ids.tolist())
    for name in plain:
        if not isinstance(name, str | int):
            raise InputError(f"The {what} id {shown(name)} is neither text nor a whole number.")
    return plain
