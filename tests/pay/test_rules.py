"""The pay rules on simulated crowds, and their likelihoods against slow versions."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import entropy, norm
from simulated import CAREFUL, CONSTANT, number_crowd

from crowdwise.data.table import Evidence, Gold, Labels
from crowdwise.pay import classes, numbers
from crowdwise.pay.rules import by_precision, ramp
from crowdwise.tasks import task_named


def assess(evidence, unpaid=None):
    task = task_named("class" if evidence.n_classes else "number", evidence.target is not None)
    unpaid = np.ones(len(evidence.labels), bool) if unpaid is None else unpaid
    return task.pay_rules["default"](evidence, task.band, unpaid, np.random.default_rng(0))


def number_evidence(habits, **options):
    items, table, truth = number_crowd(habits, **options)
    columns = (table[name].to_numpy(copy=True) for name in ("item", "annotator", "label"))
    return Evidence(items.to_numpy(), Labels(*columns, len(items), len(habits))), truth.to_numpy()


def class_evidence(accuracies, n=300, per_item=4, kinds=2, seed=0):
    blank, _ = number_evidence([CAREFUL] * len(accuracies), n=n, per_item=per_item, seed=seed)
    rng, labels = np.random.default_rng(seed), blank.labels
    truth = rng.integers(kinds, size=n)
    wrong = rng.random(len(labels)) > np.array(accuracies)[labels.annotator]
    labels.value[:] = (truth[labels.item] + wrong * rng.integers(1, kinds, len(labels))) % kinds
    return Evidence(blank.features, labels, n_classes=kinds), truth


def test_the_likelihood_of_numbers_is_that_of_the_best_offset_and_spread():
    rng = np.random.default_rng(0)
    mean, variance = rng.normal(size=15), rng.uniform(0, 0.7, 15)
    label = 3 + 2 * mean + rng.normal(size=15)
    checks = numbers.NumberChecks(np.arange(15), np.zeros(15, int), label, mean, variance, np.ones(1))

    def slow(r):
        sd, offsets = np.sqrt(1 - r**2 + r**2 * variance), np.linspace(-10, 15, 4001)[:, None]

        def loss(log_spread):
            spread = np.exp(log_spread)
            return -np.log(norm.pdf(label, offsets + spread * r * mean, spread * sd).prod(axis=1).sum())

        return -minimize(loss, 1.0).fun

    fast, levels = checks.weigh(np.ones(15, bool))[0][:, 0], [0, 20, 45, 58]
    expected = np.array([slow(r) for r in numbers.CORRELATIONS[levels]])
    np.testing.assert_allclose(fast[levels] - fast[0], expected - expected[0], atol=1e-4)


def test_the_likelihood_and_quality_of_classes_match_a_search_over_guesses():
    rng, prevalence = np.random.default_rng(0), np.array([0.7, 0.3])
    answer, support = (rng.random(40) < 0.4).astype(int), rng.beta(3, 1, 40)
    checks = classes.ClassChecks(
        np.arange(40), np.zeros(40, int), answer, np.ones(40), support, prevalence, 1
    )
    fits, qualities = checks.weigh(np.ones(40, bool))
    guesses = np.linspace(0.001, 0.999, 999)[:, None] * [1, -1] + [0, 1]
    for level in (0, 10, 25):
        skill = classes.SKILLS[level]
        fit = np.log(skill * support + (1 - skill) * guesses[:, answer]).sum(axis=1)
        fit += np.log(guesses) @ (classes.IMAGINED_GUESSES * prevalence)
        joint = prevalence[:, None] * (skill * np.eye(2) + (1 - skill) * guesses[fit.argmax()])
        shared = entropy(joint.sum(axis=0)) + entropy(prevalence) - entropy(joint.ravel())
        assert fits[level, 0] == pytest.approx(fit.max(), abs=1e-3)
        assert qualities[level, 0] == pytest.approx(shared / entropy(prevalence), abs=1e-3)


def test_the_score_is_the_annotators_quality():
    noises = np.array([0.3, 0.6, 1, 1.5, 2.5])
    evidence, _ = number_evidence([(0, 1, noise) for noise in noises], n=3000, per_item=3)
    np.testing.assert_allclose(assess(evidence).score, 1 / (1 + noises**2), atol=0.04)
    accuracies = np.array([0.95, 0.9, 0.8, 0.7, 0.6])
    expected = 1 - entropy([accuracies, 1 - accuracies], base=2)
    np.testing.assert_allclose(assess(class_evidence(accuracies, n=3000)[0]).score, expected, atol=0.06)


@pytest.mark.parametrize("accounts", [1, 20])
@pytest.mark.parametrize("shirker", [CONSTANT, (0, 0, 0.1), (0, 0, 1.5), (0, -1, 0.1)])
def test_shirkers_earn_next_to_nothing(shirker, accounts):
    evidence, truth = number_evidence([CAREFUL] * 8)
    real, (offset, scale, noise) = evidence.labels, shirker
    theirs = offset + scale * truth[:60] + noise * np.random.default_rng(5).normal(size=60)
    columns = zip(
        (real.item, real.annotator, real.value),
        (np.arange(60), 8 + np.arange(60) % accounts, theirs),
        strict=True,
    )
    found = assess(Evidence(evidence.features, Labels(*map(np.concatenate, columns), 300, 8 + accounts)))
    assert found.share[:8].min() > 0.9
    assert found.share[8:].mean() < 0.02
    assert found.settled[8:].all() == (accounts == 1)


def test_the_published_rule_is_eq_21_and_pays_a_constant_answerer_in_full():
    np.testing.assert_allclose(ramp(np.array([0, 1, 2.5, 4, 9]), (1, 4)), [0, 0, 0.5, 1, 1])
    evidence, _ = number_evidence([(0, 1, 1.3)] * 5 + [CONSTANT], features=1)
    paid = by_precision(evidence, (0.2, 0.6), evidence.labels.item >= 0, np.random.default_rng(0)).share
    assert paid[5] > 0.7 > paid[:5].max()


@pytest.mark.parametrize("kinds", [2, 5])
def test_one_sided_answers_earn_nothing_with_classes(kinds):
    evidence, truth = class_evidence([0.9] * 7, kinds=kinds)
    labels = evidence.labels
    # One always says 0. Another does too, but for a few sure items.
    labels.value[labels.annotator == 5] = 0
    mostly = labels.annotator == 6
    labels.value[mostly] = truth[labels.item[mostly]] * (labels.item[mostly] % 10 == 0)
    found = assess(evidence)
    assert found.share[:5].min() > 0.9
    assert found.share[5:].max() < 0.1


def test_labels_that_nobody_checked_earn_nothing_however_well_the_features_fit_them():
    evidence, _ = number_evidence([CAREFUL] * 2, per_item=1, features=2)
    evidence.labels.value[:] = evidence.features[:, 0]
    found = assess(evidence)
    assert not found.settled.any()
    assert found.share.max() == found.checked.max() == 0


@pytest.mark.parametrize("task", ["number", "class"])
@pytest.mark.parametrize("together", [False, True])
def test_a_bloc_that_agrees_on_wrong_answers_earns_next_to_nothing(task, together):
    """A fifth of the crowd, mixed in with the rest or with a fifth of the items to themselves."""
    evidence, truth = (
        number_evidence([CAREFUL] * 20, n=1000) if task == "number" else class_evidence([0.9] * 20, 1000)
    )
    labels, rng = evidence.labels, np.random.default_rng(1)
    if together:
        labels.annotator[:800] = np.tile(np.arange(4), 200)
        labels.annotator[800:] = (
            4 + (labels.item[800:] * 5 + np.arange(3200) % 4 * (1 + labels.item[800:] % 3)) % 16
        )
    bloc = labels.annotator < 4
    labels.value[bloc] = (rng.permutation(truth) if task == "number" else 1 - truth)[labels.item[bloc]]
    gold = np.arange(0, 1000, 20)
    found = assess(Evidence(evidence.features, labels, Gold(gold, 1.0 * truth[gold]), evidence.n_classes))
    assert found.share[:4].mean() < 0.1 * found.share[4:].mean()


@pytest.mark.parametrize("task", ["number", "class"])
def test_the_expected_bonus_rises_with_effort(task):
    def share(level, seed):
        if task == "number":
            return assess(
                number_evidence([CAREFUL] * 5 + [(0, 1, 3 / 1.5**level)], n=60, seed=seed)[0]
            ).share[5]
        return assess(class_evidence([0.9] * 5 + [0.5 + 0.09 * level], n=80, seed=seed)[0]).share[5]

    expected = [np.mean([share(level, seed) for seed in range(6)]) for level in range(6)]
    assert expected == sorted(expected)
    assert expected[0] < 0.05 < 0.9 < expected[-1]


def test_a_constant_offset_costs_nothing():
    plain, shifted = (
        assess(number_evidence([CAREFUL] * 5 + [(offset, 1, 1)])[0]).share[5] for offset in (0, 4)
    )
    assert 0.3 < plain < 0.9
    assert shifted == pytest.approx(plain, abs=0.04)


def test_a_good_record_does_not_pay_for_later_carelessness():
    evidence, _ = number_evidence([CAREFUL] * 6, n=600)
    later = evidence.labels.item >= 540
    theirs = later & (evidence.labels.annotator == 0)
    evidence.labels.value[theirs] = np.random.default_rng(5).normal(size=theirs.sum())
    assert assess(evidence).share[0] > 0.8
    found = assess(evidence, later)
    assert found.share[0] < 0.1 < 0.9 < found.share[1:].min()


def test_a_good_start_vouches_for_no_later_label():
    evidence, _ = number_evidence([CAREFUL] * 3, n=20, per_item=3)
    first = evidence.labels
    later = (np.arange(20, 320), np.zeros(300, int), np.zeros(300))
    columns = zip((first.item, first.annotator, first.value), later, strict=True)
    spammed = Evidence(np.empty((320, 0)), Labels(*map(np.concatenate, columns), 320, 3))
    found = assess(spammed, spammed.labels.item >= 20)
    assert (found.share[0], found.settled[0]) == (0, False)


def test_with_a_target_another_honest_reading_is_paid_and_noise_is_not():
    blank, _ = number_evidence([CAREFUL] * 12, n=400, features=2)
    labels, rng = blank.labels, np.random.default_rng(0)
    reading = blank.features[labels.item, (labels.annotator >= 7).astype(int)] + 0.2 * rng.normal(size=1600)
    labels.value[:] = np.where(labels.annotator == 11, rng.random(1600) < 0.5, reading > 0)
    assert assess(Evidence(blank.features, labels, n_classes=2)).share[7:11].max() < 0.1
    found = assess(Evidence(blank.features, labels, n_classes=2, target=0))
    assert found.share[:11].min() > 0.9
    assert found.share[11] == 0


def test_listing_only_the_answers_given_matches_a_table_of_all_classes():
    rng, size, count = np.random.default_rng(0), 5, 40
    prevalence, who = rng.dirichlet(np.ones(count)), rng.integers(size - 1, size=90)
    answer, share, support = rng.integers(count, size=90), rng.choice([0.5, 1], 90), rng.random(90)
    checks = classes.ClassChecks(np.arange(90), who, answer, share, support, prevalence, size)
    guessed, imagined = share, classes.IMAGINED_GUESSES * prevalence
    for skill, fit, quality in zip(classes.SKILLS, *checks.weigh(np.ones(90, bool)), strict=True):
        for _ in range(classes.ROUNDS):
            guess = np.tile(imagined, (size, 1))
            np.add.at(guess, (who, answer), guessed)
            guess /= guess.sum(axis=1, keepdims=True)
            chance = skill * support + (1 - skill) * guess[who, answer]
            guessed = share * (1 - skill) * guess[who, answer] / chance
        joint = prevalence[:, None] * (skill * np.eye(count) + (1 - skill) * guess[:, None])
        shared = (
            entropy(joint.sum(axis=1), axis=1)
            + entropy(prevalence)
            - entropy(joint.reshape(size, -1), axis=1)
        )
        np.testing.assert_allclose(
            fit, np.bincount(who, share * np.log(chance), size) + np.log(guess) @ imagined
        )
        np.testing.assert_allclose(quality, shared / entropy(prevalence), atol=1e-12)
