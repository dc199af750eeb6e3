"""A campaign's money. Every amount includes the platform's fee."""

from dataclasses import dataclass
from decimal import Decimal

ZERO = Decimal(0)


@dataclass(frozen=True)
class Entry:
    """One movement. `kind` is budget, reserved, released, spent or owed."""

    time: float | None
    kind: str
    request: int | None
    amount: Decimal


class Account:
    """spent + reserved never exceeds the budget. What does not fit is `owed`, and is paid oldest first."""

    def __init__(self, budget: Decimal | None) -> None:
        self.budget = budget
        self.spent = self.reserved = self.owed = ZERO
        self.debts: dict[int, Decimal] = {}
        self.entries = [] if budget is None else [Entry(None, "budget", None, budget)]

    @property
    def free(self) -> Decimal | None:
        """What new requests may cost. Debts come first."""
        return (
            None if self.budget is None else max(self.budget - self.spent - self.reserved - self.owed, ZERO)
        )

    def top_up(self, amount: Decimal, time: float) -> None:
        self.budget = (self.budget or ZERO) + amount
        self.entries.append(Entry(time, "budget", None, amount))
        self._settle(time)

    def reserve(self, request: int, cost: Decimal, time: float) -> None:
        self.reserved += cost
        self.entries.append(Entry(time, "reserved", request, cost))

    def release(self, request: int, cost: Decimal, time: float) -> None:
        self._unreserve(request, cost, time)
        self._settle(time)

    def pay_reserved(self, request: int, cost: Decimal, time: float) -> None:
        self._unreserve(request, cost, time)
        self._spend(request, cost, time)

    def pay_late(self, request: int, cost: Decimal, time: float) -> None:
        if self.free is None or cost <= self.free:
            self._spend(request, cost, time)
        else:
            self.debts[request] = cost
            self.owed += cost
            self.entries.append(Entry(time, "owed", request, cost))

    def _unreserve(self, request: int, cost: Decimal, time: float) -> None:
        self.reserved -= cost
        self.entries.append(Entry(time, "released", request, cost))

    def _spend(self, request: int, cost: Decimal, time: float) -> None:
        self.spent += cost
        self.entries.append(Entry(time, "spent", request, cost))

    def _settle(self, time: float) -> None:
        while self.debts and self.budget is not None:
            request, cost = next(iter(self.debts.items()))
            if self.spent + self.reserved + cost > self.budget:
                break
            self.owed -= self.debts.pop(request)
            self._spend(request, cost, time)
