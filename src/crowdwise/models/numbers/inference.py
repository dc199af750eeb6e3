"""The loop that alternates between items and annotators."""

from dataclasses import dataclass

import numpy as np

from crowdwise.labels.table import Evidence, Floats, Labels, total
from crowdwise.models.linear import with_intercept
from crowdwise.models.numbers.crowd import NOISE_GUESS, PACE, Crowd, initial_crowd, judge, learn_crowd
from crowdwise.models.numbers.habits import Habits, likelihood, messages, misses
from crowdwise.models.numbers.pooling import Pool
from crowdwise.models.numbers.posterior import QUIETEST, NumberPosterior
from crowdwise.models.numbers.values import Message, Normal, ValuePrior, learn_prior, regress

EXPLAINED_GUESS = 0.3
"""The share of the labels' variance that the features are expected to explain."""
WEIGHT_FREEDOM = 3.0
"""The prior on each weight is a Student-t, so that a few strong features can stand out from many weak."""


def fit_numbers(evidence: Evidence, tolerance: float = 2e-3, max_iterations: int = 300) -> NumberPosterior:
    """`tolerance` is the largest change in an iteration that counts as none, in sds of the labels."""
    given, gold = evidence.labels.averaged(), evidence.gold
    centre, unit, reach = robust_unit(given.value if len(given) else gold.value)
    seen, item = np.unique(np.concatenate([given.item, gold.item]), return_inverse=True)
    labels = Labels(
        item,
        np.concatenate([given.annotator, np.full(len(gold), given.n_annotators)]),
        (np.concatenate([given.value, gold.value]) - centre) / unit,
        len(seen),
        given.n_annotators + 1,
    )
    ordinary = np.append(np.full(given.n_annotators, reach), np.inf)
    design = with_intercept(evidence.features[seen])
    weight_guess = EXPLAINED_GUESS / max(float(np.sum(design[:, 1:] ** 2)) / max(len(seen), 1), 1.0)

    weights = Pool(weight_guess, np.ones(design.shape[1] - 1), WEIGHT_FREEDOM)
    prior = ValuePrior(weights, 1 - NOISE_GUESS, np.zeros(len(seen)))
    crowd = initial_crowd()
    walk = Walk.start(labels.n_annotators)
    others = Normal(np.zeros(len(labels)), np.ones(len(labels)))
    sent = messages(labels, others, walk.habits, misses(labels, others, walk.habits, ordinary), crowd.noise)
    # Gold waits for one round, until it is known how the crowd's answers translate to it.
    sent.precision[len(given) :] = sent.shift[len(given) :] = 0
    before = np.zeros(0)
    for iteration in range(1, max_iterations + 1):
        said = Message(total(item, sent.precision, len(seen)), total(item, sent.shift, len(seen)))
        regression = regress(design, said, prior)
        values = regression.from_others.times(said)
        others = Normal(regression.from_others.mean[item], regression.from_others.variance[item]).times(
            Message(np.maximum(said.precision[item] - sent.precision, 0), said.shift[item] - sent.shift)
        )
        kinds = judge(
            crowd, likelihood(labels, others, walk.habits, misses(labels, others, walk.habits, ordinary))
        )

        now = np.concatenate([np.arcsinh(values.mean), walk.habits.scale, walk.habits.mean[:, 2] / 4])
        converged = iteration > 2 and bool(np.max(np.abs(now - before)) < tolerance)
        if converged or iteration == max_iterations:
            break
        before = now
        prior = learn_prior(prior, regression, said, weight_guess, crowd.noise)
        crowd, drift = learn_crowd(crowd, kinds)
        walk = walk.towards(kinds.merged(), drift, crowd)
        sent = messages(
            labels, others, walk.habits, misses(labels, others, walk.habits, ordinary), crowd.noise
        )
    return NumberPosterior(
        evidence=evidence,
        centre=centre,
        unit=unit,
        seen=seen,
        said=said,
        values=values,
        regression=regression,
        unexplained=prior.unexplained,
        habits=walk.habits,
        kinds=kinds,
        crowd=crowd,
        converged=converged,
        iterations=iteration,
    )


def robust_unit(values: Floats) -> tuple[float, float, float]:
    """A centre, an sd, and the reach of ordinary answers in sds (about 3.4 for a Gaussian).

    A few strays cannot move them, and they stay sensible where most values are the same.
    """
    centre = float(np.median(values)) if len(values) else 0.0
    away = np.abs(values - centre)
    away = away[away > 1e-12 * abs(centre)]
    if not len(away):
        return centre, 1.0, 3.0
    usual = float(np.quantile(away, 0.5, method="lower"))
    unit = float(np.std(np.clip((values - centre) / usual, -8, 8))) * usual
    return centre, unit, 5 * usual / unit


@dataclass(frozen=True)
class Walk:
    """The habits on their way to the fixed point. An annotator whose last step is reversed slows down."""

    habits: Habits
    pace: Floats
    last: Floats

    @staticmethod
    def start(rows: int) -> "Walk":
        habits = Habits(np.tile([0, 1, np.log(NOISE_GUESS)], (rows, 1)), np.zeros((rows, 3, 3)))
        return Walk(habits, np.full(rows, PACE), np.zeros((rows, 3)))

    def towards(self, target: Habits, drift: Floats, crowd: Crowd) -> "Walk":
        step = target.mean - self.habits.mean
        step[:, 2] = np.clip(step[:, 2], -2, 2)
        turned = np.sum(step * self.last, axis=1) < -1e-9
        pace = np.where(turned, self.pace * 0.6, np.minimum(self.pace * 1.1, PACE))
        mean = self.habits.mean + pace[:, None] * step
        # Labels alone cannot fix the level and spread, so hold the careful at 0 and 1.
        mean[:, 1] /= np.clip(1 + drift[1], 0.5, 2)
        mean[:, 0] -= drift[0] * mean[:, 1]
        mean[:, 2] = np.maximum(mean[:, 2], np.log(crowd.noise * QUIETEST))
        change = (pace / PACE)[:, None, None] * (target.covariance - self.habits.covariance)
        return Walk(Habits(mean, self.habits.covariance + change), pace, step)
