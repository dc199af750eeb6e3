"""What the votes say of an item's class and lure, and what the others say of each vote."""

from dataclasses import dataclass

import numpy as np

from crowdwise.data.blocks import slices
from crowdwise.data.table import Floats, Ints, picked
from crowdwise.models.classes.votes import Votes
from crowdwise.models.many_classes.candidates import Candidates
from crowdwise.models.many_classes.levels import KNOWN, LURED


@dataclass(frozen=True)
class Expected:
    """Of each item seen, before its labels. `prior` has a row for each candidate, and one for all the rest.

    `lures` is slots x slots x items, for a candidate as the class. Any other class has the `stray` ones.
    """

    prior: Floats
    lures: Floats
    stray: Floats

    def select(self, items: Ints) -> "Expected":
        return Expected(*(picked(part, items) for part in (self.prior, self.lures, self.stray)))

    def joint(self, said: Floats) -> Floats:
        """Class x lure x item, where the last of each stands for all the others.

        `said` is 2 x slots x items: what the votes add to the log odds of each candidate as the class and as
        the lure.
        """
        lures = np.concatenate([self.lures, self.stray[None]])
        logs = np.empty((len(lures), len(lures), lures.shape[2]))
        with np.errstate(divide="ignore"):
            logs[:, :-1] = np.log(lures) + said[LURED]
            logs[:, -1] = np.log(np.maximum(1 - lures.sum(axis=1), 1e-6))
            logs += np.log(self.prior)[:, None]
        logs[:-1] += said[KNOWN][:, None]
        logs -= logs.max(axis=(0, 1))
        joint = np.exp(logs, out=np.zeros_like(logs), where=logs > -300)
        joint /= joint.sum(axis=(0, 1))
        return joint


def heard(votes: Votes, candidates: Candidates, messages: Floats) -> Floats:
    """2 x slots x items seen, from the two `messages` of each vote."""
    return np.stack([candidates.sums(votes.item, row, len(votes.seen)) for row in messages])


def left_out(votes: Votes, candidates: Candidates, expected: Expected, messages: Floats) -> Floats:
    """Three rows. For each vote, without its voice: the chance that its answer is the class, the chance that
    it is the lure, and how far the item's probabilities are from its prior, in total variation."""
    said, slots, found = (
        heard(votes, candidates, messages),
        len(candidates.classes),
        np.empty((3, len(votes))),
    )
    voices = np.stack([candidates.sums(votes.voice, row, votes.voice.max(initial=0) + 1) for row in messages])
    for some in slices(len(votes), 8 * (slots + 1) ** 2):
        item, slot, voice = votes.item[some], candidates.slot[some], votes.voice[some]
        own = np.where(
            voice > 0, picked(voices, voice), messages[:, None, some] * (np.arange(slots)[:, None] == slot)
        )
        before, column = expected.select(item), np.arange(len(item))
        joint = _with_gold(before, votes.truth[item]).joint(picked(said, item) - own)
        belief = joint.sum(axis=1)
        found[:2, some] = (slot < slots) * np.stack([belief[slot, column], joint.sum(axis=0)[slot, column]])
        found[2, some] = np.abs(belief - before.prior).sum(axis=0) / 2
    return found


def believed(expected: Expected, truth: Ints, said: Floats) -> tuple[Floats, Floats]:
    """Of each item's class, and of each pair of its candidates as class and lure."""
    beliefs, pairs = np.empty(expected.prior.shape), np.empty(expected.lures.shape)
    for some in slices(len(truth), 8 * len(beliefs) ** 2):
        joint = _with_gold(expected.select(np.arange(*some.indices(len(truth)))), truth[some]).joint(
            said[..., some]
        )
        beliefs[:, some], pairs[..., some] = joint.sum(axis=1), joint[:-1, :-1]
    return beliefs, pairs


def _with_gold(expected: Expected, truth: Ints) -> Expected:
    prior = np.where(truth >= 0, np.eye(len(expected.prior), 1), expected.prior)
    return Expected(prior, expected.lures, expected.stray)
