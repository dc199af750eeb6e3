"""The labels as inference reads them: one vote for each pair of item and annotator."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from crowdwise.data.blocks import blocks
from crowdwise.data.table import (
    Array,
    Bools,
    Elsewhere,
    Evidence,
    Floats,
    Gold,
    Ints,
    Labels,
    distinct,
    total,
)
from crowdwise.models.classes.teams import Block, Team, form_teams

IMPOSSIBLE = -1e4
"""The log likelihood of a class that gold rules out. It is finite, so that it can be subtracted."""
LARGE = 2**18
"""With more entries, they are worked on in single precision, and a sample of the items stands in for all
where that is as good."""
MOST_SMOOTHED = 30
"""More classes than this share the imagined answers that so many get."""
GOLDEN_RATIO = (5**0.5 - 1) / 2


def normalised(logs: Floats) -> Floats:
    """Softmax over the first axis."""
    weights = logs - logs.max(axis=0)
    # Smaller numbers than these are slow to multiply.
    np.exp(np.maximum(weights, -600 if weights.itemsize > 4 else -40, out=weights), out=weights)
    weights /= weights.sum(axis=0)
    return weights


def log_sum(logs: Floats, softmax: Floats) -> float:
    """Σ log Σ_k exp(logs_k) over the columns, given their softmax."""
    return float(np.sum(logs.max(axis=0) - np.log(softmax.max(axis=0))))


def totals(group: Ints, rows: Floats, size: int) -> Floats:
    """Sum each row within each of `size` groups."""
    return np.stack([total(group, row, size) for row in rows])


@dataclass(frozen=True)
class Votes:
    """One entry for each distinct (annotator, answer, item), in that order.

    A `voice` is all that one annotator, or one bloc, says of one item. It is left out as a whole. Voices are
    numbered from 1, and an entry with 0 is a voice of its own. `share` is the entry's part of the
    annotator's vote, and `say` its weight: its share, or less in a bloc.

    `item` is a position among the items `seen`: those with a label or gold. `truth` is the gold of each, or
    −1. The integers have 32 bits, and a column that never varies takes no memory.
    """

    labels: Labels
    seen: Ints
    truth: Ints
    item: Ints
    annotator: Ints
    answer: Ints
    voice: Ints
    share: Floats
    say: Floats
    n_classes: int
    elsewhere: Elsewhere | None = None

    @classmethod
    def of(cls, evidence: Evidence) -> Self:
        labels, seen, classes = evidence.labels, evidence.seen(), max(evidence.n_classes, 2)
        keys, count = _counted(_keys(labels, seen, classes))
        columns: Array = np.empty((3, len(keys)), np.int32)
        annotator, answer, item = columns
        for some in blocks(len(keys)):
            cell = keys[some] // len(seen) if len(seen) else keys[some]
            who = cell // classes
            columns[:, some] = who, cell - who * classes, keys[some] - cell * len(seen)
            keys[some] = who * len(seen) + item[some]
        voice, share = _repeats(keys, count)
        truth: Array = np.full(len(seen), -1, np.int32)
        truth[np.searchsorted(seen, evidence.gold.item)] = evidence.gold.value
        return cls(
            labels, seen, truth, item, annotator, answer, voice, share, share, classes, evidence.elsewhere
        )

    def __len__(self) -> int:
        return len(self.item)

    @property
    def n_annotators(self) -> int:
        return self.labels.n_annotators

    @property
    def real(self) -> type[np.floating]:
        return np.float32 if len(self) > LARGE else np.float64

    def thinned(self, entries: float) -> Self:
        """About so many entries: all those of items that are spread evenly, and of the gold."""
        if entries >= len(self):
            return self
        kept = (np.arange(len(self.seen)) * GOLDEN_RATIO % 1 < entries / len(self)) | self.has_gold
        rows, chosen = np.flatnonzero(kept[self.item]), np.zeros(self.labels.n_items, bool)
        chosen[self.seen[kept]] = True
        return replace(
            self,
            labels=self.labels.select(np.flatnonzero(chosen[self.labels.item])),
            seen=self.seen[kept],
            truth=self.truth[kept],
            item=(np.cumsum(kept) - 1).astype(self.item.dtype)[self.item[rows]],
            **{name: getattr(self, name)[rows] for name in ("annotator", "answer", "voice", "share", "say")},
        )

    @cached_property
    def of_label(self) -> Ints:
        """The entry of each label."""
        return distinct(_keys(self.labels, self.seen, self.n_classes))[1]

    @property
    def has_gold(self) -> Bools:
        return self.truth >= 0

    @property
    def gold(self) -> Floats:
        """A log likelihood for every class and seen item."""
        return self.add_gold(np.zeros((self.n_classes, len(self.seen))))

    def add_gold(self, logs: Floats) -> Floats:
        """To classes x items seen, in place."""
        at = np.flatnonzero(self.has_gold)
        logs[:, at] += IMPOSSIBLE * (np.arange(self.n_classes)[:, None] != self.truth[at])
        return logs

    @cached_property
    def alone(self) -> Ints:
        """The entries for items that have no other voice and no gold."""
        voters = np.zeros(len(self.seen), np.int32)
        np.add.at(voters, self.item, np.int32(1))
        if self.is_split:
            sizes = np.bincount(self.voice)[1:]
            np.subtract.at(voters, self.voiced_items, np.maximum(sizes - 1, 0).astype(np.int32))
        lonely = (voters == 1) & ~self.has_gold
        return np.flatnonzero(lonely[self.item] if lonely.any() else [])

    @property
    def voiced_items(self) -> Ints:
        """The item of each voice from 1 on."""
        items = np.zeros(self.voice.max(initial=0) + 1, self.item.dtype)
        items[self.voice] = self.item
        return items[1:]

    @property
    def cell(self) -> Ints:
        """The place of each entry in a flat annotators x answers table."""
        return self.annotator.astype(np.int64) * self.n_classes + self.answer

    @cached_property
    def answer_counts(self) -> Floats:
        """Annotators x answers."""
        return self.per_answer(self.share[None])[0]

    @cached_property
    def answer_shares(self) -> Floats:
        """How common each answer is. Someone who nearly always says the same counts for less."""
        shares = self.variety @ self.answer_counts + 1
        return shares / shares.sum()

    @cached_property
    def variety(self) -> Floats:
        """Of each annotator's answers, next to the most varied one's."""
        counts = self.answer_counts + 0.1 * min(MOST_SMOOTHED / self.n_classes, 1)
        variety = 1 - np.sum((counts / counts.sum(axis=1, keepdims=True)) ** 2, axis=1)
        return variety / variety.max(initial=0)

    @cached_property
    def is_split(self) -> bool:
        """Whether any voice may have several entries."""
        return bool(self.voice.any())

    @cached_property
    def teams(self) -> list[Team]:
        return form_teams(self.annotator, self.answer, self.n_classes, self.alone)

    def blocks(self) -> Iterator[Block]:
        return (block for team in self.teams for block in team)

    def answers_of(self, gold: Gold) -> Ints:
        """For each item seen, its answer in `gold`, or −1."""
        answers = np.full_like(self.truth, -1)
        answers[np.searchsorted(self.seen, gold.item)] = gold.value
        return answers

    def places(self, entries: slice) -> Ints:
        """Of these entries in a flat answers x items table."""
        return self.answer[entries].astype(np.int64) * len(self.seen) + self.item[entries]

    def tally(self, weights: Floats, of_annotator: Floats | None = None) -> Floats:
        """Sum the entries' weights, each times a factor `of_annotator`, into an answers x items table."""
        sums = np.zeros((self.n_classes, len(self.seen)))
        for some in blocks(len(self)):
            factor = 1.0 if of_annotator is None else of_annotator[self.annotator[some]]
            np.add.at(sums.ravel(), self.places(some), weights[some] * factor)
        return sums

    def per_annotator(self, rows: Floats) -> Floats:
        """Sum each row over each annotator's entries, which lie together."""
        sums = np.zeros((len(rows), self.n_annotators))
        for block in self.blocks():
            sums[:, block.annotators.keys] += block.annotators.sums(rows[:, block.entries])
        return sums

    def per_answer(self, rows: Floats) -> Floats:
        """Sum each row into an annotators x answers table."""
        sums = np.zeros((len(rows), self.n_annotators * self.n_classes))
        for block in self.blocks():
            sums[:, block.cells.keys] += block.cells.sums(rows[:, block.entries])
        return sums.reshape(len(rows), self.n_annotators, self.n_classes)


def _keys(labels: Labels, seen: Ints, classes: int) -> Ints:
    position, keys = np.zeros(labels.n_items, np.int32), np.empty(len(labels), np.int64)
    position[seen] = np.arange(len(seen))
    for some in blocks(len(labels)):
        cell = labels.annotator[some] * classes + labels.value[some].astype(np.int64)
        keys[some] = cell * len(seen) + position[labels.item[some]]
    return keys


def _counted(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct keys in order, and the places among them that stand for a further label each."""
    keys.sort()
    again = np.flatnonzero(keys[1:] == keys[:-1])
    return (np.delete(keys, again) if len(again) else keys), again - np.arange(len(again))


def _repeats(pairs: Ints, further: Ints) -> tuple[Array, Floats]:
    """Each entry's voice and share, from its pair of annotator and item."""
    ordered = np.sort(pairs)
    repeated = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
    del ordered
    if not len(repeated):
        return np.broadcast_to(np.int32(0), len(pairs)), np.broadcast_to(1.0, len(pairs))
    voice, share = np.zeros(len(pairs), np.int32), np.ones(len(pairs))
    for some in blocks(len(pairs)):
        at = repeated.searchsorted(pairs[some]).clip(max=len(repeated) - 1)
        voice[some] = (repeated[at] == pairs[some]) * (at + 1)
    rows = np.flatnonzero(voice)
    np.add.at(share, further[voice[further] > 0], 1)
    share[rows] /= np.bincount(voice[rows], share[rows])[voice[rows]]
    return voice, share
