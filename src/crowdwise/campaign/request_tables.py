"""All the requests of a campaign, and all that happened to them, in columns."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import partial
from math import isnan, nan
from typing import Any, overload

import numpy as np

from crowdwise.campaign.columns import Coded, taken
from crowdwise.campaign.storage.records import Value
from crowdwise.data.table import Bools, Ints
from crowdwise.planning.market import Pairs


class RequestState:
    """One row of `Requests`, as it is whenever it is read."""

    __slots__ = ("_table", "number")

    def __init__(self, table: Requests, number: int) -> None:
        self._table, self.number = table, number

    @property
    def item(self) -> int:
        return self._table.item[self.number]

    @property
    def other(self) -> int | None:
        return None if (other := self._table.other[self.number]) < 0 else other

    @property
    def annotator(self) -> int:
        return self._table.annotator[self.number]

    @property
    def state(self) -> str:
        """open, answered, skipped, expired or withdrawn."""
        return self._table.state[self.number]

    @property
    def price(self) -> Decimal:
        return self._table.price[self.number]

    @property
    def cost(self) -> Decimal:
        """The price with the fee or, once a judge has been called, only what the request still holds."""
        return self._table.cost[self.number]

    @property
    def billed(self) -> Decimal | None:
        """All that the calls for it have cost, once a judge has been called."""
        return self._table.billed[self.number]

    @property
    def asked(self) -> float:
        return self._table.asked[self.number]

    @property
    def answered(self) -> float | None:
        """The time of the first answer, from which on the price is due whatever happens to the label."""
        return None if isnan(time := self._table.answered[self.number]) else time

    @property
    def seconds(self) -> float | None:
        return None if isnan(seconds := self._table.seconds[self.number]) else seconds

    @property
    def told(self) -> int:
        """The place of its last answer among the changes."""
        return self._table.told[self.number]


class Requests(Sequence[RequestState]):
    """A column for each property of `RequestState`. Where that is None, the cell is NaN, or for `other`
    -1."""

    def __init__(self) -> None:
        self.item, self.other, self.annotator, self.told = (array("i") for _ in range(4))
        self.asked, self.answered, self.seconds = (array("d") for _ in range(3))
        self.price, self.cost, self.billed = Coded[Decimal](), Coded[Decimal](), Coded[Decimal | None]()
        self.state = Coded[str]("b")

    def __len__(self) -> int:
        return len(self.told)

    def __iter__(self) -> Iterator[RequestState]:
        return map(partial(RequestState, self), range(len(self)))

    @overload
    def __getitem__(self, number: int) -> RequestState: ...

    @overload
    def __getitem__(self, number: slice) -> list[RequestState]: ...

    def __getitem__(self, number: int | slice) -> RequestState | list[RequestState]:
        if isinstance(number, slice):
            return [RequestState(self, one) for one in range(len(self))[number]]
        return RequestState(self, range(len(self.told))[number])

    def add(
        self, item: int, other: int | None, annotator: int, price: Decimal, cost: Decimal, time: float
    ) -> None:
        self.item.append(item)
        self.other.append(-1 if other is None else other)
        self.annotator.append(annotator)
        self.state.append("open")
        self.price.append(price)
        self.cost.append(cost)
        self.billed.append(None)
        self.asked.append(time)
        self.answered.append(nan)
        self.seconds.append(nan)
        self.told.append(0)  # Last, because it gives the length to a thread that holds no lock.

    def pairs(self, numbers: Ints | slice = slice(None)) -> Pairs:
        return Pairs(taken(self.item, numbers), taken(self.annotator, numbers))

    def were_answered(self, numbers: Ints) -> Bools:
        return ~np.isnan(taken(self.answered, numbers))


Change = tuple[float, int, str, Value | None, int]
"""The time, the request, the event, the label and the question."""


class Changes:
    """All that happened to requests after they went out."""

    def __init__(self) -> None:
        self._time, self._values, self._start = array("d"), array("d"), array("q")
        self._request, self._question = array("i"), array("h")
        self._event, self._width = Coded[str]("b"), array("h")
        """The width is -1 for no label, and 0 for a label that is one number."""

    def __len__(self) -> int:
        return len(self._time)

    def __iter__(self) -> Iterator[Change]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, row: int) -> Change:
        start, width = self._start[row], self._width[row]
        value = (
            None
            if width < 0
            else self._values[start : start + width].tolist()
            if width
            else self._values[start]
        )
        return self._time[row], self._request[row], self._event[row], value, self._question[row]

    def add(self, time: float, request: int, event: str, value: Any, question: int) -> None:
        self._time.append(time)
        self._request.append(request)
        self._event.append(event)
        self._question.append(question)
        self._start.append(len(self._values))
        self._width.append(-1 if value is None else len(value) if isinstance(value, list) else 0)
        self._values.extend(() if value is None else value if isinstance(value, list) else (value,))
