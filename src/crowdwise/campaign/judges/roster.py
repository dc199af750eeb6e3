"""How a judge joins a campaign, and how it is tried first."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import TypedDict

import numpy as np
import pandas as pd

from crowdwise.campaign.annotators import set_standing
from crowdwise.campaign.arguments import plain_ids, positive, whole
from crowdwise.campaign.items import visible_columns
from crowdwise.campaign.journal import Journal, Location
from crowdwise.campaign.judges.state import as_price
from crowdwise.campaign.money.account import ZERO
from crowdwise.campaign.money.amounts import Amount, money
from crowdwise.campaign.pairs import some_pairs
from crowdwise.campaign.state import State
from crowdwise.campaign.storage import records
from crowdwise.data.addresses import is_local
from crowdwise.data.places import shown
from crowdwise.data.table import Id
from crowdwise.errors import InputError, note
from crowdwise.judges import side_by_side
from crowdwise.judges.chat import ChatJudge, address_of, usual_cost
from crowdwise.judges.endpoint import MAX_TOKENS, TIMEOUT, Endpoint
from crowdwise.judges.forms import Form
from crowdwise.judges.function import Function, FunctionJudge
from crowdwise.judges.judge import Item, Judge, Setting
from crowdwise.judges.keys import seal_of
from crowdwise.judges.prompts import Prompt

PRICED_ON = 20
"""So many items are put in the prompt, to check it and to guess at the price of a label."""
LONGEST_TIMEOUT = 3600


class JudgeTerms(TypedDict, total=False):
    """The keywords of `Campaign.add_judge`."""

    url: str | None
    model: str | None
    call: Function | None
    prompt: str | None
    key_env: str | None
    price: Amount | None
    token_prices: tuple[Amount, Amount] | None
    max_tokens: int | None
    timeout: float | None
    media: Location | None


@dataclass(frozen=True)
class Given:
    """What the owner said of a judge. What is None stays as it was, if the judge has joined before."""

    url: str | None = None
    model: str | None = None
    call: Function | None = None
    prompt: str | None = None
    key_env: str | None = None
    price: Amount | None = None
    token_prices: tuple[Amount, Amount] | None = None
    max_tokens: int | None = None
    timeout: float | None = None
    media: Location | None = None


def add_judge(journal: Journal, name: Id, given: Given) -> Id:
    """Returns its id, which is a new one if the judge of this name has answered with another model or
    prompt."""
    with journal.writing() as state:
        name = plain_ids(pd.Index([name], dtype=object), "The judge", "annotator")[0]
        family, (endpoint, price) = _family(state, name), terms_of(journal, name, given)
        same = [code for code in family if _alike(state.judges[code].endpoint, endpoint)]
        unused = [
            code
            for code in family
            if all(
                state.requests[k].answered is None and k not in state.flights
                for k in state.annotators[code].requests
            )
        ]
        if (code := next(iter(same + unused), None)) is None:
            names = (f"{name}-{number}" for number in count(2))
            journal.add(
                records.Joined(
                    next(one for one in names if one not in state.codes) if family else name, price, None
                )
            )
            code = len(state.annotators) - 1
        elif price != state.annotators[code].price:
            journal.add(records.TermsChanged(code, price, state.annotators[code].cap))
        if code not in state.judges or state.judges[code].endpoint != endpoint:
            journal.add(records.JudgeSet(code, endpoint, family[0] if family else code))
        if code not in state.experts and not state.experts.isdisjoint(family):
            journal.add(records.ExpertNamed(code))
            note(
                "The judge that it follows is an expert, so this one is too. The answers of both count as "
                "right."
            )
        joined = set_standing(journal, state.annotators[code].id, "active")
        for other in (state.annotators[k] for k in family if k != code):
            if other.standing == "active":
                set_standing(journal, other.id, "paused", "another version has taken its place")
                note(
                    f"{shown(other.id)} has answered with another model, prompt or instructions. It is "
                    f"paused and keeps its labels, and this judge is {shown(joined)}."
                )
        return joined


def terms_of(journal: Journal, name: Id, given: Given) -> tuple[Endpoint | None, Decimal]:
    """What would be stored, and the price of a label. With prices for tokens, that is a first guess."""
    with journal.reading() as state:
        family = _family(state, name)
        latest = max(family, key=lambda k: (state.annotators[k].standing == "active", k), default=None)
        before = None if latest is None else state.judges[latest].endpoint
        if any(
            one.task.classes is not None and one.task.n_classes < 2 - bool(one.task.none)
            for one in state.questions
        ):
            raise InputError("A judge needs to know the classes. Start the campaign with --classes.")
        if given.price is not None and given.token_prices is not None:
            raise InputError("Give the price of a label or the prices of tokens, and not both.")
        price = None if given.price is None else money(given.price, "The price")
        if given.call is not None:
            if not callable(given.call) or replace(given, call=None, price=None) != Given():
                raise InputError("A judge with call= takes a function of an item, a price, and nothing else.")
            kept = ZERO if latest is None or before else state.annotators[latest].price
            return None, kept if price is None else price
        endpoint = _endpoint(given, before, state.instructions)
        prompt, setting = Prompt(endpoint.prompt, endpoint.instructions), setting_of(journal, given.media)
        messages = [prompt.message(item, setting) for item in some_items(state, PRICED_ON)]
        if endpoint.token_prices is not None:
            return endpoint, as_price(
                sum((usual_cost(endpoint, one) for one in messages), ZERO) / len(messages)
            )
        if price is None and latest is not None and _priced_alike(before, endpoint.url, endpoint.model):
            price = state.annotators[latest].price
        if price is None and not is_local(address_of(endpoint.url)):
            raise InputError(
                "Say what the judge costs, with --price or --token-prices. If it is free, give --price 0."
            )
        return endpoint, price or ZERO


def _endpoint(given: Given, before: Endpoint | None, instructions: str) -> Endpoint:
    if not (isinstance(given.url, str) and isinstance(given.model, str) and given.model.strip()):
        raise InputError("A judge needs a url and a model, or in Python a function in call=.")
    url = str(address := address_of(given.url))
    old = before or Endpoint(url, "", None, "", None, None, None, MAX_TOKENS, TIMEOUT)
    key_env, seal = (old.key_env, old.seal) if old.url == url else (None, None)
    if given.key_env is not None:
        key_env, seal = given.key_env, seal_of(given.key_env, url)
        if address.scheme == "http" and not is_local(address):
            note(f"{url} has no TLS, so anyone on the network can read the key and the items.")
    prices = (
        old.token_prices if given.price is None and _priced_alike(old, url, given.model.strip()) else None
    )
    if given.token_prices is not None:
        if not isinstance(given.token_prices, tuple | list) or len(given.token_prices) != 2:
            raise InputError(
                "The prices of tokens are two amounts: for a million read, and a million written."
            )
        read, written = (money(one, "The price of a million tokens") for one in given.token_prices)
        prices = read, written
    timeout = old.timeout if given.timeout is None else positive(given.timeout, "The time-out")
    if timeout > LONGEST_TIMEOUT:
        raise InputError(f"The time-out must be at most {LONGEST_TIMEOUT:,} seconds.")
    return Endpoint(
        url,
        given.model.strip(),
        old.prompt if given.prompt is None else given.prompt,
        instructions,
        key_env,
        seal,
        prices,
        old.max_tokens if given.max_tokens is None else whole(given.max_tokens, "The limit of tokens", 1),
        timeout,
    )


def _priced_alike(before: Endpoint | None, url: str, model: str) -> bool:
    return before is not None and (address_of(before.url).host, before.model) == (address_of(url).host, model)


def _family(state: State, name: Id) -> list[int]:
    """The judges that were added under this id, or under the same one as the judge who has it."""
    if (code := state.codes.get(str(name))) is None:
        return []
    if code not in state.judges or state.annotators[code].standing == "erased":
        raise InputError(f"{shown(name)} is an annotator already. Choose another id for the judge.")
    first = state.judges[code].first
    return [
        k
        for k, one in state.judges.items()
        if one.first == first and state.annotators[k].standing != "erased"
    ]


def _alike(one: Endpoint | None, other: Endpoint | None) -> bool:
    return one is other if one is None or other is None else one.answers_as(other)


def connected(endpoint: Endpoint | None, function: Function | None, price: Decimal) -> Judge | None:
    """None for a function that has not been attached."""
    if endpoint is not None:
        return ChatJudge(endpoint, price)
    return None if function is None else FunctionJudge(function, price)


def setting_of(journal: Journal, media: Location | None) -> Setting:
    if media is not None and not Path(media).is_dir():
        raise InputError(f"--media: {media} is not a folder. Name the one that holds the items' files.")
    with journal.reading() as state:
        features: Sequence[Hashable] = state.items.columns[sorted(state.settings.columns.needed())].tolist()
        seen = list(visible_columns(journal).shown)
        if state.task.compares:
            seen, features = side_by_side.shown(seen, state.items.index), side_by_side.names(features)
        form = Form(
            {one.name: one.task for one in state.questions}, {one.name: one.text for one in state.questions}
        )
        return Setting(form, seen, features, None if media is None else Path(media))


def items_at(state: State, positions: list[int]) -> list[Item]:
    rows = state.items.iloc[positions]
    names, cells = rows.columns.tolist(), rows.to_numpy(object).tolist()
    return [
        Item(item, dict(zip(names, row, strict=True)))
        for item, row in zip(rows.index.tolist(), cells, strict=True)
    ]


def items_of(state: State, requests: list[int]) -> list[Item]:
    asked = [state.requests[number] for number in requests]
    others = [one.other for one in asked if one.other is not None]
    return _paired(state, [one.item for one in asked], others)


def _paired(state: State, positions: list[int], others: list[int] | None) -> list[Item]:
    items = items_at(state, positions)
    return list(map(side_by_side.joined, items, items_at(state, others))) if others else items


def some_items(state: State, n: int) -> list[Item]:
    if state.task.compares:
        return _paired(state, *some_pairs(state, n))
    return items_at(
        state, np.random.default_rng(state.settings.seed).permutation(len(state.items))[:n].tolist()
    )
