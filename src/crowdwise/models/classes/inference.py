"""The loop that fits the annotators' habits and the regression."""

from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from crowdwise.data.blocks import blocks
from crowdwise.data.table import Bools, Evidence, Floats, Ints
from crowdwise.models.classes.habits import Habits
from crowdwise.models.classes.messages import Heard, Messages, Scene
from crowdwise.models.classes.passes import DAMPING, counted, first_messages, from_tables, updated
from crowdwise.models.classes.posterior import ClassPosterior
from crowdwise.models.classes.regression import Regression
from crowdwise.models.classes.votes import LARGE, Votes
from crowdwise.models.linear import fitting_design

MOST_ROUNDS = 100
PASSES = 3
"""Over the annotators, for each update of the regression."""
TOLERANCE = 2e-3
"""The fit has settled when a round moves the items' probabilities by less than this, in root mean square."""
DRIFT, LEAST_GAIN = 2e-2, 1e-4
"""Or by less than DRIFT, while the mean log chance of a left-out vote gains less than LEAST_GAIN. A sharper
usual confusion with less skill all round fits about as well, and a large crowd slides that way for long."""
SAMPLED_EACH = 10
"""A large crowd starts from a sample of its items, with at least so many votes for the average annotator."""
LEFT_TO_GO = 5e-3
"""A large crowd has settled once further passes, shrinking as the last did, would add up to less."""
FEWEST_TO_LEAD = 5
"""Fewer trusted answers do not choose where the fit starts, for another start can end somewhere else."""
LEAST_BACKING = 0.25
"""Gold renames the classes only if so many annotators call them by its names, for each one who does not."""


def fit_classes(evidence: Evidence) -> ClassPosterior:
    """The model in which annotators err independently, and all trusted answers are taken for a sample."""
    return _fitted(evidence, Votes.of(evidence), np.ones(len(evidence.gold), bool), gold_leads=True)


def fit_votes(evidence: Evidence, votes: Votes) -> ClassPosterior:
    """The same for any voices, and wary of gold, which may have been picked where the crowd was wrong."""
    return _fitted(evidence, votes, evidence.gold.audited, len(evidence.gold) >= FEWEST_TO_LEAD)


def _fitted(evidence: Evidence, votes: Votes, sampled: Bools, gold_leads: bool) -> ClassPosterior:
    wanted = max(LARGE // 4, len(votes) // 32, SAMPLED_EACH * votes.n_annotators)
    sample = votes.thinned(wanted) if len(votes) > max(LARGE, 2 * wanted) else votes
    # A sample may hold too little of a rare class to show that anybody knows it.
    if (
        2 * len(sample) < len(votes)
        and not (start := _fitted(evidence, sample, sampled, gold_leads)).is_blind
    ):
        return _polished(start, votes)
    first = votes if gold_leads else replace(votes, truth=np.full_like(votes.truth, -1))
    posterior = _settled(evidence, votes, first_messages(first))
    order = _meant_classes(posterior, sampled)
    if np.any(order != np.arange(votes.n_classes)):
        posterior = _settled(evidence, votes, from_tables(votes, posterior.confusion[order]))
    if posterior.is_blind and not len(evidence.gold):
        # Any shares of the classes then fit as well as any other, and the fit has drifted to even ones.
        design = fitting_design(evidence.features, votes.seen)
        return replace(posterior, regression=Regression.first(design, votes.answer_shares))
    return posterior


def _settled(evidence: Evidence, votes: Votes, messages: Messages) -> ClassPosterior:
    design = fitting_design(evidence.features, votes.seen)
    habits, regression = Habits.first(votes), Regression.first(design, votes.answer_shares)
    heard, rounds, settled, fit = Heard.of(votes, messages.chance), 0, not len(votes.seen), -np.inf
    beliefs = heard.beliefs(votes)
    while not settled and rounds < MOST_ROUNDS:
        rounds, fit_before, variance = rounds + 1, fit, regression.variance
        for turn in range(PASSES):
            scene = Scene.of(votes, habits, messages.chance, messages.guessed, heard, regression.logits)
            habits, fit = updated(scene, messages, refit=turn == PASSES - 1)
            heard = Heard.of(votes, messages.chance)
        regression = regression.updated(design, heard.beliefs(votes))
        before, beliefs = beliefs, heard.beliefs(votes, regression.logits)
        settled = _still(_moved(before, beliefs), fit - fit_before) and _kept(variance, regression)
    return ClassPosterior(
        evidence, votes, habits, regression, messages.chance, messages.guessed, heard, settled, rounds
    )


def _polished(start: ClassPosterior, votes: Votes) -> ClassPosterior:
    """Most passes go to learning what the crowd is like, for which the fit to a sample of the items does.

    What is left is to judge each annotator by all their votes, and a few single passes do that.
    """
    design = fitting_design(start.evidence.features, votes.seen)
    regression = start.regression.applied(design, len(start.votes.seen))
    messages = from_tables(votes, start.confusion)
    heard, rounds, settled, moved, fit = Heard.of(votes, messages.chance), 0, False, 0.0, 0.0
    beliefs = heard.beliefs(votes, regression.logits)
    habits = counted(votes, start.habits, messages, beliefs)
    while not settled and rounds < MOST_ROUNDS:
        scene = Scene.of(votes, habits, messages.chance, messages.guessed, heard, regression.logits)
        fit_before, (habits, fit) = (
            fit,
            updated(scene, messages, rounds % PASSES == 0, DAMPING if rounds else 0),
        )
        del scene, heard
        heard, rounds, variance = Heard.of(votes, messages.chance), rounds + 1, regression.variance
        regression = regression.updated(design, heard.beliefs(votes))
        shares = beliefs.sum(axis=1)
        before, moved = moved, _moved(beliefs, beliefs := heard.beliefs(votes, regression.logits))
        still = _still(PASSES * moved, PASSES * (fit - fit_before)) or moved**2 < LEFT_TO_GO * (
            before - moved
        )
        # A rare class is lost in a root mean square.
        still &= np.allclose(beliefs.sum(axis=1), shares, rtol=0.02, atol=1)
        settled = rounds > 1 and still and _kept(variance, regression)
    settled, rounds = settled and start.converged, rounds + start.iterations
    return ClassPosterior(
        start.evidence, votes, habits, regression, messages.chance, messages.guessed, heard, settled, rounds
    )


def _moved(before: Floats, now: Floats) -> float:
    squares = sum(float(np.sum((now[:, some] - before[:, some]) ** 2)) for some in blocks(now.shape[1]))
    return (squares / now.shape[1]) ** 0.5


def _still(moved: float, gain: float) -> bool:
    return moved < (DRIFT if gain < LEAST_GAIN else TOLERANCE)


def _kept(variance: Floats, regression: Regression) -> bool:
    return np.allclose(regression.variance, variance, rtol=0.05, atol=0)


def _meant_classes(posterior: ClassPosterior, sampled: Bools) -> Ints:
    """For each class, the fitted class that the annotators and the gold call by its name.

    The labels fit as well if the classes trade names, so a sharp minority that answers backwards can lead
    the whole fit astray. Here each annotator has one say, and each gold answer about two. Answers that
    are not `sampled` need backing: a list of the crowd's mistakes makes everybody look backwards.
    """
    votes, labels = posterior.votes, posterior.votes.labels.per_annotator()
    leaning = posterior.confusion - posterior.confusion.mean(axis=0)
    say = labels / (labels + 10) / (leaning.max(axis=(0, 2)) + 0.05)
    names, gold = np.arange(votes.n_classes), posterior.evidence.gold.value.astype(np.int64)

    def best(counted: Bools) -> Ints:
        support = np.einsum("j,kjy->yk", say, leaning)
        np.add.at(support, gold[counted], 4 * posterior.without_gold[0].T[counted])
        return linear_sum_assignment(support + np.eye(votes.n_classes) / 4, maximize=True)[1]

    wary, trusting = best(sampled), best(np.ones(len(gold), bool))
    backing = say * (leaning[trusting, :, names] - leaning[wary, :, names]).sum(axis=0)
    return trusting if backing.clip(0).sum() >= LEAST_BACKING * (-backing).clip(0).sum() else wary
