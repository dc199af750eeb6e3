"""The sampler against exact answers, its own prior, and a plain version."""

import itertools

import numpy as np
import pytest
from plain_sweep import plain_sweep, precision_of
from scipy.special import betaln, log_ndtr, ndtr
from scipy.stats import kstest

from crowdwise.models.target.answers import Votes
from crowdwise.models.target.diagnostics import mixing
from crowdwise.models.target.normal import cut_normal, log_cdf_sum
from crowdwise.models.target.steps import BLOCK, conditional
from crowdwise.models.target.sums import no_sums
from crowdwise.models.target.sweep import run_chain


def problem(design, row, item, value, rows):
    votes = Votes(np.array(row), np.array(item), np.array(value), rows)
    return votes.signs(design, votes.grams(design), 1)


def standard_error(trace):
    return trace.reshape(40, -1, *trace.shape[1:]).mean(axis=1).std(axis=0, ddof=1) / np.sqrt(40)


@pytest.mark.parametrize("mean", [4, 0, -0.29, -0.31, -3, -40, -1e4])
def test_cut_normal_is_exact(mean):
    rng = np.random.default_rng(0)
    draws = np.array([cut_normal(float(mean), rng) for _ in range(4000)])
    assert draws.min() > 0
    assert kstest(draws, lambda t: -np.expm1(log_ndtr(mean - t) - log_ndtr(mean))).pvalue > 0.002


def test_log_cdf_sum_is_exact_and_stops_only_under_its_floor():
    scores = np.r_[np.linspace(-30, 10, 401), -1e3, -1e8]
    each = [log_cdf_sum(scores, k, k + 1, -np.inf) for k in range(len(scores))]
    np.testing.assert_allclose(each, log_ndtr(scores), rtol=1e-12, atol=1e-15)
    exact = log_ndtr(scores[:401]).sum()
    assert log_cdf_sum(scores, 0, 401, exact - 1e-6) == pytest.approx(exact, rel=1e-12)
    assert log_cdf_sum(scores, 0, 401, exact / 2) == -np.inf


def test_conditional_of_the_biases_is_the_kronecker_formula():
    rng = np.random.default_rng(0)
    row, item = np.repeat(np.arange(4), 6), rng.integers(9, size=24)
    data = problem(rng.normal(size=(9, 3)), row, item, rng.integers(2, size=24), 5)
    z, latent, block = rng.random((5, 4)) < 0.6, rng.random(24), np.array([2, 0, 3])
    sums = no_sums(5, 4, 3)
    for _ in range(30):  # the kept sums must follow Z
        z[rng.integers(5), rng.integers(4)] ^= True
        root, whitened = conditional(data, sums, z, block, 0.7, latent, np.zeros(24))
        v = np.array([np.kron(z[r, block], data.design[i]) for r, i in zip(row, item, strict=True)])
        np.testing.assert_allclose(root @ root.T, v.T @ v + np.eye(9) / 0.49, atol=1e-12)
        np.testing.assert_allclose(
            root @ root.T, precision_of(1.0 * z[:, block], data.grams, 0.7), atol=1e-12
        )
        np.testing.assert_allclose(root @ whitened, v.T @ (data.sign * latent), atol=1e-12)


def summaries(beta, z):
    """Of β (... x rows) and Z (... x rows x K)."""
    of_z = [z.any(axis=-2).sum(axis=-1), z.sum(axis=(-2, -1)), (z[..., 0, :] == z[..., 1, :]).all(axis=-1)]
    of_z = np.broadcast_to(np.stack(of_z, axis=-1), beta.shape)
    return np.concatenate([beta, beta**2, ndtr(beta), beta * np.roll(beta, 1, axis=-1), of_z], axis=-1)


@pytest.mark.parametrize(("width", "sweeps"), [(1, 200_000), (BLOCK // 2 + 1, 12_000)])
def test_matches_enumeration_and_quadrature(width, sweeps):
    """Features that are always 0 change nothing, but enough of them make it draw the biases one by one."""
    sigma, alpha, x = 1.3, 1.5, np.array([1.0, -0.6, 2.0, 0.4])
    row, item, value = [0, 0, 0, 0, 1, 1, 1, 2], [0, 1, 2, 3, 0, 1, 2, 2], [1, 0, 1, 0, 0, 1, 0, 1]
    data = problem(np.c_[x, np.zeros((4, width - 1))], row, item, value, 3)
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    grid = sigma * np.array(list(itertools.product(nodes, nodes)))
    total, mass = 0, 0
    for entries in itertools.product([0, 1], repeat=6):
        z = np.reshape(entries, (3, 2))
        beta, held = grid @ z.T, z.sum(axis=0)
        prior = np.exp(betaln(held + alpha / 2, 3 - held + 1).sum()) * np.outer(weights, weights).ravel()
        joint = prior * ndtr(beta[:, row] * x[item] * data.sign).prod(axis=1)
        total, mass = total + joint @ summaries(beta, z), mass + joint.sum()

    start = np.zeros((2, width)), np.ones((3, 2), bool)
    gamma, z, _ = run_chain(data, *start, sigma, alpha, False, sweeps + 100, 1, np.random.default_rng(1))
    trace = summaries((z @ gamma[..., :1])[100:, :, 0], z[100:])
    assert np.all(np.abs(trace.mean(axis=0) - total / mass) < 4 * standard_error(trace))
    assert standard_error(trace).max() < 6 / np.sqrt(sweeps)


def geweke(learn_sigma, assumed_alpha, repeats):
    """From a draw of the prior, drawing labels and then sweeping must leave a draw of the prior.

    The repeats are independent, so the changes of these statistics give honest z-scores.
    """
    rng, (m, K, d), alpha = np.random.default_rng(2), (4, 3, 2), 2.0
    row, item = np.repeat([0, 1, 2], [5, 3, 1]), np.r_[0:5, 0:3, 4]
    data = problem(np.c_[np.ones(5), rng.normal(size=5)], row, item, np.zeros(9), m)

    def scores(gamma, z):
        return np.sum((z @ gamma)[row] * data.design[item], axis=1)

    def statistics(gamma, z, sigma):
        unit, beta = gamma / sigma, z @ gamma / sigma
        of_z = [z.sum(), z[3].sum(), z.any(axis=0).sum(), z[0] @ (1.0 * z[1])]
        fit = ndtr(data.sign * scores(gamma, z)).sum()
        return [*of_z, unit.sum(), (unit**2).sum(), beta[0] @ beta[0], beta[0] @ beta[1], fit, np.log(sigma)]

    changes = []
    for _ in range(repeats):
        sigma = np.sqrt(0.5 / rng.standard_gamma(1)) if learn_sigma else 0.9
        gamma, z = sigma * rng.normal(size=(K, d)), rng.random((m, K)) < rng.beta(alpha / K, 1, K)
        for step in range(3):
            data.sign[:] = np.sign(scores(gamma, z) + rng.normal(size=9))
            if step == 0:
                before = statistics(gamma, z, sigma)
            sigma = run_chain(data, gamma, z, sigma, assumed_alpha, learn_sigma, 1, 8, rng)[2][0]
        changes.append(np.subtract(statistics(gamma, z, sigma), before)[: None if learn_sigma else -1])
    return np.mean(changes, axis=0) / np.std(changes, axis=0) * np.sqrt(repeats)


@pytest.mark.parametrize("learn_sigma", [False, True])
@pytest.mark.slow
def test_joint_distribution(learn_sigma):
    assert np.abs(geweke(learn_sigma, 2.0, 5000)).max() < 3.5


def test_joint_distribution_test_catches_a_wrong_prior():
    assert np.abs(geweke(False, 3.0, 1000)).max() > 5


def test_agrees_with_the_plain_sweep():
    rng = np.random.default_rng(3)
    design, row, item = np.c_[np.ones(6), rng.normal(size=6)], np.repeat(range(3), 6), np.tile(range(6), 3)
    data = problem(design, row, item, (design[item, 1] > 0) ^ (row == 2) ^ (item == 0), 3)
    gamma, z, plain = np.zeros((3, 2)), np.ones((3, 3)), []
    for _ in range(4100):
        gamma, z = plain_sweep(data, gamma, z, 0.8, 2.0, rng)
        plain.append(np.r_[(z @ gamma).ravel(), z.sum()])
    gammas, zs, _ = run_chain(data, gamma, z > 0, 0.8, 2.0, False, 40_000, 1, rng)
    slow, fast = np.array(plain[100:]), np.c_[(zs @ gammas).reshape(-1, 6), zs.sum(axis=(1, 2))]
    error = np.hypot(standard_error(slow), standard_error(fast))
    assert np.all(np.abs(slow.mean(axis=0) - fast.mean(axis=0)) < 4 * error)
    np.testing.assert_allclose(slow.std(axis=0), fast.std(axis=0), rtol=0.1)


@pytest.mark.parametrize("memory", [0, 0.5, 0.9])
def test_effective_samples_of_an_autoregression(memory):
    draws = np.random.default_rng(4).normal(size=(4, 10_000))
    for k in range(1, draws.shape[1]):
        draws[:, k] += memory * draws[:, k - 1]
    r_hat, effective = mixing(draws)
    assert r_hat < 1.01
    assert effective == pytest.approx(draws.size * (1 - memory) / (1 + memory), rel=0.15)


def test_r_hat_sees_chains_that_differ_or_drift():
    draws = np.random.default_rng(5).normal(size=(4, 200))
    assert mixing(draws + np.arange(4)[:, None])[0] > 1.3
    assert mixing(draws[:1] + np.linspace(0, 4, 200))[0] > 1.3
    assert mixing(np.repeat([[1.0], [2.0]], 50, axis=1))[0] == np.inf
    assert mixing(np.ones((2, 50))) == (1, 100)
