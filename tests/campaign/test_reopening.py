"""A campaign that is stored and reopened is the campaign that stayed in memory."""

import numpy as np
import pytest
from campaign.helpers import ITEMS, connected, in_a_file, sheet, sql, stored

from crowdwise import Campaign
from crowdwise.campaign.storage import schema
from crowdwise.campaign.storage.codec import encode

KINDS = {"number": {}, "class": {"task": "class"}, "target": {"task": "class", "target": "ana"}}


@pytest.fixture(autouse=True)
def _short_chains(monkeypatch):
    monkeypatch.setattr("crowdwise.models.target.inference.SWEEPS", (40, 40))


def options(kind):
    usual = {
        "items": ITEMS[:24],
        "task": "number",
        "annotators": ["ana", "ben"],
        "policy": "default",
        "seed": 3,
    }
    return usual | KINDS[kind]


def play(campaign, kind, turn):
    """One batch, of which one request is skipped and one left open."""
    batch, rng = campaign.ask(9), np.random.default_rng(turn)
    values = [ITEMS["x"][request.item] + rng.normal(0, 0.5) for request in batch]
    answers = values if kind == "number" else ["yes" if value > 0 else "no" for value in values]
    campaign.skip(batch[0].id)
    campaign.tell_all(sheet(*zip([request.id for request in batch[2:]], answers[2:], strict=True)))
    if turn == 1:
        campaign.add_items(ITEMS[24:])
        campaign.add_annotators(["cy"])
        campaign.add_gold({"i25": answers[0]})
    return [(request.id, request.item, request.annotator) for request in batch]


@stored
@pytest.mark.parametrize("kind", KINDS)
def test_the_same_seed_makes_the_same_choices(start, location, kind):
    memory = Campaign.create(None, **options(kind))
    start(**options(kind)).close()
    for turn in range(4):
        with Campaign.open(location) as campaign:
            assert play(campaign, kind, turn) == play(memory, kind, turn)
            campaign.consensus()  # Looking must not move the sampler on.
    memory.ask(2)
    with Campaign.open(location) as campaign:
        campaign.ask(2)
    with Campaign.open(location) as campaign:
        assert campaign.ask(2)[1].item == memory.ask(2)[1].item
        assert campaign.consensus().equals(memory.consensus())


@in_a_file
def test_a_lost_or_damaged_cache_gives_a_cold_fit(start, location):
    campaign = start(**options("target"))
    for turn in range(3):
        play(campaign, "target", turn)

    def consensus():
        with Campaign.open(location) as reopened:
            return reopened.consensus()

    warm, ((body, arrays),) = consensus(), sql(location, "SELECT * FROM crowdwise_cache")
    sql(location, "DELETE FROM crowdwise_cache")
    cold = consensus()
    assert not cold.equals(warm)
    for damaged in [
        {"body": body[:-9], "arrays": arrays},
        {"body": body, "arrays": arrays[:-99]},
        {"body": body, "arrays": arrays[:200] + bytes(99) + arrays[299:]},
        {"body": body, "arrays": None},
        {"body": body.replace("gamma", "gamme"), "arrays": arrays},
        dict(zip(("body", "arrays"), encode(7), strict=True)),
        dict(zip(("body", "arrays"), encode((0, None, {"classes": "text"})), strict=True)),
    ]:
        with connected(location) as connection:
            connection.execute(schema.cache.delete())
            connection.execute(schema.cache.insert(), damaged)
        assert consensus().equals(cold)
    assert len(campaign.ask(3)) == 3
    assert set(campaign._journal.store.recall()[2]) >= {"gamma", "z"}
