"""A campaign's counts and money, which need no model."""

from dataclasses import dataclass
from decimal import Decimal

from crowdwise.campaign.money.amounts import tidy
from crowdwise.campaign.state import State


@dataclass(frozen=True)
class Status:
    """Money includes the platform's fee. `budget` and `free` are None if there is no limit.

    `pending` counts the open requests. `reserved` is their cost, and the largest bonus of every label that
    no payout has settled. `owed` is for late answers that the budget cannot pay yet. `fees` is the platform's
    part of `spent`.
    """

    labels: int
    pending: int
    budget: Decimal | None
    spent: Decimal
    reserved: Decimal
    owed: Decimal
    free: Decimal | None
    fees: Decimal


def status(state: State) -> Status:
    account = state.account
    budget, free = (None if amount is None else tidy(amount) for amount in (account.budget, account.free))
    people = account.spent - account.billed
    fees = people - people / (1 + state.settings.fee)
    spent, reserved, owed = map(tidy, (account.spent, account.reserved, account.owed))
    return Status(
        sum(one.n_labels for one in state.each()),
        len(state.pending),
        budget,
        spent,
        reserved,
        owed,
        free,
        tidy(fees),
    )
