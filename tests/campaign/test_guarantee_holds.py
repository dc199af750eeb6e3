"""The guarantee against simulated hostile crowds, through the whole campaign."""

import numpy as np
import pytest
from hostile_crowds import CONFIDENCE, CROWDS, failed, truth_of
from scipy.stats import binom

from crowdwise.assurance.guarantee import coins
from crowdwise.campaign import walk

RUNS = 250


def too_many(runs):
    return binom.isf(0.001, runs, 1 - CONFIDENCE)


@pytest.mark.parametrize("name", CROWDS)
@pytest.mark.slow
def test_it_fails_no_more_often_than_the_confidence_allows(name):
    assert sum(failed(name, seed) for seed in range(RUNS)) <= too_many(RUNS)


@pytest.mark.parametrize("name", CROWDS)
def test_the_default_model_finishes_too(name):
    assert sum(failed(name, seed, real_model=True) for seed in range(2)) < 2


@pytest.mark.slow
def test_fixing_a_label_after_its_coin_is_found_out(monkeypatch):
    """The flaw: half of the labels that are to be checked get a second look first."""

    def take(journal, items, values, take=walk.take):
        state = journal.glance()
        checked = coins(state.settings.seed, state.walk.salt, len(state.items), state.walk.rate)[items]
        take(
            journal, items, np.where(checked & (items % 2 == 0), truth_of(state.settings.seed)[items], values)
        )

    monkeypatch.setattr(walk, "take", take)
    assert sum(failed("all wrong together", seed) for seed in range(40)) > too_many(40)
