"""The published policies against slow versions, and Robust UCB against its theorems."""

from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose

from crowdwise.data.table import Evidence, Gold, Labels
from crowdwise.errors import InputError
from crowdwise.models.linear import with_intercept
from crowdwise.models.published.inference import fit_published
from crowdwise.planning import bandit
from crowdwise.planning.market import Market, Pairs
from crowdwise.planning.policy import Situation
from crowdwise.planning.published import greedy, instance, robust_ucb

POLICIES = [instance, greedy, robust_ucb]
NONE = Pairs(np.empty(0, int), np.empty(0, int))


def started(labelled=8, items=30, features=2, noise=(0.2, 1.0, 2.0)):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(items, features))
    item, annotator = np.divmod(np.arange(labelled * len(noise)), len(noise))
    value = rows.sum(axis=1)[item] + np.array(noise)[annotator] * rng.normal(size=len(item))
    return Evidence(rows, Labels(item, annotator, value, items, len(noise)))


def picks(policy, evidence, count, *, pending=NONE, rounds=0, offered=None, room=None, seed=0):
    labels, crowd = evidence.labels, evidence.labels.n_annotators
    used = Pairs(np.r_[labels.item, pending.item], np.r_[labels.annotator, pending.annotator])
    room = np.full(crowd, 10**6) if room is None else np.array(room)
    market = Market(labels.n_items, used, room, [Decimal(1)] * crowd, offered=offered)
    situation = Situation(
        evidence, lambda: fit_published(evidence), pending, np.ones(crowd), "model", rounds + len(pending)
    )
    taken = []
    for pair in islice(policy(situation, market, np.random.default_rng(seed)), count):
        market.take(*pair)
        taken.append(pair)
    return taken


@pytest.mark.parametrize("policy", POLICIES)
def test_a_batch_picks_the_items_that_inverting_the_precision_afresh_would(policy):
    evidence = started(labelled=3)
    fit, design, left = fit_published(evidence), with_intercept(evidence.features), list(range(3, 30))
    precision = np.linalg.inv(fit.predictor.covariance)
    for item, annotator in picks(policy, evidence, 27):
        assert item == max(left, key=lambda one: design[one] @ np.linalg.solve(precision, design[one]))
        left.remove(item)
        precision += fit.precision[annotator] * np.outer(design[item], design[item])
    assert not left


@pytest.mark.parametrize("policy", [greedy, partial(robust_ucb, moment=1.0)])
def test_requests_still_out_count_like_the_earlier_part_of_a_batch(policy):
    batch = picks(policy, started(), 12)
    assert picks(policy, started(), 7, pending=Pairs(*np.array(batch[:5]).T)) == batch[5:]


def test_greedy_takes_the_best_of_the_recorded_pairs():
    evidence, rng = started(), np.random.default_rng(1)
    fit, chosen = fit_published(evidence), set()
    for _ in range(30):
        item, annotator = rng.integers(8, 30, 4), rng.integers(3, size=4)
        best = np.argmax(fit.precision[annotator] * fit.item_variance[item])
        assert picks(greedy, evidence, 1, offered=Pairs(item, annotator)) == [(item[best], annotator[best])]
        chosen.add(annotator[best])
    assert len(chosen) > 1


def test_instance_asks_everyone_about_equally():
    counts = np.bincount([annotator for _, annotator in picks(instance, started(items=400), 300)])
    assert_allclose(counts, 100, atol=25)


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("features", [0, 2])
@pytest.mark.parametrize("labelled", [0, 2])
def test_the_market_is_emptied_least_labelled_first(policy, features, labelled):
    evidence = started(labelled, 6, features)
    taken = [item for item, _ in picks(policy, evidence, 100)]
    assert (np.sort(np.reshape(taken, (3, -1))) == np.arange(labelled, 6)).all()
    assert sorted(picks(policy, evidence, 100, room=[0, 9, 0])) == [(item, 1) for item in range(labelled, 6)]
    offered = Pairs(np.array([3, 3, 5]), np.array([0, 2, 1]))
    assert sorted(picks(policy, evidence, 100, offered=offered)) == [(3, 0), (3, 2), (5, 1)]


def test_a_gold_item_is_not_unlabelled():
    evidence = replace(started(2, 6), gold=Gold(np.array([4]), np.array([0.0])))
    assert {item for item, _ in picks(instance, evidence, 3)} == {2, 3, 5}


def test_newcomers_are_asked_first_and_a_cold_batch_takes_turns():
    evidence = started()
    late = replace(evidence, labels=replace(evidence.labels, n_annotators=5))
    assert {annotator for _, annotator in picks(robust_ucb, late, 2)} == {3, 4}
    assert list(np.bincount([annotator for _, annotator in picks(robust_ucb, started(0), 12)])) == [4, 4, 4]


def test_robust_ucb_is_algorithm_1_written_out():
    evidence = started(items=200)
    labels, fit = evidence.labels, fit_published(evidence)
    samples = [(labels.value - fit.item_mean[labels.item])[labels.annotator == j] ** 2 for j in range(3)]
    estimate = max(np.mean(squares**2) for squares in samples)
    for policy, u in ((robust_ucb, estimate), (partial(robust_ucb, moment=0.5), 0.5)):
        asked = [8, 8, 8]
        for t, (_, annotator) in enumerate(picks(policy, evidence, 100, rounds=5), start=6):
            kept = [squares[squares <= np.sqrt(u * t / np.log(t**2))] for squares in samples]
            index = [-kept[j].mean() + np.sqrt(32 * u * np.log(t) / asked[j]) for j in range(3)]
            assert annotator == np.argmax(index)
            asked[annotator] += 1


@pytest.mark.parametrize("policy", POLICIES)
def test_row_order_unit_and_origin_do_not_change_the_picks(policy):
    evidence = started(labelled=15)
    labels = evidence.labels.select(np.random.default_rng(0).permutation(45))
    moved = replace(evidence, labels=replace(labels, value=1e-4 * labels.value + 7))
    assert picks(policy, moved, 20) == picks(policy, evidence, 20)


def test_another_model_is_refused():
    with pytest.raises(InputError, match="published"):
        next(instance(Situation(started(), object, NONE, np.ones(3), "model", 0), None, None))


def regret_bound(variances, moment, rounds):
    """Theorem 1: Σ (32 u log T / Δ + 5 Δ) over the annotators with a gap Δ above zero."""
    gaps = variances[variances > variances.min()] - variances.min()
    return np.sum(32 * moment * np.log(rounds) / gaps + 5 * gaps)


def test_the_arithmetic_by_hand():
    means = bandit.truncated_mean(np.array([0, 0, 0, 1]), np.array([1.0, 3.0, 99.0, 50.0]), 10.0, 3)
    assert list(means) == [-2, -10, 0]
    assert list(bandit.regret(np.array([1, 0, 2]), np.array([1.0, 3.0, 1.5]))) == [2, 2, 2.5]
    assert regret_bound(np.array([1.0, 3.0]), 0.5, 100) == pytest.approx(8 * np.log(100) + 10)
    # With u = 1 the first thresholds are 1.20, 1.20, 1.17 and 1.20.
    assert list(bandit.discarded(np.array([1.19, 1.21, 1.19, 1.19]), 1.0)) == [0, 1, 2, 2]


@pytest.mark.parametrize("samples", [400, 2000])
def test_eq_16_the_truncated_mean_is_rarely_too_hopeful(samples):
    """With σ = 1 and δ = t⁻². The margin is below 1 at 2,000 samples, so an estimate of 0 would break it."""
    trials, moment, delta = 500, 3.0, samples**-2.0
    squares = np.random.default_rng(0).normal(size=trials * samples) ** 2
    trial = np.repeat(np.arange(trials), samples)
    margin = 4 * np.sqrt(moment * np.log(1 / delta) / samples)

    def broken(limit):
        return np.mean(bandit.truncated_mean(trial, squares, limit, trials) > -1 + margin)

    assert broken(float(bandit.threshold(moment, samples))) <= delta
    assert broken(0.5) == (margin < 0.8)


def play(policy, variances, rounds, seed):
    """Buy labels five at a time with a refit between. Gives who was asked and their squared errors."""
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(rounds, 1))
    labels = Labels(NONE.item, NONE.annotator, np.empty(0), rounds, len(variances))
    while len(labels) < rounds:
        batch = picks(policy, Evidence(rows, labels), 5, rounds=len(labels), seed=rng)
        item, annotator = np.array(batch).T
        value = 2 * rows[item, 0] + np.sqrt(variances[annotator]) * rng.normal(size=len(item))
        grown = np.r_[labels.item, item], np.r_[labels.annotator, annotator], np.r_[labels.value, value]
        labels = Labels(*grown, rounds, len(variances))
    return labels.annotator, (labels.value - 2 * rows[labels.item, 0]) ** 2


@pytest.mark.slow
def test_theorems_1_and_2_on_a_horizon_where_random_choice_breaks_the_bound():
    variances, moment, rounds = np.array([0.05, 1.0]), 3.0, 2000
    bound = regret_bound(variances, moment, rounds)
    assert bandit.regret(play(instance, variances, rounds, 0)[0], variances)[-1] > bound
    runs = [play(partial(robust_ucb, moment=moment), variances, rounds, seed) for seed in range(3)]
    assert np.mean([bandit.regret(chosen, variances)[-1] for chosen, _ in runs]) < bound

    def waste(moment):
        return np.mean([bandit.discarded(squares, moment)[-1] for _, squares in runs])

    # A u that is no bound on the moment must break Theorem 2.
    assert 0 < waste(moment) <= 4 * np.log(rounds) ** 2 < waste(moment / 10**4)
