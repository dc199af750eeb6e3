"""The loop that alternates between items and annotators."""

from functools import partial

import numpy as np

from crowdwise.data.table import Evidence, Floats, Ints
from crowdwise.models.linear import fitting_design
from crowdwise.models.numbers.crowd import NOISE_GUESS, initial_crowd, judge, learn_crowd
from crowdwise.models.numbers.exchange import Exchange
from crowdwise.models.numbers.habits import likelihood, messages, misses, strays, tally
from crowdwise.models.numbers.leap import Trail
from crowdwise.models.numbers.pooled_prior import Pool
from crowdwise.models.numbers.posterior import NumberPosterior
from crowdwise.models.numbers.regression import Shape, refined, regress
from crowdwise.models.numbers.restraint import Restraint
from crowdwise.models.numbers.standardised import Standardised, standardised
from crowdwise.models.numbers.units import variety
from crowdwise.models.numbers.values import Guess, Normal, ValuePrior, exceptional, learn_prior
from crowdwise.models.numbers.walk import Walk

EXPLAINED_GUESS = 0.3
"""The share of the labels' variance that the features are expected to explain."""
UNEXPLAINED_GUESS = 3.0
"""τ² as a multiple of the typical noise variance, where there is no overlap to tell them apart."""
LEAST_VARIANCE = 0.15
"""The values vary by at least this share of what an annotator's answers do. Without a floor, people who
always give the same answer could pass for the careful ones, on items that are all alike."""
WEIGHT_FREEDOM = 3.0
"""The prior on each weight is a Student-t, so that a few strong features can stand out from many weak."""
TOLERANCE = 2e-3
"""The largest change in an iteration that counts as none, in sds of the labels."""
MAX_ITERATIONS = 300
MANY_LABELS = 200_000
SAMPLE = 0.25
ROUGH = 0.02
ROUGH_ITERATIONS = 30
"""A fit to so many labels starts from one to this share of the items, which has a tolerance and a limit of
its own. The early iterations, which cannot use the full precision, then cost little."""


def fit_numbers(
    evidence: Evidence, tolerance: float = TOLERANCE, max_iterations: int = MAX_ITERATIONS
) -> NumberPosterior:
    """The model in which annotators err independently, and gold is one more of them."""
    return settle(evidence, standardised(evidence), Restraint(), tolerance, max_iterations)


def settle(
    evidence: Evidence,
    given: Standardised,
    restraint: Restraint,
    tolerance: float = TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
) -> NumberPosterior:
    labels, seen, unit = given.labels, given.seen, given.unit
    count, size = labels.per_annotator(), labels.n_annotators
    ordinary = np.append(np.full(size - 1, unit.bulk / unit.sd), np.inf)
    rough = None
    if len(labels) >= MANY_LABELS and not count[-1]:
        rough = _start_from(settle(evidence, given.sample(SAMPLE), restraint, ROUGH, ROUGH_ITERATIONS))
    design = fitting_design(evidence.features, seen)
    length = float(np.einsum("ij,ij->", design[:, 1:], design[:, 1:])) / max(len(seen), 1)
    weight_guess = EXPLAINED_GUESS / max(length, 1.0)
    usual, liveliness = variety(given.parted()[0])
    least = LEAST_VARIANCE * usual

    # Those whose answers hardly vary start with a scale near 0.
    walk, weights, unexplained = rough or (
        Walk.start(np.minimum(3 * liveliness, 1), initial_crowd()),
        Pool(weight_guess, np.ones(design.shape[1] - 1), WEIGHT_FREEDOM),
        1 - NOISE_GUESS,
    )
    exchange = Exchange(labels, restraint.ties > 0)
    missed = partial(misses, exchange.blocks, exchange.known, walk.habits, ordinary)
    sent = messages(missed(), walk.habits, tally(missed(), size).gaussianity, walk.crowd.noise)
    # Gold waits for one round, until it is known how the crowd's answers translate to it.
    exchange.send(sent, np.append(np.ones(size - 1), 0), Restraint())
    blank = Normal(np.broadcast_to(0.0, len(seen)), np.broadcast_to(1.0, len(seen)))
    prior = ValuePrior(weights, unexplained, exceptional(blank, exchange.said, blank.mean))
    before: list[Floats] = []
    last: tuple[Floats, Shape] | None = None
    trail = Trail.start(len(labels))
    for iteration in range(1, max_iterations + 1):
        regression, shape = refined(design, exchange.said, prior, last)
        # With no features a new shape costs no more than the test of the old one.
        predicted, last = regression.from_others, (regression.mean, shape) if design.shape[1] > 1 else None
        del shape
        listen = partial(exchange.listen, predicted)
        tallied, face_value = exchange.weigh(misses(exchange.blocks, listen, walk.habits, ordinary))
        missed = partial(misses, exchange.blocks, exchange.known, walk.habits, ordinary)
        if iteration > 1:
            restraint = restraint.after(tallied.trust)
        kinds = judge(walk.crowd, restraint.shown(likelihood(tallied, walk.habits)), evidence.elsewhere)

        watched = walk.habits.mean if count[-1] else walk.habits.mean[:-1]
        now = [watched[:, 1], np.log(np.exp(watched[:, 2]) + 1e-4) / 4, exchange.positions(predicted)]
        converged = iteration > 2 and all(
            np.abs(new - old).max(initial=0) < tolerance for new, old in zip(now, before, strict=True)
        )
        if converged or iteration == max_iterations:
            break
        before = now

        firmness = _firmness(exchange.overlap(predicted), count)
        guess = Guess(weight_guess, UNEXPLAINED_GUESS * walk.crowd.noise, firmness, least)
        prior = learn_prior(prior, regression, face_value, tallied.trust, guess)
        walk = walk.towards(kinds.merged(), *learn_crowd(walk.crowd, kinds), count)
        trail, walk, prior = trail.after(walk, prior)
        heard = restraint.heard(walk.habits, count), tallied.gaussianity, walk.crowd.noise
        factors = restraint.factors(messages(missed(), *heard), walk.habits.scale)
        exchange.send(messages(missed(), *heard), factors, restraint)
    del before, now, last, predicted, listen, regression  # Each is as long as the items.
    regression = regress(design, exchange.said, prior)
    dropped = given.dropped + strays(missed(), size)
    return NumberPosterior(
        evidence=evidence,
        centre=unit.centre,
        unit=unit.sd,
        seen=seen,
        labels=labels,
        others=exchange.others,
        said=exchange.said,
        values=regression.from_others.times(exchange.said),
        regression=regression,
        prior=prior,
        habits=walk.habits,
        kinds=kinds,
        strays=dropped,
        crowd=walk.crowd,
        converged=converged,
        iterations=iteration,
    )


def _start_from(rough: NumberPosterior) -> tuple[Walk, Pool, float]:
    return Walk.resumed(rough.habits, rough.crowd), rough.prior.weights, rough.unexplained


def _firmness(overlap: float, labels: Ints) -> float:
    """The precision of the prior on log τ², which is weak once items have second opinions.

    Without them only τ² + noise is known, and each annotator's fitted noise would pull τ² a little towards 0.
    """
    annotators = max(int(np.count_nonzero(labels)), 1)
    return 0.25 + 0.7 * annotators * float(np.exp(-4 * overlap / annotators))
