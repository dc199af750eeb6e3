"""The independent model's inference, against dense algebra, numerical derivatives and a Gibbs sampler."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm
from simulated import number_crowd

from crowdwise.data.table import Evidence, Gold, Labels
from crowdwise.models.numbers.crowd import initial_crowd, inverted, judge
from crowdwise.models.numbers.habits import Habits, Likelihood, likelihood, misses, tally
from crowdwise.models.numbers.inference import fit_numbers
from crowdwise.models.numbers.pooled_prior import Pool
from crowdwise.models.numbers.regression import regress
from crowdwise.models.numbers.spans import in_blocks
from crowdwise.models.numbers.values import INTERCEPT_VARIANCE, Message, Normal, ValuePrior


def test_weights_and_values_match_the_dense_gaussian():
    rng = np.random.default_rng(0)
    design = np.column_stack([np.ones(12), rng.normal(size=(12, 3))])
    precision, heard = rng.uniform(0.2, 5, 12), rng.normal(size=12)
    prior = ValuePrior(Pool(0.4, rng.uniform(0.5, 2, 3), 4), 0.3, np.eye(12)[2])
    said = Message(precision, precision * heard)
    fit = regress(design, said, prior)
    values = fit.from_others.times(said)

    weights = np.diag(np.append(INTERCEPT_VARIANCE, prior.weights.variances))
    kernel = design @ weights @ design.T + np.diag(prior.unexplained + prior.exceptional)
    inverse = np.linalg.inv(kernel + np.diag(1 / precision))
    np.testing.assert_allclose(fit.mean, weights @ design.T @ inverse @ heard)
    np.testing.assert_allclose(fit.covariance, weights - weights @ design.T @ inverse @ design @ weights)
    np.testing.assert_allclose(values.mean, kernel @ inverse @ heard)
    np.testing.assert_allclose(values.variance, np.diag(kernel - kernel @ inverse @ kernel))
    for item in range(12):
        rest = np.delete(np.arange(12), item)
        solved = np.linalg.solve((kernel + np.diag(1 / precision))[np.ix_(rest, rest)], kernel[rest, item])
        assert fit.from_others.mean[item] == pytest.approx(solved @ heard[rest])
        assert fit.from_others.variance[item] == pytest.approx(
            kernel[item, item] - solved @ kernel[rest, item]
        )


def test_the_likelihood_has_the_gradient_of_the_density():
    rng = np.random.default_rng(1)
    others = Normal(rng.normal(size=40), rng.uniform(0.1, 1, 40))
    at = np.array([0.2, 0.8, -0.5])
    # Misses of one size have light tails and no leverage, so no information is cut.
    miss = 1.3 * rng.choice([-1, 1], 40) * np.sqrt(at[1] ** 2 * others.variance + np.exp(at[2]))
    labels = Labels(np.arange(40), np.zeros(40, int), at[0] + at[1] * others.mean + miss, 40, 1)
    habits = Habits(at[None], np.zeros((1, 3, 3)))
    missed = misses(in_blocks(labels, np.ones(40, bool)), lambda _: others, habits, np.array([10.0]))
    shown = likelihood(tally(missed, 1), habits)

    def density(offset, scale, log_noise):
        sd = np.sqrt(scale**2 * others.variance + np.exp(log_noise))
        return norm.logpdf(labels.value, offset + scale * others.mean, sd).sum()

    numerical = [(density(*(at + step)) - density(*(at - step))) / 2e-6 for step in 1e-6 * np.eye(3)]
    np.testing.assert_allclose(shown.shift[0] - shown.information[0] @ at, numerical, rtol=1e-5)


def test_kinds_are_weighed_by_their_exact_evidence():
    crowd, seen, covariance = initial_crowd(), np.array([0.3, 0.6, -0.8]), np.diag([0.05, 0.1, 0.3]) + 0.02
    information = np.stack([np.linalg.inv(covariance)] * 2)
    kinds = judge(crowd, Likelihood(information, information @ seen))
    prior = crowd.priors(2)
    evidence = crowd.shares * [
        multivariate_normal.pdf(seen, mean, np.diag(variance) + covariance)
        for mean, variance in zip(prior.mean[:, 0], prior.variance[:, 0], strict=True)
    ]
    np.testing.assert_allclose(kinds.probability[:, 0], evidence / evidence.sum())


def test_unequal_noise_is_not_taken_for_heavy_tails():
    rng = np.random.default_rng(0)
    who, habits = np.arange(4000) // 10, Habits(np.zeros((400, 3)), np.zeros((400, 3, 3)))

    def gaussianity(values):
        blocks = in_blocks(Labels(np.arange(4000), who, values, 4000, 400), np.ones(4000, bool))
        missed = misses(blocks, lambda _: Normal(0 * values, 0 * values), habits, np.full(400, np.inf))
        return tally(missed, 400).gaussianity[1]

    assert gaussianity(rng.normal(size=4000) * (1 + who) / 200) > 0.85
    assert gaussianity(rng.standard_t(2, 4000) / 10) < 0.5


def gibbs(design, labels, gold, rng, sweeps=1500):
    """The same model under vague priors, with the level and spread fixed by the gold alone."""
    i, j, y, m = labels.item, labels.annotator, labels.value, labels.n_annotators
    values = np.bincount(i, y) / np.bincount(i)
    unexplained, noise, lines, kept = 1.0, np.ones(m), np.zeros((m, 2)), []
    for _ in range(sweeps):
        values[gold.item] = gold.value
        inverse = np.linalg.inv(design.T @ design)
        weights = rng.multivariate_normal(inverse @ design.T @ values, unexplained * inverse)
        unexplained = np.sum((values - design @ weights) ** 2) / rng.chisquare(len(values))
        for k in range(m):
            rows = np.column_stack([np.ones((j == k).sum()), values[i[j == k]]])
            inverse = np.linalg.inv(rows.T @ rows)
            lines[k] = rng.multivariate_normal(inverse @ rows.T @ y[j == k], noise[k] * inverse)
            noise[k] = np.sum((y[j == k] - rows @ lines[k]) ** 2) / rng.chisquare(len(rows))
        offset, scale = lines[j].T
        precision = 1 / unexplained + np.bincount(i, scale**2 / noise[j])
        shift = design @ weights / unexplained + np.bincount(i, scale * (y - offset) / noise[j])
        signal = lines[:, 1] ** 2 * values.var()
        kept.append(np.append(values, signal / (signal + noise)))
        values = shift / precision + rng.normal(size=len(values)) / np.sqrt(precision)
    return np.split(np.array(kept[300:]), [len(values)], axis=1)


def test_the_fit_agrees_with_a_gibbs_sampler():
    habits = [(0.5, 1, 0.5), (0.2, 1.2, 0.7), (0.9, 0.8, 0.6), (0.4, 1, 1.2), (0, 0.3, 1), (0.5, 1.1, 0.8)]
    items, table, truth = number_crowd(habits, n=400, features=2)
    labels = Labels(
        table["item"].to_numpy(), table["annotator"].to_numpy(), table["label"].to_numpy(), 400, 6
    )
    gold = Gold(np.arange(40), truth.to_numpy()[:40])
    posterior = fit_numbers(Evidence(items.to_numpy(), labels, gold))
    values, quality = gibbs(np.column_stack([np.ones(400), items]), labels, gold, np.random.default_rng(0))

    mean, sd = posterior.consensus()[40:].T
    assert np.sqrt(np.mean(((mean - values.mean(axis=0)[40:]) / sd) ** 2)) < 0.15
    assert np.mean(sd / values.std(axis=0)[40:]) == pytest.approx(1, abs=0.1)
    found = posterior.annotators()
    for column, level in (("quality_low", 0.05), ("quality", 0.5), ("quality_high", 0.95)):
        np.testing.assert_allclose(found[column], np.quantile(quality, level, axis=0), atol=0.035)


@pytest.mark.parametrize("rank", [1, 3])
def test_the_small_inverses_are_lapacks(rank):
    rng = np.random.default_rng(0)
    root = rng.normal(size=(50, 3, rank)) * 10 ** rng.uniform(-2, 2, (50, 3, 1))
    information, diagonal = root @ root.mT, rng.uniform(0.1, 30, (5, 50, 3))
    whole = information + np.eye(3) * diagonal[..., None]
    inverse, log_determinant = inverted(information, diagonal)
    np.testing.assert_allclose(inverse, np.linalg.inv(whole), rtol=1e-7, atol=1e-12)
    np.testing.assert_allclose(log_determinant, np.linalg.slogdet(whole)[1], atol=1e-9)
