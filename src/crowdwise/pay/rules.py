"""From labels to each annotator's share of the bonus."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from crowdwise.data.table import Bools, Evidence, Floats, Gold, Ints, Labels, distinct
from crowdwise.models.published.inference import fit_published
from crowdwise.pay.classes import check_classes
from crowdwise.pay.readings import check_in_groups
from crowdwise.pay.verdict import FEWEST_TO_OVERRULE, Checks, Verdict, verdict

Band = tuple[float, float]

FEWEST_CHECKS = 10
FEWEST_NEW_CHECKS = FEWEST_TO_OVERRULE
WIDEST = 0.3
"""A bonus is settled once so many labels are checked, so many of them not yet paid for, and the 80% interval
of the share is no wider than this."""
LABELS_PER_CHECK = 8
"""Each check of the labels not yet paid for vouches for so many of them. A good start vouches for none."""


@dataclass(frozen=True)
class Assessment:
    """For each annotator. `share` is of the largest bonus, for the measure `score`.

    Where the evidence is too thin for the bonus to be `settled`, both are cautious estimates, and the share
    is cut to the part of the labels that the checks vouch for.
    """

    score: Floats
    share: Floats
    settled: Bools
    checked: Ints


Rule = Callable[[Evidence, Band, Bools, np.random.Generator], Assessment]
"""The third argument marks the labels whose bonus is still to be paid."""


def ramp(score: Floats, band: Band) -> Floats:
    """Eq 21 of Padmanabhan et al. (2016), without its factor B."""
    return np.clip((score - band[0]) / (band[1] - band[0]), 0, 1)


def by_precision(evidence: Evidence, band: Band, unpaid: Bools, rng: np.random.Generator) -> Assessment:
    """As published: the band is of estimated precision, in 1 / (the labels' unit)², and nothing is held."""
    precision = fit_published(evidence).precision
    count = evidence.labels.per_annotator()
    return Assessment(precision, ramp(precision, band), np.ones(len(count), bool), count)


def by_quality(
    check: Callable[[Evidence], Checks],
    evidence: Evidence,
    band: Band,
    unpaid: Bools,
    rng: np.random.Generator,
) -> Assessment:
    return _assessed(
        *_judged(check(evidence), evidence.labels, unpaid, evidence.gold), evidence, band, unpaid
    )


def by_reading(evidence: Evidence, band: Band, unpaid: Bools, rng: np.random.Generator) -> Assessment:
    """The better of agreement with the whole crowd and with one's own group. Gold is just another reading."""
    from crowdwise.models.target.inference import fit_bias

    habits, labels = fit_bias(evidence, rng).annotators(), evidence.labels
    crowd, new = _judged(check_classes(replace(evidence, target=None)), labels, unpaid, Gold())
    own, new_in_group = _judged(check_in_groups(evidence, habits["group"]), labels, unpaid, Gold())
    found = crowd.or_better(own).capped(np.where(habits["backwards"], 0, 1))
    return _assessed(found, np.maximum(new, new_in_group), evidence, band, unpaid)


def _assessed(found: Verdict, new: Ints, evidence: Evidence, band: Band, unpaid: Bools) -> Assessment:
    labels = evidence.labels
    narrow = ramp(found.high, band) - ramp(found.low, band) <= WIDEST
    waiting = np.bincount(labels.annotator[unpaid], minlength=labels.n_annotators)
    covered: Floats = np.minimum(LABELS_PER_CHECK * new / np.maximum(waiting, 1), 1)
    settled = narrow & (found.checked >= FEWEST_CHECKS) & (new >= FEWEST_NEW_CHECKS) & (covered == 1)
    # Rounded, so that no cent hangs on the order in which sums were taken.
    score: Floats = np.where(settled, found.middle, found.low).round(4)
    if evidence.target is not None and evidence.target < labels.n_annotators:
        score[evidence.target], settled[evidence.target], covered[evidence.target] = 1, True, 1
    return Assessment(score, covered * ramp(score, band), settled, found.checked)


def _judged(checks: Checks, labels: Labels, unpaid: Bools, gold: Gold) -> tuple[Verdict, Ints]:
    """The verdict, and how many of each annotator's unpaid labels were checked."""
    size = labels.n_annotators
    new = _among(checks.item * size + checks.annotator, (labels.item * size + labels.annotator)[unpaid])
    on_gold = np.isin(checks.item, gold.item) & np.logical_not(checks.excused)
    return verdict(checks, [on_gold, new]), np.bincount(checks.annotator[new], minlength=size)


def _among(keys: Ints, listed: Ints) -> Bools:
    """`np.isin` for keys that are 0 or more, which on a million of them takes a tenth of the time."""
    every, place, _ = distinct(np.append(keys, listed))
    return (np.bincount(place[len(keys) :], minlength=len(every)) > 0)[place[: len(keys)]]
