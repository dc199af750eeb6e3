"""The state at one point of the journal, so that opening a campaign reads only the records after it.

It is written by walking every attribute of the state, so none can be forgotten, and one of an unknown type
is refused. Only cached properties are left out, since they are worked out from the rest. A record that the
state holds whole is stored as its position. So ids, the table of items and judges' addresses stay in the
database alone.
"""

from __future__ import annotations

from array import array
from collections import Counter, deque
from dataclasses import fields, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, cast

import numpy as np

from crowdwise.campaign.columns import Answers, ByRequest, Coded, RequestSet, Values
from crowdwise.campaign.judges.state import Flight, JudgeState
from crowdwise.campaign.money.account import Account, Ledger
from crowdwise.campaign.request_tables import Changes, Requests, RequestState
from crowdwise.campaign.state import AnnotatorState, QuestionState, State
from crowdwise.campaign.storage.cache import Cached
from crowdwise.campaign.storage.records import JudgeSet
from crowdwise.campaign.storage.store import Store
from crowdwise.tasks import task_named
from crowdwise.tasks.task import Task

NAME = "state"
_SIMPLE = frozenset({type(None), bool, int, float, str})
_CLASSES: dict[str, type] = {
    kind.__name__: kind
    for kind in (
        *(Account, AnnotatorState, Answers, ByRequest, Changes, Coded, Flight),
        *(JudgeState, Ledger, QuestionState, Requests, RequestSet, Values),
    )
}


def save(state: State, store: Store) -> None:
    """Only of a state whose records are all committed."""
    if (cache := store.cache) is not None:
        cache.write(NAME, packed(state))


def load(store: Store) -> State | None:
    cached = None if (cache := store.cache) is None else cache.read(NAME)
    return None if cached is None else unpacked(cached, store)


def attributes(thing: object) -> dict[str, Any]:
    kind = type(thing)
    return {
        name: value
        for name, value in vars(thing).items()
        if not isinstance(getattr(kind, name, None), cached_property) and name != "__orig_class__"
    }


def packed(state: State) -> Cached:
    """Whatever JSON lacks becomes a list that starts with its kind."""
    places = {id(record): ("record", position) for position, record in state.records.items()}
    places |= {
        id(record.endpoint): ("endpoint", position)
        for position, record in state.records.items()
        if isinstance(record, JudgeSet)
    }
    arrays: list[array[Any]] = []
    used: set[int] = set()

    def each(values: Any) -> list[Any]:
        values = list(values)
        return values if set(map(type, values)) <= _SIMPLE else list(map(plain, values))

    def named(values: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(values, each(values.values()), strict=True))

    def plain(value: Any) -> Any:
        kind = type(value)
        if kind in _SIMPLE:
            return value
        if id(value) in places:
            used.add(places[id(value)][1])
            return places[id(value)]
        if kind in (list, tuple, set):
            return [kind.__name__, each(value)]
        if kind in (dict, Counter):
            return [kind.__name__, each(value), each(value.values())]
        if _CLASSES.get(kind.__name__) is kind:
            return ["object", kind.__name__, named(attributes(value))]
        match value:
            case Decimal():
                return ["decimal", str(value)]
            case np.generic():
                return plain(value.item())
            case str() | int() | float():  # Such as the member of an enum, which JSON writes as its value.
                return value
            case array():
                arrays.append(value)
                return ["array", len(arrays) - 1]
            case np.ndarray() if value.ndim == 1 and value.dtype == np.int64:
                return ["ints", plain(array("q", value.tobytes()))]
            case deque():
                return ["deque", each(value), value.maxlen]
            case RequestState():
                return ["request", value.number]
            case Task():
                own = {field.name: getattr(value, field.name) for field in fields(value)}  # type: ignore[arg-type]
                return ["task", value.name, kind is not type(task_named(value.name)), named(own)]
        raise TypeError(f"A snapshot cannot hold a {kind.__name__}.")

    own = named({name: value for name, value in attributes(state).items() if name != "records"})
    return Cached(state.position, [own, sorted(used)], arrays)


def unpacked(cached: Cached, store: Store) -> State:
    (own, used), state = cached.plain, State()
    state.records = store.records_at(used)

    def each(values: list[Any]) -> list[Any]:
        return list(map(value, values)) if list in set(map(type, values)) else values

    def named(values: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(values, each(list(values.values())), strict=True))

    def value(plain: Any) -> Any:
        match plain:
            case ["decimal", text]:
                return Decimal(text)
            case ["array", place]:
                return cached.arrays[place]
            case ["record", position]:
                return state.records[position]
            case ["endpoint", position]:
                return cast(JudgeSet, state.records[position]).endpoint
            case ["request", number]:
                return RequestState(state.requests, number)
            case ["list", values]:
                return each(values)
            case ["tuple", values]:
                return tuple(each(values))
            case ["set", values]:
                return set(each(values))
            case ["dict", keys, values]:
                return dict(zip(each(keys), each(values), strict=True))
            case ["Counter", keys, values]:
                return Counter(dict(zip(each(keys), values, strict=True)))
            case ["object", name, parts]:
                thing: object = object.__new__(_CLASSES[name])
                vars(thing).update(named(parts))
                return thing
            case ["ints", cells]:
                return np.array(value(cells), np.int64)
            case ["deque", values, most]:
                return deque(each(values), most)
            case ["task", name, targeted, parts]:
                return replace(task_named(name, targeted), **named(parts))  # type: ignore[type-var]
        return plain

    state.requests = value(own.pop("requests"))  # The rows that other attributes hold are of this table.
    vars(state).update(named(own))
    return state
