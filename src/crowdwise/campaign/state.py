"""The state of a campaign: what its journal adds up to.

`replay` changes it and `snapshot` stores it. An attribute that is only worked out from the others is a cached
property, which a snapshot leaves out.
"""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from crowdwise.campaign.columns import Answers, RequestSet, taken
from crowdwise.campaign.judges.state import Flight, JudgeState
from crowdwise.campaign.money.account import ZERO, Account
from crowdwise.campaign.request_tables import Changes, Requests
from crowdwise.campaign.request_tables import RequestState as RequestState
from crowdwise.campaign.storage import records
from crowdwise.data.comparisons import group_codes
from crowdwise.data.pairing import Pairing
from crowdwise.data.places import shown
from crowdwise.data.table import GOLD, Bools, Evidence, Floats, Gold, Id, Ints, Labels
from crowdwise.errors import InputError
from crowdwise.planning.market import Pairs
from crowdwise.tasks.task import Task


@dataclass
class AnnotatorState:
    joined: records.Joined
    price: Decimal
    cap: int | None
    standing: records.Standing = "active"
    carried: Decimal = ZERO
    """The fraction of a cent that their last payout left over."""
    bonus: Decimal = ZERO
    link: str | None = None
    quota: int | None = None
    requests: array[int] = field(default_factory=lambda: array("i"))
    subjects: array[int] = field(default_factory=lambda: array("q"))
    """One for each of their requests and their labels from elsewhere."""
    cause: str = ""
    """Why the campaign itself has paused them."""
    vouched: bool = False
    """Whether the owner has overruled such a pause."""
    flagged: dict[int, bool] = field(default_factory=dict)
    """By request, whether the server has confirmed their flag."""
    studies: list[tuple[records.Enrolled, int]] = field(default_factory=list)
    """Each with the number of their requests before it."""

    @property
    def id(self) -> Id:
        return self.joined.id

    @cached_property
    def items(self) -> set[int]:
        """Those that they were asked about, or labelled elsewhere."""
        return set(self.subjects)


@dataclass
class QuestionState:
    """`answers` and their `confidence` are by request, and `gold` is by item."""

    name: str
    task: Task
    text: str
    answers: Answers[records.Value]
    confidence: Answers[float] = field(default_factory=Answers)
    imported: list[records.LabelsAdded] = field(default_factory=list)
    gold: dict[int, records.Value] = field(default_factory=dict)
    audited: set[int] = field(default_factory=set)
    frames: list[Ints] = field(default_factory=list)
    """For each addition to the audit, the items that it was drawn from."""
    history: list[tuple[int, Decimal, float]] = field(default_factory=list)
    """Labels, money spent and the estimated error, at each `ask` that fitted the model anew."""

    @classmethod
    def of(cls, name: str, task: Task, text: str) -> QuestionState:
        return cls(name, task, text, Answers(*task.shape))

    def coded(self, values: Iterable[records.Value]) -> Floats:
        return np.array(list(values), np.float64).reshape(-1, *self.task.shape)


class State:
    """`position` counts the records applied, and `revision` those that changed what a model would see.
    From the position `routine_from` on, there have only been requests, their answers and the like.

    Ids are matched as text, because a sheet gives back the item 7 as "7".

    `question`, and all that follows from it, is the first one. `of` gives the same state as seen from
    another.
    """

    __slots__ = ("__dict__", "__weakref__", "index")
    settings: records.Settings
    questions: list[QuestionState]
    account: Account

    def __init__(self) -> None:
        self.index = self.position = self.revision = self.routine_from = 0
        self.oversight = 0
        """It counts the records other than the crowd's requests and answers. Those settle no item."""
        self.records: dict[int, records.Record] = {}
        """By position, at least those that other attributes hold whole."""
        self.stock: list[records.ItemsAdded] = []
        self.pool: records.PoolSource | None = None
        self.annotators: list[AnnotatorState] = []
        self.links: dict[str, int] = {}
        self.requests = Requests()
        self.pending: dict[int, RequestState] = {}
        self.changes = Changes()
        self.unpaid, self.unsettled = RequestSet(), RequestSet()
        """The answered requests whose price, and those whose bonus, is in no payout yet."""
        self.payouts: list[records.Paid] = []
        self.syncs: list[records.Synced] = []
        self.instructions = self.title = self.currency = ""
        self.study: records.StudySet | None = None
        self.top_ups: set[str | None] = set()
        self.flags: dict[int, list[records.Flagged]] = {}
        """Those that the owner has not dealt with, by item."""
        self.withdrawn: set[int] = set()
        self.judges: dict[int, JudgeState] = {}
        self.flights: dict[int, Flight] = {}
        """The calls to judges that have begun and not ended, by request."""
        self.experts: set[int] = set()
        self.skips = Counter[tuple[int, int]]()
        """How often each expert has skipped each item, by the item and then the expert."""
        self.drawn: list[int] = []
        self.audited_pairs: records.PairsAudited | None = None
        self.guarantee: records.GuaranteeSet | None = None
        self.walk: records.WalkBegun | None = None
        self.steps: list[records.Walked] = []
        self.risks: list[float] = []
        """One less the confidence, for each walk that was begun."""
        self.hourly_minimum: Decimal | None = None
        self.wanted_error: float | None = None

    @cached_property
    def codes(self) -> dict[str, int]:
        return {str(who.id): code for code, who in enumerate(self.annotators)}

    @property
    def target(self) -> int | None:
        return None if self.settings.target is None else self.codes.get(str(self.settings.target))

    @cached_property
    def asked(self) -> Counter[int]:
        """By item, its requests and its labels from elsewhere."""
        return Counter(subject for who in self.annotators for subject in who.subjects)

    def note_subjects(self, annotator: int, subjects: list[int]) -> None:
        who = self.annotators[annotator]
        who.subjects.extend(subjects)
        for made in (vars(who).get("items"), self.__dict__.get("asked")):
            if made is not None:
                made.update(subjects)

    def cost(self, price: Decimal) -> Decimal:
        return price * (1 + self.settings.fee)

    def bonus(self, annotator: int) -> Decimal:
        """The most that a new label of theirs can earn on top. An expert or a judge gets the price alone."""
        return ZERO if annotator in self.experts or annotator in self.judges else self.settings.bonus

    def largest_cost(self, annotator: int) -> Decimal:
        """What a new request of theirs would reserve."""
        price = self.annotators[annotator].price
        return price if annotator in self.judges else self.cost(price + self.bonus(annotator))

    def code(self, annotator: Id) -> int:
        if str(annotator) not in self.codes:
            raise InputError(f"There is no annotator {shown(annotator)}. Check the id, or add them first.")
        return self.codes[str(annotator)]

    def held_back(self) -> set[int]:
        """The items that the crowd is not asked about: the withdrawn, and those that are evidently broken."""
        broken = {
            item
            for item, flags in self.flags.items()
            if any(one.confirmed for one in flags)
            or len({self.requests[one.request].annotator for one in flags if one.kind == "broken"}) > 1
        }
        return set() if self.task.compares else self.withdrawn | broken

    def open_requests(self, annotator: int | None = None) -> list[int]:
        whose = self.requests.annotator
        return list(self.pending) if annotator is None else [k for k in self.pending if whose[k] == annotator]

    def due(self, now: float) -> list[int]:
        """The open requests whose time is up."""
        limit, asked = self.settings.expire_after, self.requests.asked
        return [] if limit is None else [k for k in self.pending if now >= asked[k] + limit]

    @cached_property
    def items(self) -> pd.DataFrame:
        return pd.concat(one.table for one in self.stock) if len(self.stock) > 1 else self.stock[0].table

    @cached_property
    def item_names(self) -> pd.Index:
        return self.items.index.astype(str).astype(object)

    @cached_property
    def pairing(self) -> Pairing | None:
        """None unless requests are pairs of items."""
        return Pairing(group_codes(self.items)) if self.task.compares else None

    @property
    def n_subjects(self) -> int:
        return len(self.items) if self.pairing is None else self.pairing.size

    def subjects(self, item: ArrayLike, other: ArrayLike | None) -> Ints:
        """What plans call items: the items themselves, or else the numbers of these pairs."""
        item = np.asarray(item, np.int64)
        if self.pairing is None or not len(item):
            return item
        return self.pairing.numbers(item, np.asarray(other, np.int64))

    def planned(self, requests: Iterable[RequestState]) -> Pairs:
        """As `pairs`, with their `subjects`."""
        found = pairs(requests := list(requests))
        return replace(found, item=self.subjects(found.item, [one.other or 0 for one in requests]))

    def unanswered(self) -> list[RequestState]:
        """The requests that are open or were closed, or whose answer was withdrawn."""
        return [self.requests[k] for k in np.flatnonzero(~self.requests.state.holds("answered")).tolist()]

    @property
    def annotator_ids(self) -> pd.Index:
        return pd.Index([who.id for who in self.annotators])

    @cached_property
    def _features(self) -> dict[int, Floats]:
        """Those of the first so many records of the stock, so that a draw does not make them all again."""
        return {}

    @cached_property
    def features(self) -> Floats:
        new = self.stock[max(self._features, default=0) :]
        features = np.vstack(
            [*self._features.values(), *(self.features_of(one.table, one.text) for one in new)]
        )
        self._features = {len(self.stock): features}
        return features

    def typical_features(self) -> Floats:
        """Of the items that stand for all. Those picked from a pool are harder than the rest."""
        kept = np.repeat([not one.picked for one in self.stock], [len(one.table) for one in self.stock])
        return self.features if kept.all() else self.features[kept]

    def features_of(self, items: pd.DataFrame, text: Floats | None = None) -> Floats:
        return self.settings.feature_map(self.settings.columns.matrix(items, "the campaign", text))

    @property
    def question(self) -> QuestionState:
        return self.questions[self.index]

    @cached_property
    def _views(self) -> dict[int, State]:
        return {0: self}

    def of(self, index: int) -> State:
        if index not in self._views:
            view = self._views[index] = State.__new__(State)
            view.__dict__, view.index = self.__dict__, index
        return self._views[index]

    def each(self) -> list[State]:
        return [self.of(index) for index in range(len(self.questions))]

    @property
    def history(self) -> list[tuple[int, Decimal, float]]:
        return self.question.history

    @property
    def task(self) -> Task:
        return self.question.task

    @property
    def tolerance(self) -> float | None:
        return self.guarantee.tolerance if self.guarantee and self.task.needs_tolerance else None

    @property
    def n_audited(self) -> int:
        return len(self.audited_pairs.value if self.audited_pairs else self.question.audited)

    @property
    def n_labels(self) -> int:
        return len(self.question.answers) + sum(len(part.value) for part in self.question.imported)

    def labels(self) -> Labels:
        """Those from elsewhere, then the answers by request: the order of their arrival does not show."""
        own = self.question
        asked_of = self.requests.pairs(numbers := own.answers.requests.numbers())
        told = records.LabelsAdded(
            asked_of.item,
            asked_of.annotator,
            value=own.answers.taken(numbers),
            other=other if ((other := taken(self.requests.other, numbers)) >= 0).any() else None,
            confidence=own.confidence.taken(numbers) if own.confidence else None,
        )

        def joined(column: str, absent: float = 0) -> Any:
            parts = [(getattr(part, column), len(part.item)) for part in (*own.imported, told)]
            if all(cells is None for cells, _ in parts):
                return None
            return np.concatenate(
                [np.full(size, absent) if cells is None else cells for cells, size in parts]
            )

        item, annotator, value = map(joined, ("item", "annotator", "value"))
        optional = joined("other", -1), joined("confidence", np.nan)
        return Labels(item, annotator, value, len(self.items), len(self.annotators), *optional)

    def experts_answers(self) -> dict[int, records.Value]:
        """By item: the experts' last answer, or else their imported label."""
        own, answers = self.question, dict[int, records.Value]()
        for part in own.imported if self.experts else ():
            theirs = np.isin(part.annotator, list(self.experts))
            answers.update(zip(part.item[theirs].tolist(), part.value[theirs].tolist(), strict=True))
        told = np.concatenate(
            [np.empty(0, np.int64), *(taken(self.annotators[k].requests) for k in self.experts)]
        )
        told = told[own.answers.requests.holds(told)]
        told = told[np.argsort(taken(self.requests.told, told))]
        answers.update(
            zip(taken(self.requests.item, told).tolist(), own.answers.taken(told).tolist(), strict=True)
        )
        return answers

    @cached_property
    def _trusted(self) -> dict[int, tuple[int, Gold]]:
        """By question, with the `oversight` that it is of."""
        return {}

    def trusted(self) -> Gold:
        """By item: the owner's gold or audit, or else the experts' answer."""
        if self.index not in self._trusted or self._trusted[self.index][0] != self.oversight:
            own, answers = self.question, self.experts_answers() | self.question.gold
            items, drawn = sorted(answers), sorted(own.audited | answers.keys() & self.drawn)
            values = own.coded(answers[item] for item in items)
            gold = Gold(np.array(items, np.int64), values, np.array(drawn, np.int64))
            self._trusted[self.index] = self.oversight, gold
        return self._trusted[self.index][1]

    def of_crowd(self, labels: Labels) -> Bools:
        """The labels that a model sees."""
        return ~np.isin(labels.annotator, list(self.experts)) & ~np.isin(labels.item, list(self.withdrawn))

    def evidence(self) -> Evidence:
        """An expert's answers are trusted, and so are not among the labels."""
        labels = self.labels()
        labels = labels.select(self.of_crowd(labels)) if self.experts or self.withdrawn else labels
        groups = None if self.pairing is None else self.pairing.group
        return Evidence(self.features, labels, self.trusted(), self.task.n_classes, self.target_row(), groups)

    def target_row(self) -> int | None:
        if self.target is not None or self.settings.target is None:
            return self.target
        if self.settings.target != GOLD:
            raise InputError(f"The target {self.settings.target!r} is not among the annotators. Add them.")
        return len(self.annotators)


def pairs(requests: Iterable[RequestState]) -> Pairs:
    return Pairs(*np.array([(one.item, one.annotator) for one in requests], np.int64).reshape(-1, 2).T)
