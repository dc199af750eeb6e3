"""Values to JSON and named arrays, and back. Reading builds nothing but the listed kinds of value."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from crowdwise.data.table import Array
from crowdwise.errors import InputError

Arrays = dict[str, Array]
Kinds = Mapping[str, Callable[..., object]]
"""By its stored name: a dataclass, or a function that builds today's from an older one's fields."""

_AS_THEY_ARE = frozenset({type(None), bool, int, str})
_READ_AS_THEY_ARE = _AS_THEY_ARE | {float}
_BIT_GENERATORS = {
    kind.__name__: kind
    for kind in (np.random.MT19937, np.random.PCG64, np.random.PCG64DXSM, np.random.Philox, np.random.SFC64)
}


def flatten(value: Any, records: Kinds) -> tuple[Any, Arrays]:
    """`records` names the dataclasses that may occur. Whatever JSON lacks becomes {"kind": ..., ...}."""
    names = {kind: name for name, kind in records.items()}
    arrays: Arrays = {}

    def column(values: pd.Index | pd.Series) -> Any:
        return {"name": plain(values.name), "values": plain(values.to_numpy())}

    def plain(value: Any) -> Any:
        if type(value) in _AS_THEY_ARE:
            return value
        if type(value) in names:
            fields = {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
            return {"kind": "record", "name": names[type(value)], "fields": fields}
        match value:
            case np.bool_() | np.integer() | np.str_():
                return value.item()
            case None | bool() | int() | str():
                return value
            case float() | np.floating():
                return float(value) if math.isfinite(value) else {"kind": "float", "value": str(float(value))}
            case Decimal():
                return {"kind": "decimal", "value": str(value)}
            case list():
                return [plain(part) for part in value]
            case tuple():
                return {"kind": "tuple", "values": plain(list(value))}
            case dict():
                return {"kind": "dict", "keys": plain(list(value)), "values": plain(list(value.values()))}
            case np.ndarray() if value.dtype != object:
                arrays[name := f"a{len(arrays)}"] = value
                return {"kind": "array", "name": name}
            case np.ndarray() if value.ndim == 1:
                return {"kind": "objects", "values": plain(value.tolist())}
            case pd.Index():
                return {"kind": "index", **column(value)}
            case pd.DataFrame():
                return {
                    "kind": "table",
                    "index": plain(value.index),
                    "columns": [column(value[c]) for c in value],
                }
            case np.random.Generator():
                return {"kind": "generator", "state": plain(value.bit_generator.state)}
            case np.random.RandomState():
                return {"kind": "random-state", "state": plain(value.get_state(legacy=False))}
        raise InputError(
            f"The model holds a {type(value).__name__}, which cannot be saved. "
            "Use text or numbers for ids and column names, and fit again."
        )

    return plain(value), arrays


def rebuild(stored: Any, arrays: Arrays, records: Kinds) -> Any:
    """The reverse of `flatten`. Raises LookupError, TypeError or ValueError for anything it did not write."""

    def bit_generator(stored: Any) -> np.random.BitGenerator:
        state = value(stored)
        bits = _BIT_GENERATORS[state["bit_generator"]]()
        bits.state = state
        return bits

    def value(stored: Any) -> Any:
        if type(stored) in _READ_AS_THEY_ARE:
            return stored
        match stored:
            case list():
                return stored if set(map(type, stored)) <= _READ_AS_THEY_ARE else list(map(value, stored))
            case {"kind": "record", "name": name, "fields": fields}:
                return records[name](**{field: value(part) for field, part in dict(fields).items()})
            case {"kind": "float", "value": text}:
                return float(text)
            case {"kind": "decimal", "value": text}:
                return Decimal(text)
            case {"kind": "tuple", "values": values}:
                return tuple(value(values))
            case {"kind": "dict", "keys": keys, "values": values}:
                return dict(zip(value(keys), value(values), strict=True))
            case {"kind": "array", "name": name}:
                return arrays[name]
            case {"kind": "objects", "values": values}:
                return np.fromiter(value(values), object, len(values))
            case {"kind": "index", "name": name, "values": values}:
                return pd.Index(value(values), name=value(name), tupleize_cols=False)
            case {"kind": "table", "index": index, "columns": columns}:
                return pd.DataFrame({value(c["name"]): value(c["values"]) for c in columns}, value(index))
            case {"kind": "generator", "state": state}:
                return np.random.Generator(bit_generator(state))
            case {"kind": "random-state", "state": state}:
                legacy = np.random.RandomState(bit_generator(state))
                legacy.set_state(value(state))
                return legacy
        raise ValueError("a value of an unknown kind")

    return value(stored)
