"""Groups of annotators who err together, found from the labels alone.

If errors are independent, then for any group (agreement inside) x (agreement outside) = (agreement across)²,
whatever each annotator's scale and noise: this is Spearman's tetrad condition. A group for which the left
side is clearly the larger has something in common that the others lack, or the others have. Candidates come
from clustering the busiest annotators by their correlations.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.hierarchy import linkage
from scipy.sparse import csr_array

from crowdwise.data.blocks import added
from crowdwise.data.table import Bools, Floats, Ints, Labels, distinct, picked, total
from crowdwise.models.numbers.spans import arranged, lots, of_items

MOST_COMPARED = 64
FEWEST_ITEMS = 25
"""Only so many annotators are compared in pairs, and only on at least so many items."""
MOST_ITEMS = 20_000
"""Of a busier annotator's items, only about so many need be compared."""
LEAST_CORRELATION = 0.3
"""Between the members of a candidate. It is also the correlation with the rest that makes labels credible."""
LEAST_PRESENCE = 0.5
"""Unless they are copies, the members label on average this share of the items that any of them does."""
CLEAR = 4.0
CLEAR_FOR_COPIES = 2.5
MOST_ALIKE = 0.88
"""A group is split off if the tetrad is this many standard errors from 0, and what its members agree on has
at most this squared correlation with what the others agree on. Copies need less: few candidates are so
alike, and merging two flawless annotators by mistake costs little."""
UNRELATED = 0.15
"""Below this squared correlation the two sides answer different questions, and the larger is believed."""
COPIES = 0.2
OUTVOTED_COPIES = 0.1
"""The members are copies if their own noise is at most this share of the error that they have in common. A
minority must be closer still: it may be experts who trained together, and as a camp it does less harm."""
MOST_ROUNDS = 6
FURTHEST = 4.0
"""Answers are clipped at so many sds, so that a few items cannot make a bloc."""


@dataclass(frozen=True)
class Blocs:
    """For each annotator.

    `bloc` is 0 for none, and the others are numbered by size. `likeness` is the correlation between the
    errors of two members. Copies, and a minority that is unrelated to the rest, have one `voice`, which is
    the position of one of them. Any other bloc is a `camp`, which may be the side that is right. `credible`
    counts each voice's labels, as far as they have to do with the others'. `disputed` is the share of the
    values' variance that hangs on which camp is right.
    """

    bloc: Ints
    likeness: Floats
    voice: Ints
    camp: Ints
    credible: Floats
    disputed: float


@dataclass(frozen=True)
class Split:
    """A group against the rest: the correlation `inside` it, and the squared one between the two sides."""

    members: Bools
    inside: float
    alike: float
    outvoted: bool

    @property
    def likeness(self) -> float:
        shared = self.inside * (1 - self.alike)
        return shared / (shared + max(1 - self.inside, 0))

    @property
    def copies(self) -> bool:
        return self.likeness >= 1 / (1 + (OUTVOTED_COPIES if self.outvoted else COPIES))

    @property
    def unrelated(self) -> bool:
        return self.alike < UNRELATED


def find_blocs(labels: Labels) -> tuple[Blocs, Labels]:
    """Also the labels with one row for each voice and item. `labels` have one for each pair, and sd 1.

    Copies are merged first and the search is repeated, so they count once inside any wider family too.
    """
    size = labels.n_annotators
    voice, likeness, voices = np.arange(size), np.zeros(size), labels
    camps: list[Split] = []
    for _ in range(MOST_ROUNDS):
        splits = _disjoint(list(_splits(voices)))
        merged = [split for split in splits if split.copies] or [split for split in splits if split.unrelated]
        if not merged:
            camps = splits
            break
        leader = np.arange(size)
        for split in merged:
            leader[split.members] = split.members.argmax()
            likeness[split.members[voice]] = split.likeness
        voice, voices = leader[voice], _merged(voices, leader)
    camp, group = np.zeros(size, np.int64), voice.copy()
    for number, split in enumerate(camps, 1):
        within = split.members[voice]
        camp[within], group[within] = number, split.members.argmax()
        likeness[within] = split.likeness / 2
    credible = voices.per_annotator().astype(np.float64)
    if camps:
        credible *= np.clip(np.abs(_scores(voices)[1]) / LEAST_CORRELATION, 0, 1) ** 2
    disputed = max(((1 - split.alike) / 4 for split in camps), default=0.0)
    return Blocs(_numbered(group, labels), likeness, voice, camp, credible, disputed), voices


def _numbered(group: Ints, labels: Labels) -> Ints:
    """By size, and among equals by the answers, so that no number depends on the annotators' order."""
    count = np.bincount(group, minlength=len(group))
    order = np.lexsort((total(group, total(labels.annotator, labels.value, len(group)), len(group)), -count))
    return np.where(count[group] > 1, np.argsort(order)[group] + 1, 0)


def _merged(labels: Labels, leader: Ints) -> Labels:
    """The mean of each voice's members. Their offsets are taken out, as not all need have answered."""
    size, who = labels.n_annotators, labels.annotator
    keys, row, count = distinct(labels.item * size + leader[who])
    offset, own = np.zeros(size), np.maximum(labels.per_annotator(), 1)
    for _ in range(4):
        value = total(row, labels.value - offset[who], len(keys)) / count
        offset = total(who, labels.value - value[row], size) / own
    return arranged(replace(labels, item=keys // size, annotator=keys % size, value=value))


def _disjoint(splits: list[Split]) -> list[Split]:
    """Copies first, then the sharpest."""
    kept: list[Split] = []
    for split in sorted(splits, key=lambda split: (not split.copies, split.alike)):
        if not any((split.members & other.members).any() for other in kept):
            kept.append(split)
    return kept


def _scores(labels: Labels) -> tuple[Floats, Floats]:
    """Each label's standard score, and each annotator's correlation with the others' mean score."""
    who, item, size = labels.annotator, labels.item, labels.n_annotators
    count, company = np.maximum(labels.per_annotator(), 1), labels.per_item() - 1
    value = labels.value.clip(-FURTHEST, FURTHEST)
    value -= (total(who, value, size) / count)[who]
    sd = np.sqrt(total(who, value**2, size) / count)
    score = np.divide(value, np.where(sd > 1e-9, sd, np.inf)[who], out=value)
    by_item = total(item, score, labels.n_items)

    def sums(some: slice) -> Floats:
        own, others = score[some], company[item[some]]
        rest = (by_item[item[some]] - own) / np.maximum(others, 1)
        return np.array(
            [total(who[some], part, size) for part in (own * rest, own**2 * (others > 0), rest**2)]
        )

    product, squares, rest_squares = added(sums, len(labels), groups=size)
    return score, product / np.sqrt(squares * rest_squares + 1e-12)


def _busiest(labels: Labels) -> Ints:
    count = labels.per_annotator()
    # The answers themselves break ties between equally busy annotators.
    busiest = np.lexsort((total(labels.annotator, labels.value, len(count)), -count))[:MOST_COMPARED]
    return busiest[count[busiest] >= FEWEST_ITEMS]


def _compared(labels: Labels, busiest: Ints) -> tuple[Bools, Bools]:
    """The items that are sampled, evenly, and those of them that two of the `busiest` have labelled."""
    wanted = np.zeros(labels.n_annotators)
    wanted[busiest] = MOST_ITEMS / labels.per_annotator()[busiest]
    rows = np.flatnonzero((wanted > 0)[labels.annotator])
    item, share = labels.item[rows], np.zeros(labels.n_items)
    np.maximum.at(share, item, wanted[labels.annotator[rows]])
    sampled = lots(labels.n_items) < share
    return sampled, sampled & (np.bincount(item, minlength=labels.n_items) >= 2)


def _joins(labels: Labels, score: Floats, busiest: Ints) -> list[tuple[int, int]]:
    """The steps of an average-linkage clustering, as far as what they join is correlated.

    An annotator is named by their position, and the cluster of step k by the number of annotators plus k.
    """
    size = labels.n_annotators
    column = np.full(size, -1)
    column[busiest] = np.arange(len(busiest))
    rows = column[labels.annotator] >= 0
    places, shape = (labels.item[rows], column[labels.annotator[rows]]), (labels.n_items, len(busiest))
    tables = [csr_array((part, places), shape) for part in (np.ones(rows.sum()), score[rows])]

    def moments(some: slice) -> Floats:
        ones, scores = (table[some].toarray() for table in tables)
        return np.array([ones.T @ ones, scores.T @ scores, (scores**2).T @ ones])

    both, products, squares = added(moments, *shape)
    correlation = np.where(both >= FEWEST_ITEMS, products / np.sqrt(squares * squares.T + 1e-12), 0)
    tree = linkage(np.maximum(1 - correlation[np.triu_indices(len(busiest), 1)], 0), "average")
    names = np.append(busiest, size + np.arange(len(tree)))
    steps = names[tree[tree[:, 2] <= 1 - LEAST_CORRELATION, :2].astype(np.int64)]
    return [(int(first), int(second)) for first, second in steps]


def _splits(labels: Labels) -> Iterator[Split]:
    if np.count_nonzero(labels.per_item() >= 4) < FEWEST_ITEMS:
        return
    if len(busiest := _busiest(labels)) < 2:
        return
    (sampled, shared), (score, loading) = _compared(labels, busiest), _scores(labels)
    alone = np.bincount(labels.annotator[(sampled & ~shared)[labels.item]], minlength=labels.n_annotators)
    labels, score = of_items(labels, shared), score[shared[labels.item]]
    # Outsiders count by their correlation with the crowd, so that spammers hide no bloc.
    weight = np.abs(loading)[labels.annotator] + 1e-3
    signed = score * np.where(loading < 0, -1, 1)[labels.annotator]
    clusters: dict[int, tuple[Bools, Floats]] = {}

    def sums(rows: Ints | slice) -> Floats:
        """By item: the count, and the sums of the scores and their squares; then `_tested`'s, weighted."""
        own, weights, product = score[rows], weight[rows], weight[rows] * signed[rows]
        parts = np.ones(len(own)), own, own**2, weights, product, weights**2, product**2
        return np.array([total(labels.item[rows], part, labels.n_items) for part in parts])

    def taken(name: int) -> tuple[Bools, Floats]:
        if name in clusters:
            return clusters.pop(name)
        return np.arange(labels.n_annotators) == name, sums(np.flatnonzero(labels.annotator == name))

    whole = sums(slice(None))
    for name, step in enumerate(_joins(labels, score, busiest), labels.n_annotators):
        (first, of_first), (second, of_second) = map(taken, step)
        members, summed = clusters[name] = first | second, of_first + of_second
        present, company = summed[0], whole[0]
        used = np.flatnonzero((present >= 2) & (company - present >= 2))
        if len(used) < FEWEST_ITEMS:
            continue
        own = picked(summed, used)
        inside, outside = own[[0, 1, 0, 2]], picked(whole[3:], used) - own[3:]
        outvoted = bool(2 * present[used].sum() < company[used].sum())
        if split := _tested(members, inside, outside, outvoted):
            apart = alone[members].sum()
            usually = (present.sum() + apart) / (np.count_nonzero(present) + apart)
            together = usually >= LEAST_PRESENCE * members.sum()
            if split.copies or (outvoted if split.unrelated else together):
                yield split


def _tested(members: Bools, inside: Floats, outside: Floats, outvoted: bool) -> Split | None:
    """Each side has, by item, the sums of the weights and the weighted scores, then of their squares."""
    pairs, centred = [], []
    for weight, scores, weight_squares, score_squares in (inside, outside):
        mean = scores / weight
        product = (scores**2 - score_squares) / np.maximum(weight**2 - weight_squares, 1e-12)
        pairs.append(product - (2 * mean - mean.mean()) * mean.mean())
        centred.append(mean - mean.mean())
    by_item = np.array([*pairs, centred[0] * centred[1]])
    within, without, across = by_item.mean(axis=1)
    if min(within, without) <= 1e-9 or (alike := float(across**2 / (within * without))) > MOST_ALIKE:
        return None
    # The members' correlation is taken on these items, which may vary more or less than all of theirs.
    variance = np.mean(inside[3] / inside[0]) - np.mean(inside[1] / inside[0]) ** 2
    split = Split(members, float(within / variance), alike, outvoted)
    # Standard errors by the delta method. The log ratio is the sharper test, unless the sides are unrelated.
    if split.unrelated:
        gap, slopes = within * without - across**2, np.array([without, within, -2 * across])
    else:
        gap, slopes = -np.log(alike), np.array([1 / within, 1 / without, -2 / across])
    error = np.std(slopes @ by_item) / np.sqrt(by_item.shape[1])
    return split if gap > (CLEAR_FOR_COPIES if split.copies else CLEAR) * error else None
