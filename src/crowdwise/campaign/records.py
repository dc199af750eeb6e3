"""The records of a campaign's journal. Items, annotators and requests are named by position."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from crowdwise.features.columns import Columns
from crowdwise.features.mapping import FeatureMap
from crowdwise.labels.table import Floats, Ints
from crowdwise.planning.policy import Goal

Id = str | int


@dataclass(frozen=True)
class Settings:
    task: str
    classes: tuple[Any, ...] | None
    target: Id | None
    goal: Goal
    policy: str
    model: str | None
    seed: int
    budget: Decimal | None
    price: Decimal
    columns: Columns
    feature_map: FeatureMap


@dataclass(frozen=True)
class ItemsAdded:
    ids: tuple[Id, ...]
    features: Floats


@dataclass(frozen=True)
class ClassesAdded:
    names: tuple[Any, ...]


@dataclass(frozen=True)
class Joined:
    id: Id
    price: Decimal


@dataclass(frozen=True)
class GoldAdded:
    item: Ints
    value: Floats


@dataclass(frozen=True)
class LabelsAdded:
    """Labels from elsewhere, which cost nothing."""

    item: Ints
    annotator: Ints
    value: Floats


@dataclass(frozen=True)
class Asked:
    item: int
    annotator: int
    price: Decimal


@dataclass(frozen=True)
class Answered:
    request: int
    value: float


Record = Settings | ItemsAdded | ClassesAdded | Joined | GoldAdded | LabelsAdded | Asked | Answered
