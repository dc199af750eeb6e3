"""What annotators and items tell each other, and how each vote looks to everybody but its own voice."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from crowdwise.data.blocks import blocks
from crowdwise.data.table import Bools, Floats, Ints, picked
from crowdwise.models.classes.habits import BACKWARDS, FLAWLESS, GUESS, USUAL, Habits
from crowdwise.models.classes.packed import Packed
from crowdwise.models.classes.teams import Block
from crowdwise.models.classes.votes import Votes, normalised

HUGE = 2**24
"""With more votes x classes, they are stored to three digits."""
Stored = Floats | Packed


@dataclass(frozen=True)
class Messages:
    """For each vote: its `chance` under each true class, its share as a guess, and its share of each true
    class. These are most of a fit's memory, so a pass overwrites them."""

    chance: Stored
    guessed: Stored
    believed: Stored

    @classmethod
    def first(cls, votes: Votes) -> Self:
        shape = votes.n_classes, len(votes)
        empty = Packed if len(votes) * votes.n_classes > HUGE else partial(np.zeros, dtype=votes.real)
        messages = cls(empty(shape), empty(shape[1:]), empty(shape))
        for some in blocks(len(votes)):
            messages.guessed[some] = votes.share[some]
        return messages


def weighed_logs(votes: Votes, chance: Stored, entries: slice | Ints) -> Floats:
    logs = np.log(chance[:, entries])
    if votes.is_split:
        logs *= votes.say[entries].astype(votes.real)
    return logs


@dataclass(frozen=True)
class Heard:
    """Log likelihoods of each class: from all the labels on each item, and from each of the `voices`."""

    items: Floats
    voices: Floats

    @classmethod
    def of(cls, votes: Votes, chance: Stored) -> Self:
        sizes = len(votes.seen), votes.voice.max() + 1 if votes.is_split else 1
        items, voices = (np.zeros((votes.n_classes, size), votes.real) for size in sizes)
        for some in blocks(len(votes)):
            logs = weighed_logs(votes, chance, some)
            _add(items, votes.item[some], logs)
            if votes.is_split:
                rows = np.flatnonzero(votes.voice[some])
                _add(voices, votes.voice[some][rows], picked(logs, rows))
        return cls(items, voices)

    def logs(self, votes: Votes, logits: Floats | float) -> Floats:
        """Classes x items seen, from their labels, their gold and the `logits` of their features."""
        return votes.add_gold(np.add(logits, self.items, dtype=votes.real))

    def beliefs(self, votes: Votes, logits: Floats | float = 0) -> Floats:
        beliefs = self.logs(votes, logits)
        for some in blocks(len(votes.seen)):
            beliefs[:, some] = normalised(beliefs[:, some])
        return beliefs


def _add(sums: Floats, places: Ints, rows: Floats) -> None:
    places = places.astype(np.intp)
    for into, row in zip(sums, rows, strict=True):
        np.add.at(into, places, row)


@dataclass(frozen=True)
class Look:
    """A block of votes, with a column for each.

    `others` is the belief about its item from everything else, `usual` the usual confusion's chance of its
    answer under each class, and `answer` the place of that answer in such a table. `chances` is the answer's
    chance under each anchor. Those of the votes that stand `alone` are divided by their `blind` chances.
    """

    block: Block
    share: Floats | None
    others: Floats
    usual: Floats
    answer: Ints
    guessed: Floats
    chances: Floats
    alone: Ints
    blind: Floats

    def likelihood(self, mixes: Floats) -> Floats:
        """Skills x votes, for the anchors' weights `mixes` of each skill."""
        mixes = mixes.T.astype(self.chances.dtype)
        likelihood = mixes @ self.chances
        if len(self.alone):
            likelihood[:, self.alone] /= mixes @ self.blind
        if self.share is not None:
            parts = np.flatnonzero(self.share < 1)
            likelihood[:, parts] **= self.share[parts]
        return likelihood

    def weighed(self, rows: Floats) -> Floats:
        return rows if self.share is None else rows * self.share

    def path(self, mix: Floats) -> Floats:
        """Each vote's chance under each true class by skill alone, for the anchors' weights `mix`."""
        path, wrong = mix[USUAL] * self.usual, mix[BACKWARDS] / (len(self.usual) - 1)
        path += mix[GUESS] * self.chances[GUESS] + wrong
        np.add.at(path.ravel(), self.answer, mix[FLAWLESS] - wrong)
        return path


@dataclass(frozen=True)
class Scene:
    """All that a vote is judged against. `everything` is the log belief about each item seen."""

    votes: Votes
    habits: Habits
    chance: Stored
    guessed: Stored
    voices: Floats
    everything: Floats

    @classmethod
    def of(
        cls, votes: Votes, habits: Habits, chance: Stored, guessed: Stored, heard: Heard, logits: Floats
    ) -> Self:
        return cls(votes, habits, chance, guessed, heard.voices, heard.logs(votes, logits))

    def others(self, entries: slice | Ints) -> Floats:
        """Classes x votes: the belief about each one's item, without its voice."""
        votes = self.votes
        logs, own = picked(self.everything, votes.item[entries]), weighed_logs(votes, self.chance, entries)
        if votes.is_split:
            rows = np.flatnonzero(votes.voice[entries])
            own[:, rows] = picked(self.voices, votes.voice[entries][rows])
        logs -= own
        return normalised(logs)

    def look(self, block: Block) -> Look:
        votes, real, entries = self.votes, self.votes.real, block.entries
        others, guessed = self.others(entries), self.guessed[entries].astype(real)
        answer = votes.answer[entries] * np.intp(len(guessed)) + np.arange(len(guessed))
        usual = block.cells.spread(self.habits.usual[:, block.cells.keys % votes.n_classes], real)
        chances = np.empty((4, len(guessed)), real)
        chances[FLAWLESS] = right = picked(others.ravel(), answer)
        chances[BACKWARDS] = (1 - right) / (votes.n_classes - 1)
        chances[GUESS] = self.guess(block, guessed, self.habits.conformity[block.annotators.keys])
        chances[USUAL] = np.einsum("kl,kl->l", others, usual)
        alone = votes.alone[block.alone] - entries.start
        share = votes.share[entries].astype(real) if votes.is_split else None
        blind = self._blind(block, alone, chances) if len(alone) else chances[:, :0]
        return Look(block, share, others, usual, answer, guessed, chances, alone, blind)

    def guess(self, block: Block, guessed: Floats, conformity: Floats) -> Floats:
        """The chance of each vote as a guess, learned without it. `conformity` is of the block's
        annotators."""
        (who, answer), real = np.divmod(block.cells.keys, self.votes.n_classes), self.votes.real
        weight = conformity[block.annotators.keys.searchsorted(who)]
        counts = self.habits.guessed[who, answer] + weight * self._crowd_guess[answer]
        sums = block.annotators.spread(self._guess_counts[block.annotators.keys] + conformity, real)
        return (block.cells.spread(counts, real) - guessed) / (sums - guessed)

    @cached_property
    def _crowd_guess(self) -> Floats:
        return self.habits.crowd_guess(self.votes)

    @cached_property
    def _guess_counts(self) -> Floats:
        return self.habits.guessed.sum(axis=1)

    def _blind(self, block: Block, alone: Ints, chances: Floats) -> Floats:
        """The chances of votes that stand alone, given only how common each class is among them.

        Otherwise the mere frequency of an answer would decide who is skilled, and a rare class would pass for
        noise. It may still show that someone is not backwards.
        """
        (common, contrary), answer = self._among_alone, self.votes.answer[block.entries][alone]
        right, backwards = common[answer], contrary[self.votes.annotator[block.entries][alone]]
        first = np.where(backwards, (1 - right) / (len(common) - 1), right)
        return np.stack([first, chances[GUESS, alone], (common @ self.habits.usual)[answer], right])

    @cached_property
    def _among_alone(self) -> tuple[Floats, Bools]:
        """How common each class is, and whether each annotator's answers suit a backwards one better."""
        votes, common = self.votes, np.zeros(self.votes.n_classes)
        for block in votes.blocks():
            if len(alone := votes.alone[block.alone]):
                common += self.others(alone).sum(axis=1) / len(votes.alone)
        odds = np.log((1 - common) / (len(common) - 1) / common)[votes.answer[votes.alone]]
        return common, np.bincount(votes.annotator[votes.alone], odds, votes.n_annotators) > 0
