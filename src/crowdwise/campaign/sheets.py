"""The sheet of requests that goes out, and comes back filled in."""

from __future__ import annotations

import math
import unicodedata
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from crowdwise.campaign.answers import Receipt, Rows, number_of, record_all
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.state import RequestState, State
from crowdwise.data.confidences import confidences
from crowdwise.data.names import key
from crowdwise.data.numerals import finite_numbers
from crowdwise.data.pairing import SIDES
from crowdwise.data.places import blank, refuse, shown, source
from crowdwise.data.questions import QUESTION, by_question
from crowdwise.errors import InputError
from crowdwise.features.visibility import pair_text_columns, text_columns
from crowdwise.formats.grid import PADDING

if TYPE_CHECKING:
    from crowdwise.campaign.requests import Request

_OWN_COLUMNS = ("request", "item", "annotator")


def hidden_text(journal: Journal) -> list[Hashable]:
    from crowdwise.campaign.items import visible_columns

    with journal.reading() as state:
        return [
            name for name in visible_columns(journal).hidden if state.items[name].dtype.kind not in "biuf"
        ]


def sheet_of(journal: Journal, requests: Sequence[Request]) -> pd.DataFrame:
    from crowdwise.campaign.items import visible_columns

    own = [(request.id, request.item, request.annotator) for request in requests]
    with journal.reading() as state:
        if state.task.compares:
            return _pair_sheet(state, requests, visible_columns(journal).shown)
        rows = state.items.loc[[request.item for request in requests]]
    taken, names = [*_OWN_COLUMNS, "seconds", "confidence", "label"], journal.names
    cells = text_columns(
        rows, visible_columns(journal).shown, taken + [QUESTION, *map(key, names)] * (len(names) > 1)
    )
    sheet = pd.DataFrame(own, columns=_OWN_COLUMNS, dtype=object).assign(**cells)
    if len(names) > 1:
        sheet = (
            sheet.loc[sheet.index.repeat(len(names))].reset_index(drop=True).assign(question=names * len(own))
        )
    return sheet.assign(label="")


def _pair_sheet(state: State, requests: Sequence[Request], shown: Sequence[Hashable]) -> pd.DataFrame:
    own = [(request.id, request.item, request.other, request.annotator) for request in requests]
    sheet = pd.DataFrame(own, columns=["request", *SIDES, "annotator"], dtype=object)
    return sheet.assign(**pair_text_columns(state.items, sheet["left"], sheet["right"], shown), label="")


def _timings(sheet: pd.DataFrame, where: str) -> list[float | None]:
    if "seconds" not in sheet.columns:
        return [None] * len(sheet)
    timed, place = ~blank(sheet["seconds"]), f"{where}, column 'seconds'"
    seconds = finite_numbers(sheet["seconds"][timed], place)
    refuse(sheet["seconds"][timed], seconds <= 0, place, lambda cell: f"{cell} is not above 0. Correct it.")
    given = iter(seconds.tolist())
    return [next(given) if known else None for known in timed]


def tell_sheet(journal: Journal, sheet: pd.DataFrame | Mapping[str, pd.DataFrame], correct: bool) -> Receipt:
    """With several questions it has a column `question`, or one for each, or is a sheet for each."""
    several = len(journal.names) > 1
    parts: Mapping[str, Any] = (
        by_question(sheet, journal.names, "answers")
        if several or isinstance(sheet, Mapping)
        else {journal.names[0]: sheet}
    )
    where = next((source(part, "answers") for part in parts.values() if len(part)), "answers")
    with journal.writing() as state:
        rows = {name: _rows(state, part, where) for name, part in parts.items()}
        receipt = record_all(journal, rows, where, correct)
    return replace(receipt, blank=sum(len(parts[name]) - len(one.numbers) for name, one in rows.items()))


def _rows(state: State, sheet: pd.DataFrame, where: str) -> Rows:
    roles = _roles(state)
    if "label" not in sheet.columns or not ("request" in sheet or set(roles) <= set(sheet.columns)):
        found = ", ".join(map(str, sheet.columns))
        raise InputError(
            f"{where} needs request and label, or {', '.join(roles)} and label, but has: {found}."
        )
    filled = sheet[~blank(sheet["label"].astype(object).map(_stripped))]
    stated = confidences(filled, where)
    sure = None if stated is None else [None if math.isnan(one) else one for one in stated.tolist()]
    return Rows(_requests_of(state, filled, where), filled["label"], _timings(filled, where), sure)


def _roles(state: State) -> tuple[str, ...]:
    """The columns that tell a request without its number."""
    return *(SIDES if state.task.compares else ["item"]), "annotator"


def _named(state: State, names: list[str], asked: RequestState) -> tuple[str, ...]:
    """A request's cells in those columns."""
    items = [names[item] for item in (asked.item, asked.other) if item is not None]
    return *items, str(state.annotators[asked.annotator].id)


def _stripped(cell: object) -> object:
    return cell.strip() if isinstance(cell, str) else cell


def _requests_of(state: State, sheet: pd.DataFrame, where: str) -> list[int]:
    """A row's item and annotator, if it has them, must be its request's: columns get sorted apart."""
    names, requests = state.item_names.tolist(), []
    by_pair: dict[tuple[str, ...], int] = {}
    roles = [role for role in ("request", *_roles(state)) if role in sheet.columns]
    for row, *cells in sheet[roles].astype(object).itertuples(name=None):
        given = {
            role: cell for role, cell in zip(roles, cells, strict=True) if not pd.isna(cell) and cell != ""
        }
        place = f"{where}, row {row}: "
        if "request" in given:
            request = number_of(state, given["request"], place)
            for role, own in zip(_roles(state), _named(state, names, state.requests[request]), strict=True):
                if not _same_id(str(given.get(role, own)), own):
                    raise InputError(
                        f"{place}request {request + 1} is for the {role} {shown(own)}, not "
                        f"{shown(given[role])}. Check that the sheet is this campaign's and that its rows "
                        f"are whole. To go by the request alone, remove the column {role}."
                    )
        else:
            by_pair = by_pair or _by_pair(state, names, sheet.astype(object).get(_roles(state)[0], ()))
            pair = tuple(str(given.get(role, "")) for role in _roles(state))
            if (request := by_pair.get(pair, -1)) < 0:
                about = " on the left of ".join(map(shown, pair[:-1]))
                raise InputError(
                    f"{place}no request asked {shown(pair[-1])} about the item {about}. Labels that "
                    "nobody asked for are not paid, and come in by `add --labels` (add_labels)."
                )
        requests.append(request)
    return requests


def _by_pair(state: State, names: list[str], items: Iterable[object]) -> dict[tuple[str, ...], int]:
    """The requests of these items, by the ids themselves, and as a file gives them back where that fits only
    one request."""
    given = {"", *(_as_read(str(item)) for item in items)}
    wanted = np.array([_as_read(name) in given for name in names])[state.requests.pairs().item]
    exact = {_named(state, names, state.requests[k]): k for k in np.flatnonzero(wanted).tolist()}
    read = [tuple(map(_as_read, cells)) for cells in exact]
    times = Counter(read)
    return {pair: r for pair, r in zip(read, exact.values(), strict=True) if times[pair] == 1} | exact


def _as_read(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip(PADDING))


def _same_id(given: str, own: str) -> bool:
    """A spreadsheet saves 007 as 7, true as TRUE, and 1234567890123456 as 1.23457E+15."""
    if given in (own, _as_read(own)) or (given in ("TRUE", "FALSE") and given == own.upper()):
        return True
    try:
        written, exact = Decimal(given), Decimal(own)
        digits = len(written.as_tuple().digits) if "E" in given else 15
        return abs(written - exact) < Decimal(10) ** (exact.adjusted() + 1 - digits)
    except ArithmeticError:
        return False
