"""Annotators: what they have done, and how they join, change their terms, pause, leave and are erased."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from itertools import count

import numpy as np
import pandas as pd

from crowdwise.campaign.arguments import plain_ids, whole
from crowdwise.campaign.columns import taken
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.money.account import ZERO, total
from crowdwise.campaign.money.amounts import Amount, money, tidy
from crowdwise.campaign.state import State
from crowdwise.campaign.storage import records
from crowdwise.data.places import shown, source
from crowdwise.data.table import Id
from crowdwise.errors import InputError, note

Roster = Id | Iterable[Id] | Mapping[Id, Amount] | pd.DataFrame


@dataclass(frozen=True)
class Annotator:
    """What someone has done. `earned` is the price of their answers, or all that a judge has cost. Only a
    study's people have a `quota`."""

    id: Id
    standing: str
    price: Decimal
    linked: bool
    quota: int | None
    answered: int
    skipped: int
    pending: int
    earned: Decimal
    flagged: int = 0
    """Apart from the flags that the server has confirmed."""
    owed: Decimal = ZERO
    """The part of `earned` that is for late answers which the budget does not cover."""
    bonus: Decimal = ZERO
    earlier: int = 0
    """Their answers in earlier studies. Their skips and flags are those of the latest."""


def describe(state: State, code: int) -> Annotator:
    who, table = state.annotators[code], state.requests
    answered = table.were_answered(numbers := taken(who.requests))
    if code in state.judges:
        earned = state.judges[code].billed + total(table.cost, numbers[answered])
    else:
        earned = total(table.price, numbers[answered])
    first = who.studies[-1][1] if who.studies else 0
    latest = int(numbers[first]) if first < len(numbers) else len(table)
    confirmed = [sure for number, sure in who.flagged.items() if number >= latest]
    skipped = np.count_nonzero(table.state.holds("skipped", numbers[first:])) - len(confirmed)
    owed = sum(
        (state.requests[k].price for k in state.account.debts if state.requests[k].annotator == code), ZERO
    )
    return Annotator(
        who.id,
        who.standing,
        tidy(who.price),
        bool(who.link),
        who.quota,
        int(np.count_nonzero(answered)),
        max(int(skipped), 0),
        int(np.count_nonzero(table.state.holds("open", numbers))),
        tidy(earned),
        confirmed.count(False),
        tidy(owed),
        tidy(who.bonus),
        int(np.count_nonzero(answered[:first])),
    )


def find(journal: Journal, annotator: Id) -> Annotator:
    with journal.reading() as state:
        return describe(state, state.code(annotator))


def add_annotators(journal: Journal, annotators: Roster, price: Amount | None, cap: int | None) -> None:
    table = _roster(annotators)
    where, terms = source(table, "annotators"), []
    names = plain_ids(pd.Index(table["annotator"], dtype=object), where, "annotator")
    for name, (row, cells) in zip(names, table.iterrows(), strict=True):
        own = {key: cell for key, cell in cells.items() if not pd.isna(cell) and cell != ""}
        place, own_price, own_cap = f"{where}, row {row}: the", own.get("price", price), own.get("cap", cap)
        own_price = None if own_price is None else money(own_price, f"{place} price of {shown(name)}")
        own_cap = None if own_cap is None else whole(own_cap, f"{place} cap of {shown(name)}", 1)
        terms.append((name, own_price, own_cap))
    with journal.writing() as state:
        if erased := [
            n for n in names if str(n) in state.codes and state.annotators[state.code(n)].standing == "erased"
        ]:
            raise InputError(
                f"{where}: {shown(erased[0])} stands for an erased annotator. Choose another id."
            )
        for name, own_price, own_cap in terms:
            code = state.codes.get(str(name))
            before = state.settings if code is None else state.annotators[code]
            after = before.price if own_price is None else own_price, own_cap or before.cap
            if code is None:
                journal.add(records.Joined(name, *after))
                continue
            if code in state.judges and state.judges[code].by_token and after[0] != before.price:
                raise InputError(
                    f"{where}: {shown(name)} is priced by the token. Add the judge again to change that."
                )
            if after != (before.price, before.cap):
                journal.add(records.TermsChanged(code, *after))
            if state.annotators[code].standing == "imported":
                journal.add(records.StandingChanged(code, "active"))


def _roster(annotators: Roster) -> pd.DataFrame:
    if isinstance(annotators, pd.DataFrame):
        if "annotator" not in annotators.columns:
            raise InputError(f"{source(annotators, 'annotators')} needs a column 'annotator'.")
        return annotators.astype(object)
    if isinstance(annotators, Mapping):
        return pd.DataFrame({"annotator": list(annotators), "price": list(annotators.values())}, dtype=object)
    names = [annotators] if isinstance(annotators, str | int) else list(annotators)
    return pd.DataFrame({"annotator": pd.Series(names, dtype=object)})


def set_standing(journal: Journal, annotator: Id, standing: records.Standing, cause: str = "") -> Id:
    """Returns their id from now on."""
    with journal.writing() as state:
        code = state.code(annotator)
        who, alias = state.annotators[code], None
        if who.standing == standing:
            return who.id
        if who.standing == "erased":
            raise InputError(
                f"{shown(annotator)} stands for an erased annotator, who cannot be brought back."
            )
        theirs = state.open_requests(code)
        if theirs and (standing in ("left", "erased") or (standing == "paused" and code in state.judges)):
            journal.add(records.Closed(theirs, "expired", time.time()))
        if code in state.experts and standing in ("left", "erased") and who.items:
            note(
                "This expert's answers still count as right. To have them asked of another expert, withdraw "
                "them with `request withdraw`."
            )
        name, sessions = who.id, [one.session for one, _ in who.studies]
        if standing == "erased":
            taken = {*state.codes, str(state.settings.target)}
            alias = next(f"erased-{number}" for number in count(1) if f"erased-{number}" not in taken)
        journal.add(records.StandingChanged(code, standing, alias, cause))
        if alias is not None:
            for old in (name, *sessions):
                journal.store.rename(old, alias)
        return who.id


def add_expert(journal: Journal, annotator: Id) -> None:
    with journal.writing() as state:
        state.task.require("expert")
        if state.settings.target is not None or state.settings.policy != "default":
            raise InputError("An expert needs the default policy, and no target. Leave out one or the other.")
        if str(annotator) not in state.codes and state.settings.price:
            note(
                f"The expert {shown(annotator)} is new, and joins at the usual price of "
                f"{state.settings.price}."
            )
        add_annotators(journal, [annotator], None, None)
        if state.code(annotator) not in state.experts:
            journal.add(records.ExpertNamed(state.code(annotator)))
