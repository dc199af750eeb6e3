"""What the money that is spent or reserved is for."""

from dataclasses import dataclass
from decimal import Decimal

import numpy as np

from crowdwise.campaign import walk
from crowdwise.campaign.money.account import ZERO
from crowdwise.campaign.state import State
from crowdwise.campaign.status import status


@dataclass(frozen=True)
class Breakdown:
    """The first four add up to what is spent, and the last two, which include fees, to what is reserved."""

    answers: Decimal
    bonuses: Decimal
    judges: Decimal
    fees: Decimal
    open_requests: Decimal
    possible_bonuses: Decimal


def breakdown(state: State) -> Breakdown:
    account, fees = state.account, status(state).fees
    bonuses = sum((who.bonus for who in state.annotators), ZERO)
    held = account.held_bonuses
    answers = account.spent - account.billed - fees - bonuses
    return Breakdown(answers, bonuses, account.billed, fees, account.reserved - held, held)


def first_labels(state: State) -> tuple[int, Decimal] | None:
    """The items with no label, trusted answer or open request, and the most that one label each would cost.

    None where items are not labelled one by one, or are drawn from a pool.
    """
    if state.task.compares or state.pool is not None:
        return None
    covered = np.ones(len(state.items), bool)
    for one in state.each():
        covered &= (one.labels().per_item() > 0) | walk.standing_of(one).trusted
    covered[[*state.withdrawn, *(request.item for request in state.pending.values())]] = True
    crowd = [
        k for k, who in enumerate(state.annotators) if who.standing == "active" and k not in state.experts
    ]
    usual = state.cost(state.settings.price + state.settings.bonus)
    count = int((~covered).sum())
    return count, count * max(map(state.largest_cost, crowd), default=usual)
