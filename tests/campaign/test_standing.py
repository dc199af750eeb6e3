"""A guarantee's standing is kept while only the crowd works, and is always what a fresh state gives."""

from dataclasses import asdict

import numpy as np

from crowdwise import Campaign
from crowdwise.campaign import replay, walk
from crowdwise.campaign.state import State


def test_the_kept_standing_is_that_of_a_fresh_state():
    rng, prices = np.random.default_rng(0), {"ana": "0.02", "ben": "0.02", "eva": "1"}
    terms = {"task": "class", "classes": [0, 1], "annotators": prices, "expert": "eva", "guarantee": 0.2}
    campaign = Campaign.create(None, items=list(range(80)), **terms)
    journal, kept = campaign._journal, []

    def check():
        with journal.reading() as state:
            fresh = State()
            for record in journal.store.read(0):
                replay.apply(fresh, record)
            kept.append(walk.standing_of(state))
            np.testing.assert_equal(asdict(kept[-1]), asdict(walk.standing_of(fresh)))
            np.testing.assert_equal(asdict(state.trusted()), asdict(fresh.trusted()))

    while batch := campaign.ask(25):
        check()
        for request in batch:
            if (lot := rng.random()) < 0.1:
                campaign.skip(request.id)
            else:
                campaign.tell(request.id, request.item % 2)
                check()
                if lot < 0.2:
                    campaign.withdraw(request.id)
                elif lot < 0.25:
                    campaign.tell(request.id, 1 - request.item % 2, correct=True)
            check()
    assert len(kept[-1].item)
    assert len(set(map(id, kept))) < len(kept) / 2
