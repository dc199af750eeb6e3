"""Non-linear bases, as functions of the distances from standardised rows to some centres."""

import numpy as np

from crowdwise.data.table import Floats

LEAST_SD = 1e-12
LEAST_STRENGTH = 1e-9
"""Of the strongest direction's. Anything weaker is rounding."""


def find_centres(rows: Floats, count: int, rng: np.random.Generator) -> Floats:
    """k-means centres, or the distinct rows themselves if there are no more than `count`."""
    from sklearn.cluster import KMeans

    distinct = np.unique(rows.round(9), axis=0)
    if len(distinct) <= count:
        return distinct
    means = KMeans(count, n_init=1, max_iter=50, random_state=int(rng.integers(2**31)))
    return means.fit(rows).cluster_centers_


def sigmoid(distances: Floats, width: float) -> Floats:
    """1 / (1 + exp(−‖x − R‖ / s)), from Padmanabhan et al. (2016), section 6.1."""
    from scipy.special import expit

    return expit(distances / width)


def gaussian(distances: Floats, width: float) -> Floats:
    """The RBF kernel, exp(−‖x − R‖² / 2s²)."""
    return np.exp(-0.5 * (distances / width) ** 2)


def sigmoid_projection(activations: Floats, centres: Floats, width: float) -> Floats:
    """Standardise each column, as the paper does. One that does not vary is dropped."""
    sd = activations.std(axis=0)
    varies = sd > LEAST_SD
    return np.eye(len(sd))[:, varies] / sd[varies]


def nystrom_projection(activations: Floats, centres: Floats, width: float) -> Floats:
    """K(centres, centres)^(−1/2), so that an isotropic prior on the weights is a Gaussian process.

    One common factor brings the total variance to that of the standardised columns. Scaling each component
    apart would give the roughest functions as much prior weight as the smoothest.
    """
    from scipy.spatial.distance import cdist

    strength, directions = np.linalg.eigh(gaussian(cdist(centres, centres), width))
    kept = strength > LEAST_STRENGTH * strength[-1]
    # An eigenvector's sign is arbitrary. Fix it by a direction that no symmetry of the data will share.
    sign = np.copysign(1, np.sqrt(np.arange(1, len(centres) + 1)) @ directions)
    projection = (directions * sign)[:, kept][:, ::-1] / np.sqrt(strength[kept][::-1])
    variance = (activations @ projection).var(axis=0).sum()
    return projection * np.sqrt(centres.shape[1] / variance) if variance > 0 else projection
