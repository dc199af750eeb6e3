"""Labels in blocks that fit the processor's cache, with each annotator's labels side by side in a span.

A sum by annotator is then a sum of neighbours, and a look-up by annotator is a repetition. Both are several
times faster than by index. Labels in any other order give the same results, more slowly.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from crowdwise.data.blocks import blocks
from crowdwise.data.table import Bools, Floats, Ints, Labels, picked, sorting

SPAN = 128
MOST_ROWS = 2**19
"""Labels are sorted by annotator within stretches that have so many rows for each, and at most so many in
all, so that a stretch's items stay in the cache."""


@dataclass(frozen=True)
class Block:
    """Some `rows` of the labels. The other arrays have an entry for each span.

    A span's labels are of one annotator, `who`, and are all `lone` on their items (1) or all not (0).
    """

    rows: slice
    item: Ints
    value: Floats
    who: Ints
    lone: Ints
    starts: Ints
    sizes: Ints

    def repeated(self, by_span: Floats) -> Floats:
        return np.repeat(by_span, self.sizes, axis=-1)

    def each(self, by_annotator: Floats) -> Floats:
        return self.repeated(picked(by_annotator, self.who))

    def add(self, sums: Floats, terms: Iterable[Floats]) -> None:
        """Add each term, which has an entry for each label, to its row of `sums`: terms x lone x
        annotators."""
        cell = self.lone * sums.shape[2] + self.who
        for row, term in zip(sums, terms, strict=True):
            np.add.at(row.ravel(), cell, np.add.reduceat(term, self.starts))


def arranged(labels: Labels) -> Labels:
    """In the order that makes the fewest spans. Labels that were sorted by item stay near their item's."""
    lone, order = labels.per_item() == 1, np.empty(len(labels), np.int64)
    for rows in blocks(len(labels), least=min(SPAN * labels.n_annotators, MOST_ROWS)):
        order[rows] = rows.start + sorting(2 * labels.annotator[rows] + lone[labels.item[rows]])
    return labels.select(order)


def in_blocks(labels: Labels, lone: Bools) -> list[Block]:
    """`lone` says of each item whether it has one label alone."""
    found = []
    for rows in blocks(len(labels)) if len(labels) else ():
        keys = 2 * labels.annotator[rows] + lone[labels.item[rows]]
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        sizes = np.diff(starts, append=len(keys))
        found.append(
            Block(rows, labels.item[rows], labels.value[rows], *divmod(keys[starts], 2), starts, sizes)
        )
    return found


def lots(items: int) -> Floats:
    """A number from 0 to 1 for each item, spread evenly and in step with no rota, to draw samples by."""
    return np.modf(np.arange(items) * (np.sqrt(5) - 1) / 2)[0]


def of_items(labels: Labels, kept: Bools) -> Labels:
    """The labels of the items that are `kept`, which are numbered anew."""
    some = labels.select(np.flatnonzero(kept[labels.item]))
    return replace(some, item=(np.cumsum(kept) - 1)[some.item], n_items=int(kept.sum()))


def rows_of(labels: Labels, item: Ints, annotator: Ints) -> Ints:
    """The row of each pair among `labels`, which have at most one for it, or −1."""
    keys, wanted = (
        labels.item * labels.n_annotators + labels.annotator,
        item * labels.n_annotators + annotator,
    )
    order = np.argsort(keys, kind="stable")
    row = order.take(np.searchsorted(keys[order], wanted), mode="clip")
    return np.where(keys[row] == wanted, row, -1)
