"""The labels and gold as a fit reads them: in their own unit, and without strays."""

from dataclasses import dataclass, replace

import numpy as np

from crowdwise.data.table import Evidence, Ints, Labels
from crowdwise.models.numbers.spans import arranged, lots, of_items
from crowdwise.models.numbers.units import Unit

FURTHEST_GOLD = 1e30
"""In sds of the labels. Gold that agrees with itself may be in another unit, but beyond this it overflows."""


@dataclass(frozen=True)
class Standardised:
    """`labels` are in `unit`, with gold as one more annotator's and items numbered among the `seen`.

    `dropped` counts each author's strays.
    """

    labels: Labels
    seen: Ints
    unit: Unit
    dropped: Ints

    def parted(self) -> tuple[Labels, Labels]:
        """The crowd's labels and the gold, which comes last."""
        first = len(self.labels) - np.count_nonzero(self.labels.annotator == self.labels.n_annotators - 1)
        return self.labels.select(slice(first)), self.labels.select(slice(first, None))

    def sample(self, share: float) -> "Standardised":
        """All the labels of this share of the items."""
        kept = lots(len(self.seen)) < share
        return replace(self, labels=arranged(of_items(self.labels, kept)), seen=self.seen[kept])


def standardised(evidence: Evidence) -> Standardised:
    """Each step lets go of the columns that it replaces, since they may be long."""
    labels, gold = evidence.labels, evidence.gold
    size = labels.n_annotators
    labels = arranged(
        Labels(labels.item, labels.annotator, labels.value, labels.n_items, size + 1).averaged()
    )
    unit = Unit.of(labels.value if len(labels) else gold.value)
    stray_gold = Unit.of(gold.value).strays(gold.item, gold.value) & unit.strays(gold.item, gold.value)
    stray_gold |= np.abs((gold.value - unit.centre) / unit.sd) > FURTHEST_GOLD
    stray = np.append(unit.strays(labels.item, labels.value), stray_gold)
    if len(gold):
        labels = replace(labels, item=np.append(labels.item, gold.item))
        labels = replace(labels, annotator=np.append(labels.annotator, np.full(len(gold), size)))
        labels = replace(labels, value=np.append(labels.value, gold.value))
    dropped = labels.select(stray).per_annotator()
    if stray.any():
        labels = labels.select(~stray)
    labels = replace(labels, value=(labels.value - unit.centre) / unit.sd)
    is_seen = labels.per_item() > 0
    if not is_seen.all():
        labels = replace(labels, item=(np.cumsum(is_seen) - 1)[labels.item], n_items=int(is_seen.sum()))
    return Standardised(labels, np.flatnonzero(is_seen), unit, dropped)
