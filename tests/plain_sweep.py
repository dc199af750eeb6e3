"""The three Gibbs steps of the shared-bias model in vectorised NumPy, written plainly."""

import numpy as np
from scipy.special import expit, log_ndtr, ndtri_exp


def precision_of(z, grams, sigma):
    size = z.shape[1] * grams.shape[1]
    shared = np.tensordot(z[:, :, None] * z[:, None, :], grams, (0, 0))
    return shared.transpose(0, 2, 1, 3).reshape(size, size) + np.eye(size) / sigma**2


def plain_sweep(data, gamma, z, sigma, alpha, rng):
    """The next γ and Z. Z holds 0.0 and 1.0."""
    (m, K), z = z.shape, z.copy()
    row = np.repeat(np.arange(m), np.diff(data.start))
    x = data.design[data.item] * data.sign[:, None]
    score = np.sum(x * (z @ gamma)[row], axis=1)
    latent = score - ndtri_exp(log_ndtr(score) - rng.standard_exponential(len(x)))

    root = np.linalg.cholesky(precision_of(z, data.grams, sigma))
    linear = (z[row].T @ (x * latent[:, None])).ravel()
    gamma = np.linalg.solve(root.T, np.linalg.solve(root, linear) + rng.normal(size=len(root))).reshape(K, -1)

    parts = x @ gamma.T
    for b in range(K):
        without = np.sum(parts * z[row], axis=1) - parts[:, b] * z[row, b]
        gain = np.bincount(row, log_ndtr(without + parts[:, b]) - log_ndtr(without), m)
        others = np.arange(m)
        chance = expit(gain[:, None] + np.log((others + alpha / K) / (m - others)))
        on, count = (rng.random((m, 1)) < chance).tolist(), int(z[:, b].sum())
        for k, held in enumerate(z[:, b].astype(int).tolist()):
            z[k, b] = now = on[k][count - held]
            count += now - held
    return gamma, z
