"""Containers with a cell for each request, kept in plain arrays.

A million of them are written to a snapshot, read from it, or handed to NumPy, at the speed of a copy.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterable, Iterator, MutableMapping, MutableSet
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from crowdwise.data.table import Array, Bools, Floats, Ints

T = TypeVar("T")


def taken(cells: array[Any], rows: Ints | slice = slice(None)) -> Array:
    """A copy, in 64 bits. An array cannot grow while a view of it exists."""
    return np.frombuffer(cells, cells.typecode)[rows].astype(
        np.float64 if cells.typecode == "d" else np.int64
    )


class Column(Protocol[T]):
    def __len__(self) -> int: ...

    def __getitem__(self, row: int, /) -> T: ...

    def __setitem__(self, row: int, value: T, /) -> None: ...

    def append(self, value: T, /) -> None: ...


class Coded(Generic[T]):
    """A column of few different values. They are told apart as text, so 0.1 and 0.10 come back as given."""

    def __init__(self, typecode: str = "i") -> None:
        self.cells: array[int] = array(typecode)
        self.values: list[T] = []
        self._codes: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self.cells)

    def __iter__(self) -> Iterator[T]:
        return map(self.values.__getitem__, self.cells)

    def __getitem__(self, row: int) -> T:
        return self.values[self.cells[row]]

    def __setitem__(self, row: int, value: T) -> None:
        self.cells[row] = self._code(value)

    def append(self, value: T) -> None:
        self.cells.append(self._code(value))

    def holds(self, value: T, rows: Ints | slice = slice(None)) -> Bools:
        return taken(self.cells, rows) == self._codes.get(str(value), -1)

    def counts(self, rows: Ints) -> list[tuple[T, int]]:
        """Each value in these rows, and how often it is there."""
        times = np.bincount(taken(self.cells, rows))
        return [(self.values[code], int(times[code])) for code in np.flatnonzero(times).tolist()]

    def _code(self, value: T) -> int:
        if (code := self._codes.setdefault(str(value), len(self.values))) == len(self.values):
            self.values.append(value)
        return code


class Values:
    """A column of coded answers: each one number or, given a `width`, a list of so many."""

    def __init__(self, width: int | None = None) -> None:
        self.cells, self.width = array("d"), width

    def __len__(self) -> int:
        return len(self.cells) // (self.width or 1)

    def __getitem__(self, row: int) -> Any:
        if self.width is None:
            return self.cells[row]
        return self.cells[row * self.width : (row + 1) * self.width].tolist()

    def __setitem__(self, row: int, value: Any) -> None:
        if self.width is None:
            self.cells[row] = value
        else:
            self.cells[row * self.width : (row + 1) * self.width] = array("d", value)

    def append(self, value: Any) -> None:
        self.cells.extend([value] if self.width is None else value)

    def taken(self, rows: Ints) -> Floats:
        return np.frombuffer(self.cells).reshape(-1 if self.width is None else (-1, self.width))[rows]


class RequestSet(MutableSet[int]):
    """Numbers of requests, which come out in rising order."""

    def __init__(self) -> None:
        self._there, self._count = array("B"), 0

    @classmethod
    def _from_iterable(cls, numbers: Iterable[T]) -> set[T]:
        return set(numbers)

    def __len__(self) -> int:
        return self._count

    def __contains__(self, number: Any) -> bool:
        return bool(0 <= number < len(self._there) and self._there[number])

    def __iter__(self) -> Iterator[int]:
        return iter(self.numbers().tolist())

    def add(self, number: int) -> None:
        if number >= len(self._there):
            self._there.frombytes(bytes(number + 1 - len(self._there)))
        self._count += 1 - self._there[number]
        self._there[number] = 1

    def discard(self, number: int) -> None:
        if number in self:
            self._there[number] = 0
            self._count -= 1

    def numbers(self) -> Ints:
        return np.flatnonzero(np.frombuffer(self._there, bool))

    def holds(self, numbers: Ints) -> Bools:
        return np.append(np.frombuffer(self._there, bool), False)[np.minimum(numbers, len(self._there))]


class ByRequest(MutableMapping[int, T]):
    """A mapping from some of the requests, in rising order. The other cells of `column` mean nothing."""

    def __init__(self, column: Column[T]) -> None:
        self.column, self.requests = column, RequestSet()

    def __len__(self) -> int:
        return len(self.requests)

    def __contains__(self, number: object) -> bool:
        return number in self.requests

    def __iter__(self) -> Iterator[int]:
        return iter(self.requests)

    def __getitem__(self, number: int) -> T:
        if number not in self.requests:
            raise KeyError(number)
        return self.column[number]

    def __setitem__(self, number: int, value: T) -> None:
        for _ in range(len(self.column), number + 1):
            self.column.append(value)
        self.column[number] = value
        self.requests.add(number)

    def __delitem__(self, number: int) -> None:
        self.requests.remove(number)


class Answers(ByRequest[T]):
    """Coded answers, or confidences."""

    column: Values

    def __init__(self, width: int | None = None) -> None:
        super().__init__(Values(width))

    def taken(self, numbers: Ints) -> Floats:
        """NaN for a request that has none."""
        if (there := self.requests.holds(numbers)).all():
            return self.column.taken(numbers)
        found = np.full((len(numbers), *(known := self.column.taken(numbers[there])).shape[1:]), np.nan)
        found[there] = known
        return found
