"""How each annotator turns true classes into answers.

An annotator's confusion table lies near a point on a path through four anchors:

    −1 backwards ── 0 their own guess, whatever the item ── 1 the crowd's usual confusion ── 2 flawless

That point is their `skill`, one of a few levels whose shares in the crowd are learned. Each row of their own
table is then Dirichlet around it. So a few labels place a newcomer, and many reveal any table at all.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri

from crowdwise.data.table import Floats
from crowdwise.models.classes.votes import Votes, normalised

SKILLS = np.array([-0.95, -0.6, 0, 0.3, 0.55, 0.8, 1, 1.35, 1.7, 1.95])
FIRST_SHARES = np.array([0.015, 0.015, 0.1, 0.07, 0.1, 0.15, 0.2, 0.17, 0.12, 0.06])
SHARES_WEIGHT = 6.0
"""The shares expected of any crowd, and how many annotators that expectation counts as."""
USUAL_SKILL = 0.75
"""The share of answers that the usual annotator is expected to know, and not guess."""
USUAL_WEIGHT = 10.0
"""Labels, for each class, that the prior on a row of the usual confusion counts as."""
CONFORMITY = np.array([1.0, 8.0, 100.0])
FIRST_CONFORMITY = np.array([0.15, 0.35, 0.5])
"""Concentrations of an annotator's guess around the crowd's, and their expected shares among annotators."""
FIRMNESS = np.array([3.0, 15.0, 75.0, 400.0])
FIRST_FIRMNESS = np.array([0.05, 0.25, 0.35, 0.35])
"""Concentrations of the Dirichlet rows, and their expected shares among annotators."""

BACKWARDS, GUESS, USUAL, FLAWLESS = range(4)


def anchor_weights(skills: Floats) -> Floats:
    """Anchors x skills."""
    return np.stack([np.interp(skills, [-1, 0, 1, 2], corner) for corner in np.eye(4)])


MIXES = anchor_weights(SKILLS)


@dataclass(frozen=True)
class Habits:
    """What is believed of the crowd and of each annotator.

    shares: of each level of skill in the crowd. usual: true class x answer.
    skill: levels x annotators, the posterior. firmness, conformity: for each annotator.
    guessed: annotators x answers, how many of their votes were guesses.
    believed: true class x annotator x answer, how many of their votes fell there.
    """

    shares: Floats
    usual: Floats
    skill: Floats
    firmness: Floats
    conformity: Floats
    guessed: Floats
    believed: Floats

    @classmethod
    def first(cls, votes: Votes) -> Self:
        """Any answer may be a guess, so that someone who always says the same starts with little say."""
        return cls(
            FIRST_SHARES,
            expected_confusion(votes),
            np.tile(FIRST_SHARES[:, None], votes.n_annotators),
            np.full(votes.n_annotators, FIRMNESS[-1]),
            np.full(votes.n_annotators, CONFORMITY[1]),
            votes.answer_counts,
            np.zeros((votes.n_classes, votes.n_annotators, votes.n_classes)),
        )

    def crowd_guess(self, votes: Votes) -> Floats:
        """Each annotator has at most one say in it, so that no prolific one sets it."""
        counts = self.guessed
        crowd = 5 * expected_guess(votes) + (1 / (counts.sum(axis=1) + 5)) @ counts
        return crowd / crowd.sum()

    def guesses(self, votes: Votes) -> Floats:
        """Annotators x answers."""
        counts = self.guessed + np.outer(self.conformity, self.crowd_guess(votes))
        return counts / counts.sum(axis=1, keepdims=True)

    def tables(self, mix: Floats, guess: Floats) -> Floats:
        """True class x annotator x answer, for weights `mix` (anchors x annotators) on the anchors."""
        same = np.eye(len(self.usual))
        anchors = np.stack([(1 - same) / (len(same) - 1), 0 * same, self.usual, same])
        return mix.T @ anchors.transpose(1, 0, 2) + mix[GUESS][:, None] * guess

    def confusion(self, votes: Votes) -> Floats:
        """Each annotator's expected table: true class x annotator x answer."""
        counts = self.believed + self.firmness[:, None] * self.tables(MIXES @ self.skill, self.guesses(votes))
        return counts / counts.sum(axis=2, keepdims=True)


def expected_skill(votes: Votes, shares: Floats) -> Floats:
    """Levels x annotators, or one column for all: the log prior, with what other questions have shown."""
    if (known := votes.elsewhere) is None:
        return np.log(shares)[:, None]
    place = ndtri((np.cumsum(shares) - shares / 2) / shares.sum())[:, None]
    return np.log(shares)[:, None] + (place * known.skill - place**2 * known.explained / 2) / (
        1 - known.explained
    )


def mixture_shares(likelihood: Floats, shares: Floats, expected: Floats) -> Floats:
    """A few EM steps on the shares of a mixture, given levels x annotators likelihoods."""
    for _ in range(5):
        shares = shares * (likelihood @ (1 / (shares @ likelihood))) + SHARES_WEIGHT * expected
        shares /= shares.sum()
    return shares


def concentration(fits: Floats, levels: Floats, expected: Floats) -> Floats:
    """For each annotator, from the log chance that each level gives their votes, each left out in turn.

    Predicting each vote from all the others counts every pair of them twice, hence the half.
    """
    likelihood = normalised(fits / 2)
    weights = likelihood * mixture_shares(likelihood, expected, expected)[:, None]
    return np.exp(np.log(levels) @ weights / weights.sum(axis=0))


def expected_confusion(votes: Votes) -> Floats:
    return USUAL_SKILL * np.eye(votes.n_classes) + (1 - USUAL_SKILL) * expected_guess(votes)


def expected_guess(votes: Votes) -> Floats:
    """Even, if second opinions can check that. If not, even guesses would explain a rare class away."""
    unchecked = len(votes.alone) / max(len(votes), 1)
    return unchecked * votes.answer_shares + (1 - unchecked) / votes.n_classes
