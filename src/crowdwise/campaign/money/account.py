"""A campaign's money. Every amount includes the platform's fee, which is not charged on judges."""

from array import array
from collections.abc import Iterator
from decimal import Decimal
from math import isnan, nan
from typing import NamedTuple, cast

from crowdwise.campaign.columns import ByRequest, Coded, RequestSet
from crowdwise.data.table import Ints

ZERO = Decimal(0)


def total(amounts: Coded[Decimal], rows: Ints) -> Decimal:
    return sum((amount * times for amount, times in amounts.counts(rows)), ZERO)


class Entry(NamedTuple):
    """One movement. `kind` is budget, reserved, released, spent or owed. `request` is None for the budget,
    and for what a payout spends on an annotator's bonus and on rounding up."""

    time: float | None
    kind: str
    request: int | None
    amount: Decimal
    purpose: str


class Ledger:
    """Every `Entry`, in columns."""

    def __init__(self) -> None:
        self._time, self._request = array("d"), array("i")
        self._kind, self._purpose, self._amount = Coded[str]("b"), Coded[str]("b"), Coded[Decimal]()

    def __iter__(self) -> Iterator[Entry]:
        times = (None if isnan(time) else time for time in self._time)
        requests = (None if request < 0 else request for request in self._request)
        return map(Entry, times, self._kind, requests, self._amount, self._purpose)

    def add(self, time: float | None, kind: str, request: int | None, amount: Decimal, purpose: str) -> None:
        self._time.append(nan if time is None else time)
        self._kind.append(kind)
        self._request.append(-1 if request is None else request)
        self._amount.append(amount)
        self._purpose.append(purpose)


class Account:
    """spent + reserved never exceeds the budget. What does not fit is `owed`, and is paid oldest first."""

    def __init__(self, budget: Decimal | None) -> None:
        self.budget = budget
        self.spent = self.reserved = self.owed = ZERO
        self.billed = ZERO
        """The part of `spent` that went to judges."""
        self.debts: dict[int, Decimal] = {}
        self._calls = RequestSet()
        """The requests that went to judges."""
        self.bonuses = ByRequest(Coded[Decimal]())
        """The largest bonus of each request, which is reserved until a payout settles it."""
        self.wanted_bonuses: dict[int, Decimal] = {}
        """Those of late answers that the budget cannot cover yet. They come after the debts."""
        self.entries = Ledger()
        if budget is not None:
            self.entries.add(None, "budget", None, budget, "budget")

    @property
    def free(self) -> Decimal | None:
        """What new requests may cost. Debts come first."""
        if self.budget is None:
            return None
        return max(
            self.budget - self.spent - self.reserved - self.owed - sum(self.wanted_bonuses.values()), ZERO
        )

    @property
    def held_bonuses(self) -> Decimal:
        return total(cast(Coded[Decimal], self.bonuses.column), self.bonuses.requests.numbers())

    def top_up(self, amount: Decimal, time: float) -> None:
        self.budget = (self.budget or ZERO) + amount
        self.entries.add(time, "budget", None, amount, "budget")
        self._settle(time)

    def reserve(self, request: int, cost: Decimal, time: float) -> None:
        self.reserved += cost
        self._enter(time, "reserved", request, cost)

    def reserve_call(self, request: int, before: Decimal, limit: Decimal, time: float) -> None:
        """A judge's request holds `limit` from now on, in place of what it held `before`."""
        self._calls.add(request)
        if limit != before:
            self._unreserve(request, before, time)
            self.reserve(request, limit, time)

    def pay_call(self, request: int, limit: Decimal, cost: Decimal | None, time: float) -> None:
        self._unreserve(request, limit, time)
        if cost is None:
            self._spend(request, limit, time, "unconfirmed")
        elif cost > limit:
            self.pay_late(request, cost, time)
        else:
            self._spend(request, cost, time)
        self._settle(time)

    def release(self, request: int, cost: Decimal, time: float) -> None:
        self._unreserve(request, cost, time)
        self._release_bonus(request, time)
        self._settle(time)

    def reserve_bonus(self, request: int, largest: Decimal, time: float) -> None:
        if largest:
            self.wanted_bonuses[request] = largest
            self._settle(time)

    def pay_out(self, settled: list[int], extras: list[tuple[str, Decimal]], time: float) -> None:
        """Free the bonuses of the `settled` requests, and spend the `extras` by their purpose."""
        for request in settled:
            self._release_bonus(request, time)
        for purpose, cost in extras:
            if cost:
                self.spent += cost
                self.entries.add(time, "spent", None, cost, purpose)
        self._settle(time)

    def _release_bonus(self, request: int, time: float) -> None:
        if largest := self.bonuses.pop(request, None):
            self.reserved -= largest
            self.entries.add(time, "released", request, largest, "bonus")

    def pay_reserved(self, request: int, cost: Decimal, time: float) -> None:
        self._unreserve(request, cost, time)
        self._spend(request, cost, time)

    def pay_late(self, request: int, cost: Decimal, time: float) -> None:
        if self.budget is None or self.spent + self.reserved + self.owed + cost <= self.budget or not cost:
            self._spend(request, cost, time)
        else:
            self.debts[request] = self.debts.get(request, ZERO) + cost
            self.owed += cost
            self.entries.add(time, "owed", request, cost, "price")

    def _unreserve(self, request: int, cost: Decimal, time: float) -> None:
        self.reserved -= cost
        self._enter(time, "released", request, cost)

    def _spend(self, request: int, cost: Decimal, time: float, purpose: str = "price") -> None:
        self.spent += cost
        self.billed += cost if request in self._calls else 0
        self._enter(time, "spent", request, cost, purpose)

    def _enter(self, time: float, kind: str, request: int, amount: Decimal, purpose: str = "price") -> None:
        if amount or request not in self._calls:
            self.entries.add(time, kind, request, amount, purpose)

    def _settle(self, time: float) -> None:
        while self.debts and self.budget is not None:
            request, cost = next(iter(self.debts.items()))
            if self.spent + self.reserved + cost > self.budget:
                break
            self.owed -= self.debts.pop(request)
            self._spend(request, cost, time)
        while self.wanted_bonuses and not self.debts:
            request, largest = next(iter(self.wanted_bonuses.items()))
            if self.budget is not None and self.spent + self.reserved + largest > self.budget:
                break
            self.bonuses[request] = self.wanted_bonuses.pop(request)
            self.reserved += largest
            self.entries.add(time, "reserved", request, largest, "bonus")
