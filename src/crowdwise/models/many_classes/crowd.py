"""One pass over the annotators: each is judged by the others, and then says what their votes mean."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdwise.data.table import Floats, total
from crowdwise.models.classes.habits import concentration, expected_skill, mixture_shares
from crowdwise.models.classes.votes import Votes, normalised
from crowdwise.models.many_classes.levels import FIRST_SHARES, GUESSED, LURED, LURES, MIXES
from crowdwise.models.many_classes.shares import smoothed

CONFORMITY, FIRST_CONFORMITY = np.array([1.0, 30.0, 3000.0]), np.array([0.1, 0.2, 0.7])
"""Concentrations of an annotator's guess around the crowd's, and their expected shares among annotators."""


@dataclass(frozen=True)
class Crowd:
    """`shares` are of the levels in the crowd, and `skill` is levels x annotators.

    The rest have a column for each vote. `guessed` is its share as a guess. Its likelihood comes from its
    `chances` under the three ways of answering, over its `blind` ones. Its `messages` are what it adds to the
    log odds of its answer, as the class and as the lure.
    """

    shares: Floats
    skill: Floats
    conformity: Floats
    guessed: Floats
    chances: Floats
    blind: Floats
    messages: Floats

    @classmethod
    def first(cls, votes: Votes) -> Self:
        """Any answer may be a guess, so that someone who always says the same starts with little say."""
        skill = np.tile(FIRST_SHARES[:, None], votes.n_annotators)
        conformity, even = np.full(votes.n_annotators, CONFORMITY[1]), np.ones((3, len(votes)))
        guess = np.maximum(
            _guesses(votes, votes.share, conformity[None], votes.answer_shares[votes.answer])[0],
            1 / votes.n_classes,
        )
        messages = _messages((MIXES @ FIRST_SHARES)[:, None], guess)
        return cls(FIRST_SHARES, skill, conformity, votes.share, even, even, messages)

    def updated(self, votes: Votes, others: Floats, usual: Floats) -> Self:
        """`others` is of `messages.left_out`, and `usual` is how common each vote's answer is as a class.

        A vote that stands alone is judged only by what the features add to that.
        """
        levels = np.vstack([self.conformity, np.tile(CONFORMITY[:, None], votes.n_annotators)])
        (guess, *tried), alone = _guesses(votes, self.guessed, levels, usual), votes.alone
        chances, blind = np.vstack([others[:GUESSED], guess]), np.ones((3, len(votes)))
        chances[LURED, alone] = usual[alone]
        blind[:, alone] = usual[alone], usual[alone], guess[alone]
        skill, mix = _judged(votes, _expected(votes, self.shares), chances, blind)
        rest = np.einsum("al,al->l", mix[:GUESSED], chances[:GUESSED])
        fits = votes.per_annotator(np.log(rest + mix[GUESSED] * tried) * votes.share)
        guessed = mix[GUESSED] * guess / (rest + mix[GUESSED] * guess)
        guessed[alone] = mix[GUESSED, alone]
        return type(self)(
            mixture_shares(skill / self.shares[:, None], self.shares, FIRST_SHARES),
            skill,
            concentration(fits, CONFORMITY, FIRST_CONFORMITY),
            votes.share * guessed,
            chances,
            blind,
            _messages(mix, guess),
        )


def _expected(votes: Votes, shares: Floats) -> Floats:
    """The log prior of the levels, with what other questions have shown."""
    by_knows = shares.reshape(-1, len(LURES)).sum(axis=1)
    shown = expected_skill(votes, by_knows) - np.log(by_knows)[:, None]
    return np.log(shares)[:, None] + np.repeat(shown, len(LURES), axis=0)


def _judged(votes: Votes, prior: Floats, chances: Floats, blind: Floats) -> tuple[Floats, Floats]:
    """Each annotator's posterior over the levels, and for each vote the three chances without that vote."""

    def likelihood(entries: slice) -> Floats:
        found, share = (MIXES.T @ chances[:, entries]) / (MIXES.T @ blind[:, entries]), votes.share[entries]
        found[:, share < 1] **= share[share < 1]
        return found

    fits, mix = np.zeros((len(prior), votes.n_annotators)), np.empty(chances.shape)
    for block in votes.blocks():
        fits[:, block.annotators.keys] += block.annotators.sums(np.log(likelihood(block.entries)))
    skill = normalised(prior + fits)
    for block in votes.blocks():
        own = block.annotators.spread(skill[:, block.annotators.keys], np.float64)
        mix[:, block.entries] = MIXES @ (own / likelihood(block.entries))
    return skill, mix / mix.sum(axis=0)


def _guesses(votes: Votes, guessed: Floats, conformity: Floats, usual: Floats) -> Floats:
    """For each row of `conformity`, the chance of each vote as a guess, learned without it.

    In the crowd's guess, nobody has more than one say for a class. As far as no second opinions can check
    it, it is as is `usual` for the classes, or even guesses would explain the rare ones away.
    """
    cell = np.cumsum(np.diff(votes.cell, prepend=-1) > 0) - 1
    own, weight = total(cell, guessed, 0)[cell], conformity[:, votes.annotator]
    counts = smoothed(total(votes.answer, guessed / np.maximum(own, 1), votes.n_classes))
    crowd = (counts[votes.answer] - np.minimum(own, 1)) / counts.sum()
    crowd += len(votes.alone) / max(len(votes), 1) * (usual - crowd)
    every = total(votes.annotator, guessed, 0)[votes.annotator]
    return (own - guessed + weight * crowd) / (every - guessed + weight)


def _messages(mix: Floats, guess: Floats) -> Floats:
    return np.log1p(mix[:GUESSED] / (mix[GUESSED] * guess))
