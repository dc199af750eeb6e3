"""A compiled chain: the Gibbs steps, and two moves that keep the same posterior and cross it faster.

Numba's cache does not notice a change in a function that lives in another file. After editing one that
is used here, delete this folder's __pycache__.
"""

import math

import numpy as np

from crowdwise.data.table import Bools, Floats, Ints
from crowdwise.models.target.answers import Signs
from crowdwise.models.target.normal import compiled, cut_normal, draw_gaussian
from crowdwise.models.target.steps import (
    BLOCK,
    add_biases,
    conditional,
    draw_biases,
    draw_holders,
    draw_latent,
    holders,
    stacked,
)
from crowdwise.models.target.sums import Sums, no_sums

REGROUP = 0.25
"""The share of sweeps that try `regroup`."""

RECOUNT = 10
"""The scores are worked out anew after so many sweeps, since `rescale` compounds their rounding errors."""

IDLE = 0.15
"""How often `regroup` picks a given unused bias, relative to one in use."""


@compiled
def rescale(
    gamma: Floats, z: Bools, sigma: float, latent: Floats, score: Floats, rng: np.random.Generator
) -> None:
    """Stretch t and the biases in use by one factor, drawn from its conditional. No sign changes.

    On nearly separable labels the Gibbs steps alone change the length of β very slowly.
    """
    size, squares, counts = len(score), 0.0, holders(z)
    for k in range(len(score)):
        squares += (latent[k] - score[k]) ** 2
    for b in range(len(gamma)):
        for j in range(gamma.shape[1] if counts[b] else 0):
            size, squares = size + 1, squares + (gamma[b, j] / sigma) ** 2
    if size:
        factor = math.sqrt(2 * rng.standard_gamma(size / 2) / squares)
        for k in range(len(score)):
            latent[k] *= factor
            score[k] *= factor
        for b in range(len(gamma)):
            for j in range(gamma.shape[1] if counts[b] else 0):
                gamma[b, j] *= factor


@compiled
def regroup(
    data: Signs,
    sums: Sums,
    gamma: Floats,
    z: Bools,
    sigma: float,
    alpha: float,
    latent: Floats,
    score: Floats,
    rng: np.random.Generator,
) -> None:
    """A Metropolis-Hastings move on one column of Z, with a block of γ integrated out.

    It flips one entry, or the entries of all who have another bias. So it can found, merge or drop a bias
    that rests on many labels, which a flip at fixed γ hardly ever does.
    """
    (m, K), d, counts = z.shape, gamma.shape[1], holders(z)
    weight = 0.0
    for b in range(K):
        weight += 1.0 if counts[b] else IDLE
    column, left = -1, rng.random() * weight
    while left >= 0 and column < K - 1:
        column += 1
        left -= 1.0 if counts[column] else IDLE
    block, size = np.full(K, column), 1
    for b in range(K):
        if counts[b] and b != column:
            place = 1 + int(rng.random() * size)
            block[size] = block[place]
            block[place] = b
            size += 1
    block = block[: min(size, max(BLOCK // d, 2))]
    moved, count = z.copy(), 0
    lone = int(rng.random() * m) if size == 1 or rng.random() < 0.5 else -1
    for row in range(m):
        moved[row, column] ^= row == lone if lone >= 0 else z[row, block[1]]
        count += moved[row, column]

    rest = score.copy()
    add_biases(data, z, block, stacked(gamma, block), -1.0, rest)
    others, gain = weight - (1.0 if counts[column] else IDLE), 0.0
    for side, state, held in ((-1.0, z, counts[column]), (1.0, moved, count)):
        root, whitened = conditional(data, sums, state, block, sigma, latent, rest)
        own = 1.0 if held else IDLE
        gain += side * (
            math.lgamma(held + alpha / K) + math.lgamma(m - held + 1.0) + math.log(own / (own + others))
        )
        for i in range(len(whitened)):
            gain += side * (whitened[i] ** 2 / 2 - math.log(root[i, i]))
    if gain > -rng.standard_exponential():
        weights = draw_gaussian(root, whitened, rng)
        add_biases(data, moved, block, weights, 1.0, rest)
        for k in range(len(score)):
            score[k] = rest[k]
        for row in range(m):
            z[row, column] = moved[row, column]
        for a in range(len(block)):
            for j in range(d):
                gamma[block[a], j] = weights[a * d + j]


@compiled
def draw_sigma(gamma: Floats, z: Bools, unit: float, rng: np.random.Generator) -> float:
    """σ given the biases in use, under (σ/unit)² ~ InverseGamma(1, ½). The others must be drawn next."""
    shape, rate, counts = 1.0, unit**2 / 2, holders(z)
    for b in range(len(gamma)):
        if counts[b]:
            for j in range(gamma.shape[1]):
                shape, rate = shape + 0.5, rate + gamma[b, j] ** 2 / 2
    return math.sqrt(rate / rng.standard_gamma(shape))


def run_chain(
    data: Signs,
    gamma: Floats,
    z: Bools,
    sigma: float,
    alpha: float,
    learn_sigma: bool,
    samples: int,
    thin: int,
    rng: np.random.Generator,
) -> tuple[Floats, Bools, Floats]:
    """`counted_chain`, where nobody waits for the count."""
    return counted_chain(data, gamma, z, sigma, alpha, learn_sigma, samples, thin, rng, np.zeros(1, np.int64))


@compiled
def counted_chain(
    data: Signs,
    gamma: Floats,
    z: Bools,
    sigma: float,
    alpha: float,
    learn_sigma: bool,
    samples: int,
    thin: int,
    rng: np.random.Generator,
    done: Ints,
) -> tuple[Floats, Bools, Floats]:
    """γ, the Z that it was drawn with, and σ, after every `thin` sweeps. Each sweep adds 1 to `done[0]`."""
    (m, K), d = z.shape, gamma.shape[1]
    gammas, zs, sigmas = np.empty((samples, K, d)), np.empty((samples, m, K), np.bool_), np.empty(samples)
    score, latent, sums = np.zeros(len(data.item)), np.empty(len(data.item)), no_sums(m, K, d)
    add_biases(data, z, np.arange(K), gamma.ravel(), 1.0, score)
    for k in range(len(score)):
        latent[k] = cut_normal(score[k], rng)
    for sample in range(samples):
        for step in range(thin):
            if (sample * thin + step + 1) % RECOUNT == 0:
                score[:] = 0.0
                add_biases(data, z, np.arange(K), gamma.ravel(), 1.0, score)
            before = score.copy()
            draw_holders(data, gamma, z, alpha, score, rng)
            draw_latent(latent, score, before, rng)
            rescale(gamma, z, sigma, latent, score, rng)
            if rng.random() < REGROUP:
                regroup(data, sums, gamma, z, sigma, alpha, latent, score, rng)
            if learn_sigma:
                sigma = draw_sigma(gamma, z, 1 / data.design[0, 0], rng)
            draw_biases(data, sums, gamma, z, sigma, latent, score, rng)
            done[0] += 1
        sigmas[sample] = sigma
        for b in range(K):
            for j in range(d):
                gammas[sample, b, j] = gamma[b, j]
            for row in range(m):
                zs[sample, row, b] = z[row, b]
    return gammas, zs, sigmas
