"""The Gibbs steps for one yes-or-no problem, compiled. They update `gamma`, `z` and `score` in place.

`score` holds y β_l·x_i for each label, and `latent` holds y t, which is positive.
"""

import math

import numpy as np

from crowdwise.data.table import Bools, Floats, Ints
from crowdwise.models.target.answers import Signs
from crowdwise.models.target.normal import compiled, cut_normal, draw_gaussian, log_cdf_sum, whiten
from crowdwise.models.target.sums import Sums, shared_gram

BLOCK = 100
"""The most weights that are drawn jointly, since the cost is cubic. A bias is never split."""

REBOUND = -0.95
"""Overrelaxation: the correlation of a new t or γ with the old one, about their conditional mean.

0 would be plain Gibbs sampling. The posterior is the same, but the chain keeps its direction between sweeps.
"""
FRESH = math.sqrt(1 - REBOUND**2)


@compiled
def shift_scores(data: Signs, row: int, change: Floats, score: Floats, out: Floats) -> None:
    """The scores of one row's labels once `change` is added to its β."""
    design, item, sign = data.design, data.item, data.sign
    for k in range(data.start[row], data.start[row + 1]):
        dot, i = 0.0, item[k]
        for j in range(len(change)):
            dot += design[i, j] * change[j]
        out[k] = score[k] + sign[k] * dot


@compiled
def add_biases(data: Signs, z: Bools, block: Ints, weights: Floats, factor: float, score: Floats) -> None:
    """Add `factor` times the biases in `block`, with these stacked weights, to all who have them."""
    d = data.design.shape[1]
    change = np.empty(d)
    for row in range(len(z)):
        touched = False
        change[:] = 0.0
        for a in range(len(block)):
            if z[row, block[a]]:
                touched = True
                for j in range(d):
                    change[j] += factor * weights[a * d + j]
        if touched:
            shift_scores(data, row, change, score, score)


@compiled
def conditional(
    data: Signs, sums: Sums, z: Bools, block: Ints, sigma: float, latent: Floats, score: Floats
) -> tuple[Floats, Floats]:
    """L and L⁻¹b for the stacked biases in `block`, whose part has been taken out of `score`.

    LLᵀ = I/σ² + Σ_l (z_l z_lᵀ) ⊗ G_l, and b = Σ (z_l ⊗ x_i)(t − what the other biases explain).
    """
    design, item, sign, grams = data.design, data.item, data.sign, data.grams
    d = design.shape[1]
    size = len(block) * d
    precision, linear, pull = np.zeros((size, size)), np.zeros(size), np.empty(d)
    for row in range(len(z)):
        pulled = False
        for a in range(len(block)):
            if not z[row, block[a]]:
                continue
            if not pulled:
                pulled = True
                pull[:] = 0.0
                for k in range(data.start[row], data.start[row + 1]):
                    residual, i = sign[k] * (latent[k] - score[k]), item[k]
                    for j in range(d):
                        pull[j] += residual * design[i, j]
            for j in range(d):
                linear[a * d + j] += pull[j]
    for a in range(len(block)):
        for b in range(a + 1):
            gram = shared_gram(sums, grams, z, block[a], block[b])
            for i in range(d):
                for j in range(d):
                    entry = gram[max(i, j), min(i, j)]
                    precision[a * d + i, b * d + j] = precision[b * d + j, a * d + i] = entry
    for i in range(size):
        precision[i, i] += 1 / sigma**2
    root = np.ascontiguousarray(np.linalg.cholesky(precision))
    return root, whiten(root, linear)


@compiled
def stacked(gamma: Floats, block: Ints) -> Floats:
    d = gamma.shape[1]
    out = np.empty(len(block) * d)
    for a in range(len(block)):
        for j in range(d):
            out[a * d + j] = gamma[block[a], j]
    return out


@compiled
def holders(z: Bools) -> Ints:
    counts = np.zeros(z.shape[1], np.int64)
    for row in range(len(z)):
        for b in range(len(counts)):
            counts[b] += z[row, b]
    return counts


@compiled
def draw_latent(latent: Floats, score: Floats, before: Floats, rng: np.random.Generator) -> None:
    """t given the rest. Away from the cut it is overrelaxed, by a proposal that is refused if it crosses.

    `before` is the score before Z was drawn. Where that changed it, the old t is void.
    """
    for k in range(len(score)):
        if score[k] < 0.5 or score[k] != before[k]:
            latent[k] = cut_normal(score[k], rng)
        else:
            draw = score[k] + REBOUND * (latent[k] - score[k]) + FRESH * rng.standard_normal()
            if draw > 0:
                latent[k] = draw


@compiled
def draw_biases(
    data: Signs,
    sums: Sums,
    gamma: Floats,
    z: Bools,
    sigma: float,
    latent: Floats,
    score: Floats,
    rng: np.random.Generator,
) -> None:
    """γ given Z and t. The biases in use are drawn in random blocks, and the others from the prior."""
    d, counts = gamma.shape[1], holders(z)
    used, n_used = np.zeros(len(gamma), np.int64), 0
    for b in range(len(gamma)):
        if counts[b]:
            place = int(rng.random() * (n_used + 1))
            used[n_used] = used[place]
            used[place] = b
            n_used += 1
        else:
            for j in range(d):
                gamma[b, j] = sigma * rng.standard_normal()
    width = max(BLOCK // d, 1)
    for first in range(0, n_used, width):
        block = used[first : min(first + width, n_used)]
        old = stacked(gamma, block)
        add_biases(data, z, block, old, -1.0, score)
        root, whitened = conditional(data, sums, z, block, sigma, latent, score)
        weights = REBOUND * old + FRESH * draw_gaussian(root, whitened * ((1 - REBOUND) / FRESH), rng)
        add_biases(data, z, block, weights, 1.0, score)
        for a in range(len(block)):
            for j in range(d):
                gamma[block[a], j] = weights[a * d + j]


@compiled
def draw_holders(
    data: Signs, gamma: Floats, z: Bools, alpha: float, score: Floats, rng: np.random.Generator
) -> None:
    """Z given γ, with t integrated out. Each entry in turn, then one exchange of a bias for another.

    The prior odds of an entry are (c + α/K) / (m − c), where c others of the m rows have the bias. For a bias
    that nobody else has, and for an exchange, the prior and the likelihood each get a Metropolis test of
    their own. Most such proposals fail the first, and cost nothing.
    """
    (m, K), d = z.shape, gamma.shape[1]
    counts, trial, change = holders(z), np.empty(len(score)), np.empty(d)
    for row in range(m):
        start, stop = data.start[row], data.start[row + 1]
        current = log_cdf_sum(score, start, stop, -math.inf)
        for step in range(K + 1):
            gained, lost = -1, -1
            if step == K:
                n_on = 0
                for b in range(K):
                    n_on += z[row, b]
                on, off = int(rng.random() * n_on), int(rng.random() * (K - n_on))
                for b in range(K):
                    if z[row, b]:
                        lost, on = (b if on == 0 else lost), on - 1
                    else:
                        gained, off = (b if off == 0 else gained), off - 1
                if gained < 0 or lost < 0:
                    continue
            elif z[row, step]:
                lost = step
            else:
                gained = step
            odds = 1.0
            if gained >= 0:
                odds *= (counts[gained] + alpha / K) / (m - counts[gained])
            if lost >= 0:
                odds /= (counts[lost] - 1 + alpha / K) / (m - counts[lost] + 1)
            chance = rng.random()
            if step < K and counts[step] > z[row, step]:
                floor = current + math.log(chance / (1 - chance) / odds)
            elif chance < odds:
                floor = current - rng.standard_exponential()
            else:
                continue
            for j in range(d):
                change[j] = (gamma[gained, j] if gained >= 0 else 0.0) - (
                    gamma[lost, j] if lost >= 0 else 0.0
                )
            shift_scores(data, row, change, score, trial)
            proposed = log_cdf_sum(trial, start, stop, floor)
            if proposed > floor:
                current = proposed
                for k in range(start, stop):
                    score[k] = trial[k]
                if gained >= 0:
                    z[row, gained] = True
                    counts[gained] += 1
                if lost >= 0:
                    z[row, lost] = False
                    counts[lost] -= 1
