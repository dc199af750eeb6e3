"""Votes in blocks that fit the processor's cache, so that a pass over them needs no memory for each vote."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from crowdwise.data.blocks import ROWS
from crowdwise.data.table import Floats, Ints


@dataclass(frozen=True)
class Runs:
    """A block's entries lie in runs, each of one of the `keys`."""

    keys: Ints
    starts: Ints
    lengths: Ints

    @classmethod
    def of(cls, keys: Ints) -> Self:
        starts = np.append(0, np.flatnonzero(keys[1:] != keys[:-1]) + 1)
        return cls(keys[starts].astype(np.int64), starts, np.diff(starts, append=len(keys)))

    def sums(self, rows: Floats) -> Floats:
        """From a column for each entry to one for each run."""
        return np.add.reduceat(rows, self.starts, axis=-1)

    def spread(self, rows: Floats, real: type[np.floating]) -> Floats:
        """From a column for each run to one for each entry."""
        return np.repeat(rows.astype(real, copy=False), self.lengths, axis=-1)


@dataclass(frozen=True)
class Block:
    """The keys of `cells` are places in a flat annotators x answers table. `alone` is of `Votes.alone`."""

    entries: slice
    annotators: Runs
    cells: Runs
    alone: slice


Team = list[Block]
"""All the entries of a few annotators in one block, or of one annotator in several."""


def form_teams(annotator: Ints, answer: Ints, classes: int, alone: Ints) -> list[Team]:
    """For entries that are sorted by annotator, and then by answer."""

    def block(start: int, end: int) -> Block:
        who = annotator[start:end]
        cells = who.astype(np.int64) * classes + answer[start:end]
        return Block(
            slice(start, end), Runs.of(who), Runs.of(cells), slice(*alone.searchsorted((start, end)))
        )

    if not len(annotator):
        return []
    everyone, teams, start = Runs.of(annotator), [], 0
    ends = everyone.starts + everyone.lengths
    while start < len(annotator):
        end = ends[max(ends.searchsorted(start + ROWS, "right") - 1, ends.searchsorted(start, "right"))]
        cuts = np.linspace(start, end, -(-(end - start) // ROWS) + 1).astype(int).tolist()
        teams.append(list(map(block, cuts, cuts[1:])))
        start = end
    return teams
