"""BBMC's active learning: its scores against their definitions and long reruns, and what its policies buy."""

from collections import Counter
from dataclasses import replace
from decimal import Decimal
from itertools import islice

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtr
from scipy.stats import spearmanr, truncnorm

from crowdwise.data.table import Evidence, Gold, Labels
from crowdwise.models.target.inference import BiasSettings, fit_bias
from crowdwise.planning import shift_scores
from crowdwise.planning.market import Market, Pairs
from crowdwise.planning.policy import Situation
from crowdwise.planning.shift import FIRST_LABELS, expected_shift, perturbed_chain, reweighting
from crowdwise.planning.shift_scores import credit, mean_shift, perturbed_shifts, reweighted_shifts, weights

POLICIES = pytest.mark.parametrize("policy", [perturbed_chain, reweighting])
TARGET, ALIKE, GUESSER = 0, 1, 2
QUICK = BiasSettings(chains=2, burn_in=100, samples=250)
LONG = BiasSettings(sigma=1.0, K=2, chains=24, burn_in=50, samples=750)
CANDIDATES = {TARGET: np.arange(34, 39), ALIKE: np.arange(34, 39), GUESSER: np.arange(34, 36)}


def crowd(counts, n_items=40, n_features=1, n_classes=2, seed=0, slope=2.0):
    """Annotator j labels the first counts[j] items. All but the guesser follow one noisy linear rule."""
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(n_items, n_features))
    item = np.concatenate([np.arange(count) for count in counts])
    annotator = np.repeat(np.arange(len(counts)), counts)
    score = slope * features[item, 0] * (annotator != GUESSER) if n_features else 0
    value = np.digitize(score + rng.normal(size=len(item)), np.linspace(-3, 3, n_classes + 1)[1:-1])
    labels = Labels(item, annotator, value.astype(float), n_items, len(counts))
    return Evidence(features, labels, n_classes=n_classes, target=TARGET)


def with_label(evidence, item, annotator, value):
    old = evidence.labels
    more = np.append(old.item, item), np.append(old.annotator, annotator), np.append(old.value, value)
    return replace(evidence, labels=Labels(*more, old.n_items, old.n_annotators))


def buy(policy, evidence, n, prices=None, goal="model", pending=(), offered=None, money=None, seed=0):
    labels, rng = evidence.labels, np.random.default_rng(seed)
    prices = np.ones(labels.n_annotators) if prices is None else np.array(prices, float)
    pending = Pairs(*np.array(pending, np.int64).reshape(-1, 2).T)
    used = Pairs(np.append(labels.item, pending.item), np.append(labels.annotator, pending.annotator))
    market = Market(labels.n_items, used, np.full(len(prices), n), list(map(Decimal, prices)), money, offered)
    posterior = fit_bias(evidence, rng, None, QUICK)
    picks = []
    for pair in islice(
        policy(Situation(evidence, lambda: posterior, pending, prices, goal, 0), market, rng), n
    ):
        market.take(*pair)
        picks.append(pair)
    return picks


def test_the_general_approximation_is_one_changed_step_from_the_old_distribution():
    rng = np.random.default_rng(0)
    plain = np.array([[0.6, 0.3, 0.1], [0.2, 0.5, 0.3], [0.3, 0.3, 0.4]])
    changed = plain + np.array([[-0.2, 0, 0.2], [0, -0.1, 0.1], [0, 0, 0]])
    stationary = np.linalg.matrix_power(plain, 100)[0]

    def drift(state):
        """Both steps get the same random numbers, so that most of their noise cancels."""
        seed = rng.integers(2**63)
        before, after = (np.random.default_rng(seed).choice(3, p=p[state]) for p in (plain, changed))
        return np.eye(3)[after] - np.eye(3)[before]

    found = mean_shift(rng.choice(3, 3000, p=stationary).tolist(), drift)
    assert_allclose(found, stationary @ changed - stationary, atol=0.02)


@pytest.fixture(scope="module")
def tiny():
    """Noisy labels, so that one more is a small change. With few and clean ones, one step ranks worse."""
    return fit_bias(crowd([16, 20, 30], slope=0.8), np.random.default_rng(0), None, LONG)


def test_the_perturbed_shift_is_that_of_a_literal_gibbs_step(tiny, monkeypatch):
    (problem,), labels, rng = tiny.problems, tiny.evidence.labels, np.random.default_rng(1)
    assert len(np.unique(problem.z, axis=0)) > 5
    monkeypatch.setattr(shift_scores, "STEPS", (len(problem.z),) * 2)

    def one_step(item, annotator, value):
        """In each sample: draw every t, the new label's last, and regress with and without it."""
        more = with_label(tiny.evidence, item, annotator, value).labels
        rows = np.einsum("snk,nd->snkd", problem.z[:, more.annotator], tiny.design[more.item])
        rows, sign = rows.reshape(len(rows), len(more), -1), 2 * more.value - 1
        mean = sign * np.einsum("snp,sp->sn", rows, problem.gamma.reshape(len(rows), -1))
        t = sign * truncnorm.ppf(rng.random(mean.shape), -mean, np.inf, mean)
        betas = []
        for n in (len(more), len(labels)):
            precision = rows[:, :n].mT @ rows[:, :n] + np.eye(rows.shape[2]) / problem.sigma**2
            gamma = np.linalg.solve(precision, rows[:, :n].mT @ t[:, :n, None]).reshape(problem.gamma.shape)
            betas.append(np.einsum("sk,skd->d", problem.z[:, TARGET], gamma) / len(gamma))
        return betas[0] - betas[1]

    fast = perturbed_shifts(problem, TARGET, {who: tiny.design[[34]] for who in (TARGET, ALIKE)})
    slow = np.array([[one_step(34, who, value) for who in (TARGET, ALIKE)] for value in (0, 1)])
    assert_allclose(fast, slow, rtol=0.1)


@pytest.fixture(scope="module")
def reruns(tiny):
    """The expected shift of each candidate, from a long run of the sampler for each answer."""
    rng, (problem,) = np.random.default_rng(2), tiny.problems
    before, expected = weights(problem, TARGET).mean(axis=0), []
    for annotator, items in CANDIDATES.items():
        for item in items:
            yes, lengths = ndtr(weights(problem, annotator) @ tiny.design[item]).mean(), []
            for value in (0, 1):
                rerun = fit_bias(with_label(tiny.evidence, item, annotator, value), rng, tiny.warm, LONG)
                lengths.append(np.linalg.norm(weights(rerun.problems[0], TARGET).mean(axis=0) - before))
            expected.append((1 - yes) * lengths[0] + yes * lengths[1])
    return np.array(expected)


@pytest.mark.slow
def test_the_perturbed_chain_ranks_candidates_as_long_reruns_do(tiny, reruns):
    found = expected_shift(perturbed_shifts, tiny, TARGET, CANDIDATES)
    assert spearmanr(found, reruns).statistic > 0.85
    assert found.max() < reruns.max()


def test_reweighting_finds_the_shift_of_long_reruns(tiny, reruns):
    found = expected_shift(reweighted_shifts, tiny, TARGET, CANDIDATES)
    assert spearmanr(found, reruns).statistic > 0.85
    assert_allclose(found, reruns, atol=0.2 * reruns.max())


@pytest.mark.parametrize("n_classes", [2, 3])
def test_reweighting_is_a_weighted_mean_for_each_answer(n_classes):
    posterior = fit_bias(crowd([8, 20, 20], n_classes=n_classes), np.random.default_rng(0), None, QUICK)
    answers = [[-1], [1]] if n_classes == 2 else 2 * np.eye(3) - 1
    x, chances, lengths = posterior.design[30], [], []
    for signs in answers:
        moves = []
        for sign, problem in zip(signs, posterior.problems, strict=True):
            beta, likelihood = weights(problem, TARGET), ndtr(sign * weights(problem, ALIKE) @ x)
            moves.append(np.average(beta, axis=0, weights=likelihood) - beta.mean(axis=0))
            if sign > 0 or n_classes == 2:
                chances.append(likelihood.mean())
        lengths.append(np.linalg.norm(moves))
    found = expected_shift(reweighted_shifts, posterior, TARGET, {ALIKE: np.array([30])})
    assert_allclose(found, np.average(lengths, weights=chances))


def test_chance_earns_no_credit_even_in_a_slow_chain(tiny):
    rng, rows = np.random.default_rng(0), tiny.design

    def earned(z):
        gamma = rng.normal(size=(1000, 2, 2))
        for sample in range(1, len(gamma)):
            gamma[sample] = 0.95 * gamma[sample - 1] + 0.3 * gamma[sample]
        problem = replace(tiny.problems[0], gamma=gamma, z=np.tile(np.array(z, bool), (1000, 1, 1)))
        return credit([problem], TARGET, ALIKE, rows)

    assert np.mean([earned([[1, 0], [0, 1]]) > 0 for _ in range(60)]) <= 0.1
    assert min(earned([[1, 0], [1, 0]]) for _ in range(10)) > 0.5


@POLICIES
def test_prices_decide_between_useful_annotators_and_a_cheap_guesser_gets_little(policy):
    def spent(prices):
        runs = [buy(policy, crowd([15, 30, 150], 300, 3, seed=seed), 10, prices) for seed in range(4)]
        return Counter(annotator for picks in runs for _, annotator in picks)

    assert spent([1, 10, 0.05])[TARGET] >= 36
    assert spent([50, 1, 0.05])[ALIKE] >= 36


@POLICIES
def test_a_batch_and_the_requests_still_out_are_spread_over_unlike_items(policy):
    evidence = crowd([30], 90, 4)
    copies = np.repeat(np.arange(6), 10)
    evidence.features[30:] = evidence.features[30 + copies] + 1e-3 * evidence.features[30:]
    batch = buy(policy, evidence, 5)
    assert len({copies[item - 30] for item, _ in batch}) == 5
    ((following, _),) = buy(policy, evidence, 1, pending=batch[:1])
    assert copies[following - 30] != copies[batch[0][0] - 30]


@POLICIES
def test_a_cold_start_asks_the_target_first(policy):
    picks = buy(policy, crowd([0, 0, 0]), FIRST_LABELS + 20, prices=[100, 1, 1], pending=[(0, TARGET)])
    assert {annotator for _, annotator in picks[: FIRST_LABELS - 1]} == {TARGET}
    assert len({annotator for _, annotator in picks}) == 3


@POLICIES
@pytest.mark.parametrize(
    ("n_features", "n_classes", "goal"), [(0, 2, "labels"), (2, 4, "model"), (2, 3, "labels")]
)
def test_every_open_pair_is_offered_once(policy, n_features, n_classes, goal):
    counts = [12, 5, 9, *[0] * 7]
    picks = buy(policy, crowd(counts, 14, n_features, n_classes), 999, [1, 0, *[2] * 8], goal)
    assert sorted(picks) == [(i, j) for i in range(14) for j in range(10) if i >= counts[j]]


@POLICIES
def test_only_what_is_on_offer_and_affordable_is_bought_when_the_gold_is_the_target(policy):
    evidence = crowd([10, 10, 10])
    evidence = replace(evidence, gold=Gold(np.arange(10), evidence.labels.value[:10]), target=3)
    offered = Pairs(np.arange(20, 32), np.arange(12) % 3)
    picks = buy(policy, evidence, 99, [1, 1, 9], offered=offered, money=Decimal(6))
    assert len(picks) == 6
    assert set(picks) <= set(zip(offered.item, offered.annotator, strict=True))
    assert picks == buy(policy, evidence, 99, [1, 1, 9], offered=offered, money=Decimal(6))


@POLICIES
def test_the_goal_labels_asks_the_target_about_the_doubtful_items(policy):
    evidence = crowd([30, 60, 60], 80)
    picks = buy(policy, evidence, 1, goal="labels") + buy(policy, evidence, 1, goal="labels", seed=1)
    assert all(annotator == TARGET and abs(evidence.features[item, 0]) < 0.5 for item, annotator in picks)
