"""From the items' columns, as numbers, to the features that a model sees."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from crowdwise.data.blocks import blocks, joined
from crowdwise.data.table import Floats, Ints, Labels
from crowdwise.errors import choose
from crowdwise.features import bases

LANDMARKS = 400
"""The most centres of a Nyström basis."""

SAMPLE = 5000
"""The most rows that are used to place the centres, or to choose a width."""

FEWEST_TO_TUNE = 20
"""With fewer labelled items than this, cross-validation is mostly noise, and the default width is used."""

PENALTIES = np.logspace(-3, 4, 15)

STRAY = 12.0
"""An item this many median deviations from the median label has no say in the width."""

ROUNDING = 64 * np.finfo(float).eps
SAME_LABEL = 1e-13
"""Relative differences up to these, among a column's cells and among labels, are none."""

Targets = tuple[Ints, Floats]
"""Labelled items, and for each a number or a row of them, which a good basis predicts well."""


@dataclass(frozen=True)
class _Basis:
    """`widths` are in units of √d, the root mean square length of a row. The first is the default.

    k-means has many local optima. Cross-validation tries `starts` of them, each at every width.
    """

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
    # The paper has d centres. A single one could not tell its two sides apart.
    "sigmoid": _Basis(
        bases.sigmoid, bases.sigmoid_projection, lambda d: max(d, 2), 10, (1, 0.25, 0.5, 2, 4, 8)
    ),
}


@dataclass(frozen=True)
class FeatureMap:
    """Standardises the `columns` that vary. Other bases go on to (activations − shift) @ projection."""

    basis: str
    columns: Ints
    mean: Floats
    sd: Floats
    centres: Floats
    width: float
    shift: Floats
    projection: Floats

    def __call__(self, raw: Floats) -> Floats:
        return joined(lambda some: [self._mapped(raw[some])], len(raw), raw.shape[1] + len(self.centres))[0]

    def _mapped(self, raw: Floats) -> Floats:
        from scipy.spatial.distance import cdist

        rows = (raw if len(self.columns) == raw.shape[1] else raw[:, self.columns]) - self.mean
        rows /= self.sd
        rows[np.isnan(rows)] = 0  # A new item's gap, in a column that had none, is taken to be the mean.
        basis = choose(BASES, self.basis, "basis")
        if basis is None:
            return rows
        return (basis.activate(cdist(rows, self.centres), self.width) - self.shift) @ self.projection


def learn_feature_map(
    raw: Floats,
    basis: str,
    rng: np.random.Generator,
    targets: Targets | None = None,
    emphasis: Floats | None = None,
) -> FeatureMap:
    """Learn the map from the rows of all items. The `targets` serve only to choose a width and centres.

    With `emphasis`, the columns' sds are in those proportions, and their mean variance is still 1.
    """
    from scipy.spatial.distance import cdist

    kind = choose(BASES, basis, "basis")
    linear = _standardiser(raw)
    if emphasis is not None and len(kept := emphasis[linear.columns]):
        linear = replace(linear, sd=linear.sd / kept * np.sqrt(np.mean(kept**2)))
    if kind is None or not len(linear.columns):
        return linear
    rows = linear(_sample(raw, rng))

    def candidates() -> Iterator[FeatureMap]:
        for _ in range(kind.starts):
            centres = bases.find_centres(rows, kind.count(rows.shape[1]), rng)
            distances = cdist(rows, centres)
            for width in (np.sqrt(rows.shape[1]) * np.array(kind.widths)).tolist():
                activations = kind.activate(distances, width)
                shift, projection = activations.mean(axis=0), kind.project(activations, centres, width)
                yield replace(
                    linear, basis=basis, centres=centres, width=width, shift=shift, projection=projection
                )

    if targets is None or len(targets[0]) < FEWEST_TO_TUNE:
        return next(candidates())
    known, wanted = np.hsplit(_sample(np.column_stack([raw[targets[0]], targets[1]]), rng), [raw.shape[1]])
    return min(candidates(), key=lambda one: _left_out_error(one(known), wanted))


def _standardiser(raw: Floats) -> FeatureMap:
    """A column that is constant, or varies only in its last few bits, is dropped."""
    ordered = np.zeros((raw.shape[1], max(len(raw), 1)))
    for some in blocks(*raw.shape) if len(raw) else []:
        ordered[:, some] = raw[some].T
    ordered.sort()  # so that not even the rounding depends on the order of the rows
    size = np.abs(ordered[:, [0, -1]]).max(axis=1, initial=np.finfo(float).tiny)
    columns = np.flatnonzero(ordered[:, -1] / size - ordered[:, 0] / size > ROUNDING)
    mean, sd = np.zeros((2, len(size)))
    for k in columns:
        row = ordered[k] / size[k]  # or the squares could overflow
        start = row[len(row) // 2]
        row -= start  # a sum of many numbers far from zero would lose the digits in which they differ
        shift = row.mean()
        mean[k], sd[k] = (start + shift) * size[k], np.sqrt(row @ row / len(row) - shift**2) * size[k]
    nothing = np.empty((0, 0))
    return FeatureMap("linear", columns, mean[columns], sd[columns], nothing, 0.0, np.empty(0), nothing)


def _sample(rows: Floats, rng: np.random.Generator) -> Floats:
    """Up to SAMPLE rows, the same ones in the same order however the rows came."""
    order = np.lexsort(rows.T[::-1])
    return rows[order if len(order) <= SAMPLE else rng.choice(order, SAMPLE, replace=False)]


def median_labels(labels: Labels) -> Targets | None:
    """The labelled items and their median labels, freed of unit, origin and strays. None if all agree."""
    if not len(labels):
        return None
    labelled, counts = np.unique(labels.item, return_counts=True)
    ordered, start = labels.value[np.lexsort((labels.value, labels.item))], np.cumsum(counts) - counts
    median = (ordered[start + (counts - 1) // 2] + ordered[start + counts // 2]) / 2
    centre = np.median(median)
    deviation = np.abs(median - centre)
    differs = deviation > SAME_LABEL * abs(centre)
    if not differs.any():
        return None
    target = (median - centre) / np.median(deviation[differs])
    kept = np.abs(target).round(6) <= STRAY
    return labelled[kept], target[kept]


def vote_shares(labels: Labels, n_classes: int) -> Targets:
    """The labelled items, and each class's share of their labels: the codes of classes have no order."""
    labelled, row = np.unique(labels.item, return_inverse=True)
    counts = np.zeros((len(labelled), n_classes))
    np.add.at(counts, (row, labels.value.astype(np.int64)), 1)
    return labelled, counts / counts.sum(axis=1, keepdims=True)


def _left_out_error(features: Floats, targets: Floats) -> float:
    """The leave-one-out squared error of ridge regression at its best penalty: mean (residual / (1 − h))².

    All the penalties share two matrix products, which is several times faster than `RidgeCV`. The errors
    of several columns of `targets` add up.
    """
    features, targets = features - features.mean(axis=0), targets.reshape(len(features), -1)
    strength, directions = np.linalg.eigh(features.T @ features)
    rotated, shrink = features @ directions, 1 / (strength[:, None] + PENALTIES)
    squares = sum(
        (target[:, None] - rotated @ (shrink * (target @ rotated)[:, None])) ** 2
        for target in (targets - targets.mean(axis=0)).T
    )
    leverage = 1 / len(targets) + rotated**2 @ shrink
    return round(float(np.mean(squares / (1 - leverage) ** 2, axis=0).min()), 9)
