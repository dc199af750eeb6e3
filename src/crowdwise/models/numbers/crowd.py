"""What the annotators have in common, and how the truth stands to them.

An annotator is of one of five kinds. The careful scatter around an offset of 0 and a scale of 1, by amounts
that are learned. That defines the crowd's level and spread, which spammers cannot move: the careless,
whose scale is near 0; the odd, who may answer backwards or in another unit; the biased, who are like the
careful but for a large offset; and the expert, who are like them but for far less noise.

The last row of every array here is not a person. It is the truth, treated as one more annotator whose labels
are the gold: its offset and scale turn the crowd's level and spread into the true ones, and its noise is the
error that the whole crowd shares.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import softmax

from crowdwise.data.table import Elsewhere, Floats, Ints, picked
from crowdwise.models.numbers.habits import Habits, Likelihood
from crowdwise.models.numbers.values import Normal

# Everything is on labels of variance 1, in the order offset, scale, log noise variance.
NOISE_GUESS = 0.35
"""The typical noise variance before any overlap."""
GUESS = np.array([0.25, 0.1, 0.3])
WEIGHT = np.array([3.0, 8.0, 6.0])
"""The variances among the careful before any label (offset and scale: in units of the typical noise
variance), and the number of well-known annotators that each guess counts as."""
KIND_COUNTS = np.array([7.0, 1.6, 0.3, 0.6, 0.5])
"""The Dirichlet prior on the shares of the careful, the careless, the odd, the biased and the expert."""
OTHER_MEANS = np.array([[0, 0.2, -0.7], [0, 0, -1]])
OTHER_VARIANCES = np.array([[0.5**2, 0.35**2, 1.5**2], [3**2, 2**2, 3**2]])
CENTRED = [0, 3, 4]
"""The kinds whose priors move with the careful."""
BIAS_WIDENING = 9.0
EXPERT_LEAD = 2.5
TRUTH_VARIANCE = np.array([0.4**2, 0.25**2, 1.5**2])
SHARED_ERROR_GUESS = 0.05
"""The prior of the truth's row. Its noise starts at this share of the typical annotator's."""
SKILL_STEP = np.array([0.3, -0.7])
"""What one standard deviation of skill on other questions is taken to mean for the scale and the log
noise."""
QUIETEST = 0.0025
"""Nobody's noise variance is taken to be below this share of the typical one."""


@dataclass(frozen=True)
class Kinds:
    """The posterior of everyone's habits as a mixture. The first axis is the kind."""

    probability: Floats
    habits: Habits

    def merged(self) -> Habits:
        """The Gaussian with the same mean and covariance."""
        mean = np.einsum("kj,kja->ja", self.probability, self.habits.mean)
        apart = self.habits.mean - mean
        apart = np.moveaxis(apart * np.sqrt(self.probability)[..., None], 0, -1)
        within = np.einsum("kj,kjab->jab", self.probability, self.habits.covariance)
        return Habits(mean, within + apart @ apart.mT)

    @cached_property
    def _factors(self) -> Floats:
        """For every kind and row: the means of the scale and log noise, and their Cholesky factor."""
        root = np.linalg.cholesky(self.habits.covariance[..., 1:, 1:])
        parts = self.habits.scale, self.habits.mean[..., 2], root[..., 0, 0], root[..., 1, 0], root[..., 1, 1]
        return np.array(parts).reshape(5, -1)

    def draw(self, who: Ints, uniform: Floats, first: Floats, second: Floats) -> tuple[Floats, Floats]:
        """Turn a uniform and two standard normals into a scale and a noise variance. They broadcast."""
        edges = np.cumsum(self.probability, axis=0)
        kind = sum(uniform > edge[who] for edge in edges[:-1])
        return _drawn(picked(self._factors, kind * edges.shape[1] + who), first, second)

    def draw_all(self, some: slice, rising: Floats, first: Floats, second: Floats) -> tuple[Floats, Floats]:
        """`draw` with the same numbers for each of `some` rows. It is faster for uniforms that are sorted."""
        ends = np.searchsorted(rising, np.cumsum(self.probability[:-1, some], axis=0).T, "right")
        counts = np.diff(ends, prepend=0, append=len(rising))
        factors = self._factors.reshape(5, *self.probability.shape)[..., some].mT.reshape(5, -1)
        return _drawn(np.repeat(factors, counts.ravel(), axis=1).reshape(5, -1, len(rising)), first, second)


def _drawn(factors: Floats, first: Floats, second: Floats) -> tuple[Floats, Floats]:
    scale, log_noise, own, shared, rest = factors
    return scale + own * first, np.exp((log_noise + shared * first + rest * second).clip(-30, 600))


@dataclass(frozen=True)
class Crowd:
    """The shared priors. `log_noise`, `variance` and `well_known` (a count) describe the careful."""

    log_noise: float
    variance: Floats
    shares: Floats
    truth_variance: Floats
    well_known: float = 0.0

    @property
    def noise(self) -> float:
        return float(np.exp(self.log_noise))

    def priors(self, rows: int) -> Normal:
        """By kind and row. The truth has the same prior under every kind."""
        careful = np.array([0, 1, self.log_noise])
        biased, expert = (
            self.variance * [BIAS_WIDENING, 1, 1] + [0.5**2, 0, 0],
            self.variance + np.array([0, 0, 1]),
        )
        means = np.vstack([careful, OTHER_MEANS, careful, careful - [0, 0, EXPERT_LEAD]])
        variances = np.vstack([self.variance, OTHER_VARIANCES, biased, expert])
        mean, variance = (np.repeat(part[:, None], rows, axis=1) for part in (means, variances))
        mean[:, -1] = 0, 1, self.log_noise + np.log(SHARED_ERROR_GUESS)
        variance[:, -1] = self.truth_variance
        return Normal(mean, variance)


def initial_crowd() -> Crowd:
    # The truth's prior starts wide, so that gold which contradicts the crowd is read as bias, not as noise.
    shares = KIND_COUNTS / KIND_COUNTS.sum()
    return Crowd(float(np.log(NOISE_GUESS)), _guess(NOISE_GUESS), shares, TRUTH_VARIANCE * [100, 100, 1])


def _with_elsewhere(crowd: Crowd, shown: Likelihood, known: Elsewhere) -> Likelihood:
    """As one more measurement of each habit. Skill means a larger scale, and less noise."""
    firmness, pull = known.explained / (1 - known.explained), known.skill / (1 - known.explained)
    precision = np.column_stack([known.precision, *(firmness / SKILL_STEP[:, None] ** 2)])
    shift = precision * [0, 1, crowd.log_noise]
    shift += np.column_stack([known.precision * known.offset, *(pull / SKILL_STEP[:, None])])
    precision, shift = (np.vstack([part, np.zeros(3)]) for part in (precision, shift))
    return Likelihood(shown.information + precision[:, :, None] * np.eye(3), shown.shift + shift)


def judge(crowd: Crowd, shown: Likelihood, known: Elsewhere | None = None) -> Kinds:
    """Each kind's prior times each annotator's likelihood."""
    shown = shown if known is None else _with_elsewhere(crowd, shown, known)
    prior = crowd.priors(len(shown.shift))
    covariance, log_determinant = inverted(shown.information, 1 / prior.variance)
    shift = shown.shift + prior.mean / prior.variance
    mean = np.einsum("kjab,kjb->kja", covariance, shift)
    fit = (shift * mean - prior.mean**2 / prior.variance - np.log(prior.variance)) @ np.ones(3)
    evidence = (fit - log_determinant) / 2
    return Kinds(softmax(evidence + np.log(crowd.shares)[:, None], axis=0), Habits(mean, covariance))


def inverted(information: Floats, diagonal: Floats) -> tuple[Floats, Floats]:
    """The inverse and log determinant of each 3 x 3 `information` + diag(`diagonal`), by way of LDLᵀ.

    LAPACK spends far longer on the call than on so small a matrix. Only rounding could put a pivot below
    `diagonal`.
    """
    (a, b, c), (_, d, e), (_, _, f) = information.transpose(1, 2, 0)
    first = a + diagonal[..., 0]
    p, q = b / first, c / first
    second = np.maximum(d - p * b, 0) + diagonal[..., 1]
    r = (e - p * c) / second
    third = np.maximum(f - q * c - r * r * second, 0) + diagonal[..., 2]
    s = p * r - q
    xx, xy, xz = 1 / first + p * p / second + s * s / third, -p / second - s * r / third, s / third
    yy, yz = 1 / second + r * r / third, -r / third
    inverse = np.stack([xx, xy, xz, xy, yy, yz, xz, yz, 1 / third], axis=-1)
    return inverse.reshape(*first.shape, 3, 3), np.log(first * second * third)


def learn_crowd(crowd: Crowd, kinds: Kinds) -> tuple[Crowd, Floats]:
    """One step on the shared priors, by MacKay's fixed points. Also how far the careful are off centre."""
    prior = crowd.priors(kinds.probability.shape[1])
    away = kinds.habits.mean[0] - prior.mean[0]
    known = np.clip(1 - np.diagonal(kinds.habits.covariance, axis1=2, axis2=3) / prior.variance, 0, 1)
    careful = kinds.probability[0, :-1]
    count = careful @ known[0, :-1]
    variance = (careful @ away[:-1] ** 2 + WEIGHT * _guess(crowd.noise)) / (count + WEIGHT)
    # The centre rests on every kind that shares it. The typical log noise has a prior of variance 1.
    pull = kinds.probability[CENTRED, :-1, None] / prior.variance[CENTRED, :-1]
    gradient = np.einsum("kja,kja->a", pull, kinds.habits.mean[CENTRED, :-1] - prior.mean[CENTRED, :-1])
    gradient[2] -= crowd.log_noise - np.log(NOISE_GUESS)
    drift = gradient / (np.einsum("kja,kja->a", pull, known[CENTRED, :-1]) + 1)
    # Only what the labels show of an annotator counts towards the shares, so that they settle quickly.
    unshown = crowd.shares * np.sum(1 - known[1, :-1, 1])
    shares = KIND_COUNTS + np.maximum(kinds.probability[:, :-1].sum(axis=1) - unshown, 0)
    truth_variance = (3 * TRUTH_VARIANCE + away[-1] ** 2) / (3 + known[0, -1])
    truth_variance[2] = TRUTH_VARIANCE[2]
    return Crowd(crowd.log_noise, variance, shares / shares.sum(), truth_variance, float(count[0])), drift


def _guess(noise: float) -> Floats:
    return GUESS * [min(noise, 1), min(noise, 1), 1]
