"""The state of a campaign: what its journal adds up to."""

from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from crowdwise.campaign.methods import GOLD, task_named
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
from crowdwise.errors import InputError
from crowdwise.labels.table import Evidence, Floats, Gold, Labels
from crowdwise.labels.tasks import Classes, Task
from crowdwise.planning.market import Pairs


class Books:
    """`position` counts the records applied, and `revision` those that changed what a model would see."""

    settings: Settings
    task: Task
    features: Floats

    def __init__(self) -> None:
        self.position = self.revision = 0
        self.items: pd.Index[Any] = pd.Index([], dtype=object)
        self.annotators: dict[Id, int] = {}
        self.prices: list[Decimal] = []
        self.requests: list[Asked] = []
        self.pending: dict[int, Asked] = {}
        self.answers: dict[int, float] = {}
        self.added: list[LabelsAdded] = []
        self.gold: dict[int, float] = {}
        self.spent = self.reserved = Decimal(0)

    def apply(self, record: Record) -> None:
        match record:
            case Settings():
                self.settings = record
                self.task = (
                    task_named(record.task) if record.classes is None else Classes(record.classes, True)
                )
            case ClassesAdded(names):
                assert isinstance(self.task, Classes)
                self.task = Classes(self.task.names + names)
            case ItemsAdded(ids, features):
                self.features = np.vstack([self.features, features]) if len(self.items) else features
                self.items = pd.Index([*self.items, *ids])
            case Joined(name, price):
                self.annotators[name] = len(self.prices)
                self.prices.append(price)
            case GoldAdded(item, value):
                self.gold.update(zip(item.tolist(), value.tolist(), strict=True))
            case LabelsAdded():
                self.added.append(record)
            case Asked():
                self.pending[len(self.requests)] = record
                self.requests.append(record)
                self.reserved += record.price
            case Answered(request, value):
                price = self.pending.pop(request).price
                self.answers[request] = value
                self.reserved -= price
                self.spent += price
        self.position += 1
        self.revision += not isinstance(record, Asked)

    @property
    def free(self) -> Decimal | None:
        budget = self.settings.budget
        return None if budget is None else budget - self.spent - self.reserved

    def labels(self) -> Labels:
        asked = pairs([self.requests[request] for request in self.answers])
        return Labels(
            np.concatenate([*(added.item for added in self.added), asked.item]),
            np.concatenate([*(added.annotator for added in self.added), asked.annotator]),
            np.concatenate([*(added.value for added in self.added), list(self.answers.values())]),
            len(self.items),
            len(self.annotators),
        )

    def evidence(self) -> Evidence:
        gold = Gold(np.array(list(self.gold), np.int64), np.array(list(self.gold.values()), np.float64))
        return Evidence(self.features, self.labels(), gold, self.task.n_classes, self._target())

    def _target(self) -> int | None:
        target = self.settings.target
        if target is None or target in self.annotators:
            return None if target is None else self.annotators[target]
        if target != GOLD:
            raise InputError(f"The target {target!r} is not among the annotators. Add them first.")
        return len(self.annotators)


def pairs(requests: list[Asked]) -> Pairs:
    return Pairs(
        np.array([request.item for request in requests], np.int64),
        np.array([request.annotator for request in requests], np.int64),
    )
