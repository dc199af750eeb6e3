"""What is learned of an annotator on one question, carried to the others.

Each question is first fitted alone. An annotator's quality on it, and their offset, are then each taken for

    their own level, the same on all questions + a part that is this question's alone + the fit's own doubt

and the data say how large the first two are. So questions on which the same people do well share much, and
unrelated ones next to nothing. A question's own labels never come back to it.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from crowdwise.data.table import Array, Elsewhere, Floats
from crowdwise.models.posterior import INTERVAL

COMMON = np.linspace(0.05, 0.85, 9)
"""The shares of the variance among annotators that may be common to all questions."""
OFFSET_LABELS = 0.5
"""The variance of an offset from one label, as a share of the labels' variance."""
LEAST_VARIANCE = 1e-3


def elsewhere(figures: Sequence[Mapping[str, Array]], spreads: Sequence[float]) -> list[Elsewhere]:
    """For each question, from every question's annotators' table, with the same rows, and its labels' sd."""
    from scipy.special import ndtri

    def column(name: str) -> Floats:
        found = np.array([one.get(name, np.full(len(one["labels"]), np.nan)) for one in figures], np.float64)
        return np.where(count > 0, found, np.nan)

    count = np.array([one["labels"] for one in figures], np.float64)
    doubt = ((column("quality_high") - column("quality_low")) / (2 * ndtri(INTERVAL[1]))) ** 2
    quality = _centred(column("quality"))
    unit = _mean(quality**2 + doubt, 1) + LEAST_VARIANCE
    skill, explained = _predicted(quality / np.sqrt(unit), doubt / unit)

    offset = _centred(column("offset") / np.maximum(spreads, 1e-300)[:, None])
    size = float(_mean(offset**2, None).item()) + LEAST_VARIANCE
    lean, known = _predicted(offset / np.sqrt(size), OFFSET_LABELS / np.maximum(count, 1) / size)
    return [
        Elsewhere(*parts)
        for parts in zip(skill, explained, lean * np.sqrt(size), known / (1 - known) / size, strict=True)
    ]


def _predicted(values: Floats, noise: Floats) -> tuple[Floats, Floats]:
    """Questions x annotators, of variance 1 and NaN where unknown: each row's mean given the other rows, and
    the share of its variance that this explains. It is averaged over COMMON by the evidence for each."""
    from scipy.special import softmax

    known, common = np.isfinite(values + noise), COMMON[:, None, None]
    weight, values = np.where(known, 1 / (1 - common + np.nan_to_num(noise)), 0), np.where(known, values, 0)
    mass, pull = weight.sum(axis=1, keepdims=True), (weight * values).sum(axis=1, keepdims=True)
    fit = (np.log(np.where(known, weight, 1)) - weight * values**2).sum(axis=(1, 2))
    fit += (common * pull**2 / (1 + common * mass) - np.log1p(common * mass)).sum(axis=(1, 2))
    left, chances = common / (1 + common * (mass - weight)), softmax(fit / 2)
    return np.tensordot(chances, left * (pull - weight * values), 1), np.tensordot(chances, common - left, 1)


def _mean(values: Floats, axis: int | None) -> Floats:
    known = np.isfinite(values)
    return np.where(known, values, 0).sum(axis, keepdims=True) / np.maximum(known.sum(axis, keepdims=True), 1)


def _centred(values: Floats) -> Floats:
    return values - _mean(values, 1)
