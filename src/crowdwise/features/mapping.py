"""From the items' numeric columns to the features that a model sees."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.linear_model import RidgeCV

from crowdwise.errors import choose
from crowdwise.features import bases
from crowdwise.labels.table import Floats, Ints

LANDMARKS = 400
"""The most centres of a Nyström basis."""

SAMPLE = 5000
"""The most rows that are used to place the centres, or to choose a width."""

FEWEST_TO_TUNE = 20
"""With fewer labelled items than this, cross-validation is mostly noise, and the default width is used."""

STRAY = 12.0
"""An item this many median deviations from the median label has no say in the width."""


@dataclass(frozen=True)
class _Basis:
    """`widths` are in units of √d, the root mean square length of a row. The first is the default."""

    activate: Callable[[Floats, float], Floats]
    project: Callable[[Floats, Floats, float], Floats]
    count: Callable[[int], int]
    starts: int
    widths: tuple[float, ...]


BASES = {
    "linear": None,
    "nystrom": _Basis(
        bases.gaussian,
        bases.nystrom_projection,
        lambda _: LANDMARKS,
        1,
        (1, 0.18, 0.3, 0.5, 0.7, 1.5, 2.5, 4),
    ),
    "sigmoid": _Basis(bases.sigmoid, bases.sigmoid_projection, lambda d: d, 5, (1, 0.25, 0.5, 2, 4, 8)),
}


@dataclass(frozen=True)
class FeatureMap:
    """Standardise the `columns` that vary. A non-linear basis then gives (activations − shift) @ projection."""

    basis: str
    columns: Ints
    mean: Floats
    sd: Floats
    centres: Floats
    width: float
    shift: Floats
    projection: Floats

    def __call__(self, raw: Floats) -> Floats:
        rows = (raw[:, self.columns] - self.mean) / self.sd
        basis = choose(BASES, self.basis, "basis")
        if basis is None:
            return rows
        return (basis.activate(cdist(rows, self.centres), self.width) - self.shift) @ self.projection


def learn_feature_map(
    raw: Floats, basis: str, rng: np.random.Generator, item: Ints, value: Floats
) -> FeatureMap:
    """Learn the map from the rows of all items. The labels (`item`, `value`) serve only to choose a width."""
    kind = choose(BASES, basis, "basis")
    linear = _standardiser(raw)
    if kind is None or not len(linear.columns):
        return linear
    rows = linear(_sample(raw, rng))
    centres = bases.find_centres(rows, kind.count(rows.shape[1]), rng, kind.starts)
    distances = cdist(rows, centres)

    def with_width(width: float) -> FeatureMap:
        activations = kind.activate(distances, width)
        shift, projection = activations.mean(axis=0), kind.project(activations, centres, width)
        return replace(linear, basis=basis, centres=centres, width=width, shift=shift, projection=projection)

    widths = [float(width * np.sqrt(rows.shape[1])) for width in kind.widths]
    labelled, target = _targets(item, value)
    if len(labelled) < FEWEST_TO_TUNE:
        return with_width(widths[0])
    known = _sample(np.column_stack([raw[labelled], target]), rng)
    return min(map(with_width, widths), key=lambda one: _left_out_error(one(known[:, :-1]), known[:, -1]))


def _standardiser(raw: Floats) -> FeatureMap:
    """A column that is constant, or varies only in its last few bits, is dropped."""
    size = np.abs(raw).max(axis=0, initial=np.finfo(float).tiny)
    shrunk = raw / size if len(raw) else np.zeros((1, raw.shape[1]))  # squares of `raw` could overflow
    columns = np.flatnonzero(np.ptp(shrunk, axis=0) > 64 * np.finfo(float).eps)
    start = shrunk[0].copy()
    shrunk -= start  # a sum of many numbers far from zero would lose the digits in which they differ
    mean, sd = (start + shrunk.mean(axis=0)) * size, shrunk.std(axis=0) * size
    nothing = np.empty((0, 0))
    return FeatureMap("linear", columns, mean[columns], sd[columns], nothing, 0.0, np.empty(0), nothing)


def _sample(rows: Floats, rng: np.random.Generator) -> Floats:
    """Up to SAMPLE rows, the same ones in the same order however the rows came."""
    order = np.lexsort(rows.T[::-1])
    return rows[order if len(order) <= SAMPLE else rng.choice(order, SAMPLE, replace=False)]


def _targets(item: Ints, value: Floats) -> tuple[Ints, Floats]:
    """The labelled items and their median labels, freed of unit, origin and strays. None if all agree."""
    labelled, counts = np.unique(item, return_counts=True)
    if not len(labelled):
        return labelled, value
    ordered, start = value[np.lexsort((value, item))], np.cumsum(counts) - counts
    median = (ordered[start + (counts - 1) // 2] + ordered[start + counts // 2]) / 2
    centre = np.median(median)
    deviation = np.abs(median - centre)
    differs = deviation > 1e-13 * abs(centre)
    if not differs.any():
        return labelled[:0], median[:0]
    target = (median - centre) / np.median(deviation[differs])
    kept = np.abs(target).round(6) <= STRAY
    return labelled[kept], target[kept]


def _left_out_error(features: Floats, target: Floats) -> float:
    """The leave-one-out squared error of ridge regression, at its best penalty."""
    if not features.shape[1]:
        return np.inf
    ridge = RidgeCV(alphas=np.logspace(-3, 4, 15)).fit(features, target)
    return round(-float(ridge.best_score_), 9)
