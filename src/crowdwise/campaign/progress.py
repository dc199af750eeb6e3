"""How far a campaign has come, and what more labels should buy."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal

import numpy as np
import pandas as pd

from crowdwise.assurance.agreement import Agreement
from crowdwise.assurance.error import Error
from crowdwise.campaign.guarantee import Guarantee, guarantee_of
from crowdwise.campaign.state import State
from crowdwise.data.table import Id


@dataclass(frozen=True)
class Forecast:
    """What finishing a guarantee of this `share` is expected to take: the expert's `answers`, and the
    `cost`."""

    share: float
    answers: int
    cost: float
    low: float
    high: float


@dataclass(frozen=True)
class Progress:
    """`error` is that of the labelled items' consensus, which an audit of so many `audited` items measures.

    The other errors are the model's own estimates for the campaign's `goal`, and so only floors. `reached` is
    whether the wanted error is. Where requests are `routed` around an expert, the next labels are not
    forecast, and the `forecasts` are of the cost to finish the `guarantee`, a looser one and a tighter one.

    `history` has `labels`, `spent` and `estimated_error`, up to now. `next_error` is expected once the open
    requests and `next_labels` more have been answered; those would cost up to `next_cost`, whatever the
    budget. The errors are None while there are too few labels, or if the model gives none.
    `items` counts the campaign's own, and `pool` those of the pool that it draws from, if it has one.

    With several `questions`, each has its own. The fields beside it are then the first one's.
    """

    task: str
    goal: str
    items: int
    labelled: int
    estimated_error: float | None
    wanted_error: float | None
    history: pd.DataFrame
    next_labels: int
    next_cost: Decimal
    next_error: float | None
    notes: tuple[str, ...]
    pool: int | None = None
    error: Error = field(default=Error(None, None, None, "model"))
    agreement: Agreement = field(default=Agreement(None, None, None))
    audited: int = 0
    reached: bool = False
    routed: bool = False
    guarantee: Guarantee | None = None
    forecasts: tuple[Forecast, ...] = ()
    target: Id | None = None
    questions: Mapping[str, "Progress"] = field(default_factory=dict)


def labelled(state: State) -> int:
    return int(np.count_nonzero(np.delete(state.labels().per_item(), list(state.withdrawn))))


def with_names(anonymous: Progress, state: State) -> Progress:
    """With the parts that name annotators. They need no model, and are never cached."""
    paused = tuple(f"{who.id} is paused: {who.cause}." for who in state.annotators if who.cause)
    return replace(
        anonymous, notes=anonymous.notes + paused, target=state.settings.target, guarantee=guarantee_of(state)
    )


def together(each: list[Progress], questions: list[str]) -> Progress:
    return replace(each[0], questions=dict(zip(questions, each, strict=True))) if len(each) > 1 else each[0]
