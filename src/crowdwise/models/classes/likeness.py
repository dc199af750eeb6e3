"""Groups of annotators whose answers are more alike than the true classes can explain.

If a and b err independently, the correlation of their answers is r_a r_b, where r is the correlation with the
truth. Two outsiders c and d reveal that product, as corr(a, c) corr(b, d) / corr(c, d). An audit shows the
shared mistakes themselves.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.sparse import csr_array
from scipy.spatial.distance import squareform
from scipy.special import gammainc

from crowdwise.data.table import Bools, Floats, Gold, Ints, sorting
from crowdwise.models.classes.votes import LARGE, Votes

BUSIEST = 256
"""No more annotators than this are compared, so the cost does not grow with the square of the crowd."""
FEWEST_COMMON = 20
"""Items that two annotators must both have labelled to be compared."""
ENOUGH_COMMON = 400
"""Of a large crowd, no more items are looked at than give the average pair so many."""
LEAST_DEPENDENCE = 1 / 3
"""In a bloc, at least this share is missing of the disagreements that independent annotators would have."""
LEAST_EXCESS = 0.1
"""And the correlation exceeds that of independent annotators by this, and by more than luck can."""
TIGHTER, LEAST_RELATED = 0.8, 0.05
"""A majority is suspected only if it disagrees less than the rest do, by this factor, and if so much of its
correlation is shared with them. Two camps with nothing in common have read the task in two ways."""
FEWEST_SHARED, CLOSE, LOOSER = 3, 0.6, 2.0
"""An audit joins annotators who share so many mistakes and whose correlation is CLOSE, unless they disagree
LOOSER times as much as a bloc among them. Looser ties are the work of hard items."""
PROOF = 0.005
"""The p-value below which their shared mistakes need no other proof."""


@dataclass(frozen=True, eq=False)
class Group:
    """`alike` is the correlation of its `members`, and `explained` the part that is due to the truth.

    It is `proven` if the audit shows that they share mistakes.
    """

    members: Ints
    alike: float
    explained: float
    proven: bool = False


@dataclass(frozen=True)
class Likeness:
    """For each pair of some annotators: their `common` items, and the `correlation` of their answers."""

    common: Floats
    correlation: Floats

    @classmethod
    def of(cls, item: Ints, column: Ints, answer: Ints, share: Floats, size: int) -> Self:
        classes, items = int(answer.max(initial=0)) + 1, int(item.max(initial=0)) + 1
        order = sorting(cell := column * classes + answer)
        starts = np.append(0, np.cumsum(np.bincount(cell, minlength=size * classes)))
        item, answer, share = item[order], answer[order], share[order]
        present = csr_array((share, item, starts[::classes]), (size, items)).T.tocsr()
        answers = csr_array((share, item * classes + answer, starts[::classes]), (size, items * classes))
        given = csr_array((share, item, starts), (size * classes, items)) @ present
        shares = given.toarray().reshape(size, classes, size)
        common = shares.sum(axis=1)
        count = np.maximum(common, 1)
        shares /= count[:, None]
        chance, usual = np.einsum("akb,bka->ab", shares, shares), np.einsum("akb,akb->ab", shares, shares)
        spread = np.sqrt(np.maximum((1 - usual) * (1 - usual.T), 1e-6))
        enough = (common > FEWEST_COMMON - 0.5) & ~np.eye(size, dtype=bool)
        return cls(common * enough, enough * ((answers @ answers.T).toarray() / count - chance) / spread)

    def toward(self, members: Ints) -> tuple[Floats, Floats]:
        """For each annotator, the mean correlation with the `members`, and the most items in common."""
        common = self.common[members]
        mean = (common * self.correlation[members]).sum(axis=0) / np.maximum(common.sum(axis=0), 1)
        return mean, common.max(axis=0)


@dataclass(frozen=True)
class Mistakes:
    """For each pair, on the audited items that both labelled: how many, the first one's `own` mistakes, and
    the mistakes that are the `same`."""

    common: Floats
    own: Floats
    same: Floats

    @classmethod
    def of(cls, votes: Votes, place: Ints, truth: Ints, size: int) -> Self:
        """`place` is for each annotator and `truth` for each item seen. Both are −1 where there is none."""
        rows = (place >= 0)[votes.annotator] & (truth >= 0)[votes.item]
        item, answer, share = votes.item[rows], votes.answer[rows], votes.share[rows]
        column = place[votes.annotator[rows]]
        wrong, shape = share * (answer != truth[item]), (len(truth), size)
        present, errors = (csr_array((part, (item, column)), shape) for part in (share, wrong))
        named = csr_array(
            (wrong, (item * votes.n_classes + answer, column)), (len(truth) * votes.n_classes, size)
        )
        return cls(*(part.toarray() for part in (present.T @ present, errors.T @ present, named.T @ named)))

    def dependence(self, left: Ints, right: Ints, classes: int) -> tuple[float, float]:
        """The share of the two sides' mistakes that they have in common beyond chance, and its p-value."""
        pairs = np.ix_(left, right)
        common, same, ours, theirs = (part[pairs] for part in (self.common, self.same, self.own, self.own.T))
        if common.max() < FEWEST_COMMON - 0.5 or same.max() < FEWEST_SHARED - 0.5:
            return 0, 1
        chance = np.mean(ours * theirs / np.maximum(common, 1)) / (classes - 1)
        share = (same.mean() - chance) / max(np.mean(ours + theirs) / 2 - chance, 1e-9)
        return float(share), float(gammainc(same.mean(), chance))


def close_groups(votes: Votes, gold: Gold) -> list[Group]:
    """Join the most alike, step by step, and keep the joins that are too close. Later ones hold earlier ones.

    Labels alone cannot say which of two camps is right. The one whose members are more alike is suspected
    first, and once it counts as one outsider it cannot cast suspicion on the other.
    """
    count = votes.per_annotator(np.broadcast_to(1.0, (1, len(votes))))[0]
    cut = np.sort(count)[-BUSIEST - 1] if len(count) > BUSIEST else 0
    who = np.flatnonzero((count >= FEWEST_COMMON) & (count > cut))
    if len(who) < 2:
        return []
    place = np.full(votes.n_annotators, -1)
    place[who] = np.arange(len(who))
    if len(votes) > LARGE:
        votes = votes.thinned(max(LARGE, len(votes) * ENOUGH_COMMON / max(_usual_common(votes, place), 1)))
    likeness = _with_gold(votes, gold, place)
    mistakes = None
    if len(gold.drawn) >= FEWEST_COMMON:
        mistakes = Mistakes.of(votes, place, votes.answers_of(gold.select(gold.audited)), len(who))

    shrunk = (likeness.correlation * likeness.common / (likeness.common + 1))[:-1, :-1]
    nodes, groups = list(np.arange(len(who))[:, None]), list[Group]()
    apart, tightest = likeness.common * likeness.correlation, np.zeros(len(who))
    apart[-1] = apart[:, -1] = 0
    for first, second, distance, _ in linkage(np.maximum(1 - squareform(shrunk, checks=False), 0), "average"):
        left, right = nodes[int(first)], nodes[int(second)]
        nodes.append(members := np.append(left, right))
        if distance > 1 - LEAST_DEPENDENCE:
            break
        pairs = np.ix_(left, right)
        alike = float(np.average(likeness.correlation[pairs], weights=likeness.common[pairs]))
        explained, dependence, luck = _explained(likeness, apart, left, right, alike), 0.0, 1.0
        closest = tightest[members].max() or alike
        if mistakes and alike >= CLOSE and 1 - alike <= LOOSER * max(1 - closest, 0):
            dependence, luck = mistakes.dependence(left, right, votes.n_classes)
        if explained is None and dependence >= LEAST_DEPENDENCE:
            explained = max(1 - (1 - alike) / max(1 - dependence, 0.1), 0)
        if explained is not None:
            groups.append(Group(who[members], alike, explained, luck < PROOF))
            apart[np.ix_(members, members)], tightest[members] = 0, alike
    return groups


def _usual_common(votes: Votes, place: Ints) -> float:
    """About how many items two of the annotators who have a `place` have in common, on average."""
    count = np.bincount(votes.item[(place >= 0)[votes.annotator]])
    return float(count @ (count - 1) / (place.max() + 1) ** 2)


def _with_gold(votes: Votes, gold: Gold, place: Ints) -> Likeness:
    """Of the annotators who have a `place`, and in the last place the trusted answers."""
    rows: Bools = (place >= 0)[votes.annotator]
    size = int(place.max()) + 1
    return Likeness.of(
        np.append(votes.item[rows], np.searchsorted(votes.seen, gold.item)),
        np.append(place[votes.annotator[rows]], np.full(len(gold), size)),
        np.append(votes.answer[rows], gold.value.astype(np.int64)),
        np.append(votes.share[rows], np.ones(len(gold))),
        size + 1,
    )


def _explained(likeness: Likeness, apart: Floats, left: Ints, right: Ints, alike: float) -> float | None:
    """The correlation of the two sides if they were independent, where it is clearly below `alike`.

    `apart` weighs each pair of outsiders. It is 0 for those who are not independent of each other.
    """
    (ours, our_items), (theirs, their_items) = likeness.toward(left), likeness.toward(right)
    items = np.minimum(our_items, their_items)
    items[left] = items[right] = 0
    outside = np.flatnonzero(items[:-1])
    pairs, weight = np.ix_(outside, outside), items[outside]
    weights, among = weight[:, None] * apart[pairs] * weight, likeness.correlation[pairs]
    # A square is too large by its noise, which would make careful people among poor ones look like a bloc.
    noise = np.maximum(1 - among**2, 0) / np.maximum(likeness.common[pairs], 1)
    norm = np.sum(weights * (among - noise / np.where(among == 0, 1, among)))
    if norm <= 0:
        return None
    explained = max(float(ours[outside] @ weights @ theirs[outside] / norm), 0)
    if items[-1]:
        # Trusted answers clear the name of annotators who agree because they are right.
        known = np.maximum([r - 2 * np.sqrt(max(1 - r**2, 0) / items[-1]) for r in (ours[-1], theirs[-1])], 0)
        explained = max(explained, float(known.prod()))
    if alike - explained < max(LEAST_EXCESS, LEAST_DEPENDENCE * (1 - explained)):
        return None
    if len(left) + len(right) > len(outside):
        theirs_alike = np.average(abs(among), weights=abs(weights))
        if 1 - alike > TIGHTER * (1 - theirs_alike) or explained < LEAST_RELATED:
            return None
    overlap = np.minimum(likeness.common[pairs], np.minimum.outer(weight, weight))
    variance = max(1 - explained**2, LEAST_EXCESS) / likeness.common[np.ix_(left, right)].max()
    variance += (
        2 * max(explained * (1 - explained), LEAST_EXCESS) / np.max(overlap * abs(among) * (weights != 0))
    )
    variance += 2 * alike * explained * np.sum(weights**2 * noise) / norm**2
    luck = np.sqrt(2 * np.log(np.count_nonzero(likeness.common) / 2) * variance)
    return explained if alike - explained >= luck else None
