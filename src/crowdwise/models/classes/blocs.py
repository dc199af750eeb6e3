"""Blocs of annotators who err together, and how little each further member adds.

`likeness` names the suspects. But a policy asks for a third label where two disagree, which makes the first
two look too alike. A likelihood is not misled by that, so each suspect is tried in this model:

    view_ib  = class_i with chance fidelity_b, or else a guess           for a bloc b
    label_ij = view_ib, or class_i outside a bloc, with chance skill_j, or else j's own guess
"""

from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from crowdwise.data.table import Floats, Gold, Ints, distinct, picked, total
from crowdwise.models.classes.likeness import FEWEST_COMMON, LEAST_DEPENDENCE, Group, close_groups
from crowdwise.models.classes.votes import LARGE, Votes, log_sum, normalised, totals

LEAST_GAIN = 6.0
"""In log likelihood for each bloc, over a crowd with none."""
NEAR_COPIES = 0.85
"""The dependence from which labels alone leave no doubt that it is a bloc's."""
TRIALS = 3
"""A suspect that fails gives way to the closer groups within it, so many times."""
MOST_STEPS, TOLERANCE = 25, 0.1
"""Of expectation-maximisation, which ends once a step gains less than this in log likelihood."""
AUDIT_TRUST, SUREST = 10.0, 0.999
"""The audit is one more annotator, with so many right answers to its name. It differs from everybody on an
item that misleads the whole crowd, and such items make no bloc."""


@dataclass(frozen=True)
class Blocs:
    """`number` is each annotator's bloc, from 1 for the largest, or 0. `dependence` is for each number: the
    correlation that its members' mistakes are taken to have."""

    number: Ints
    dependence: Floats

    def applied(self, votes: Votes) -> Votes:
        """A bloc has one voice on an item, in which n members count as n / (1 + (n − 1) dependence)."""
        if not self.number.any():
            return votes
        voice, say, voices = votes.voice.copy(), votes.share.copy(), votes.voice.max(initial=0)
        for bloc, dependence in enumerate(self.dependence[1:], 1):
            rows = (self.number == bloc)[votes.annotator]
            item = votes.item[rows]
            size = total(item, say[rows], len(votes.seen))
            voice[rows] = (voices + np.cumsum(size > 0)).astype(np.int32)[item]
            say[rows] /= (1 + (size - 1) * dependence)[item]
            voices += np.count_nonzero(size)
        return replace(votes, voice=voice, say=say)

    def novelty(self, bloc: int, before: Floats) -> Floats:
        """What a label adds to that count, as a share of a whole label, after so many from the same bloc."""
        dependence = self.dependence[bloc]
        return (1 - dependence) / ((1 + before * dependence) * (1 + (before - 1) * dependence))

    @classmethod
    def none(cls, annotators: int) -> Self:
        return cls(np.zeros(annotators, np.int64), np.zeros(1))


@dataclass(frozen=True)
class Families:
    """The fitted model. The last `skill` is the audit's."""

    skill: Floats
    fidelity: Floats
    log_likelihood: float

    def dependence(self, groups: list[Group]) -> Floats:
        alike = np.array([self.skill[group.members].mean() ** 2 for group in groups])
        return alike * (1 - self.fidelity**2) / (1 - alike * self.fidelity**2)


def find_blocs(votes: Votes, gold: Gold) -> Blocs:
    """Hand-picked gold can only clear a suspect: it is often picked where everybody was wrong."""
    suspects, audit = close_groups(votes, gold), gold.select(gold.audited)
    votes = votes.thinned(LARGE) if suspects else votes
    for _ in range(TRIALS):
        if not (groups := _outermost(suspects)):
            return Blocs.none(votes.n_annotators)
        fit = fit_families(votes, audit, groups)
        dependence = fit.dependence(groups)
        kept = dependence >= LEAST_DEPENDENCE
        suspects = [group for group in suspects if group not in compress(groups, ~kept)]
        if len(_outermost(suspects)) == kept.sum():
            break
    unproven = kept & ~np.array([group.proven for group in groups])
    if unproven.any():
        plain = fit_families(votes, audit, [], audit_skill=fit.skill[-1])
        if fit.log_likelihood - plain.log_likelihood < LEAST_GAIN * kept.sum():
            kept &= ~unproven
    # A loose bloc may as well be the ones who are right. It keeps more of its say, except as far as an audit
    # bears out the classes that this fit takes for true.
    doubt = np.interp(dependence, [LEAST_DEPENDENCE, NEAR_COPIES], [1, 0])
    doubt *= 1 - fit.skill[-1] ** 2 if len(audit) >= FEWEST_COMMON else 1
    members = [group.members for group in compress(groups, kept)]
    return _numbered(votes.n_annotators, members, (dependence * (1 - doubt))[kept])


def fit_families(
    votes: Votes, audit: Gold, groups: list[Group], audit_skill: float | None = None
) -> Families:
    size, items, classes, common = votes.n_annotators, len(votes.seen), votes.n_classes, votes.answer_shares
    bloc, skill = np.full(size + 1, -1), np.append(np.full(size, 0.6), audit_skill or SUREST)
    for number, group in enumerate(groups):
        bloc[group.members], skill[group.members] = number, np.sqrt(min(group.alike, 0.98))
    fidelity = np.sqrt(np.clip([group.explained / group.alike for group in groups], 0.1, 0.95))

    who = np.append(votes.annotator, np.full(len(audit), size))
    parent = np.append(votes.item, np.searchsorted(votes.seen, audit.item))
    answer = np.append(votes.answer, audit.value.astype(np.int64))
    share, inside = np.append(votes.share, np.ones(len(audit))), bloc[who] >= 0
    # The blocs' views follow the items, and each label hangs from one of these nodes.
    views, view, _ = distinct(bloc[who[inside]] * items + parent[inside])
    parent[inside], nodes = items + view, items + len(views)
    view_bloc, view_item = np.divmod(views, items)
    place, cell = answer * nodes + parent, who * classes + answer
    given = total(cell, share, (size + 1) * classes).reshape(-1, classes)

    fit, guess = (
        -np.inf,
        (1 - skill[:, None]) * (given + common) / (given + common).sum(axis=1, keepdims=True),
    )
    for _ in range(MOST_STEPS):
        odds = skill[:, None] / guess
        heard = total(place, share * picked(np.log1p(odds).ravel(), cell), classes * nodes).reshape(
            classes, -1
        )
        heard += np.log(common)[:, None]
        alone, true = normalised(heard[:, items:]), fidelity[view_bloc]
        follows = true * alone / common[:, None]
        message = follows + 1 - true
        joint = heard[:, :items] + totals(view_item, np.log(message), items)
        belief = normalised(joint)
        before, fit = fit, np.sum(given * np.log(guess)) + log_sum(heard[:, items:], alone)
        fit += log_sum(joint, belief)
        if abs(fit - before) < TOLERANCE:
            break
        followed = picked(belief, view_item) * follows / message
        faithful = followed.sum(axis=0)
        belief = np.hstack([belief, followed + (1 - faithful) * alone])
        matched = total(cell, share * picked(belief.ravel(), place), given.size).reshape(given.shape)
        knew, count = matched * odds / (1 + odds), given.sum(axis=1)
        skill = (knew.sum(axis=1) + 0.5) / (count + 1)
        skill[-1] = audit_skill or min((knew[-1].sum() + AUDIT_TRUST) / (count[-1] + AUDIT_TRUST), SUREST)
        guess = given - knew + common
        guess *= ((1 - skill) / guess.sum(axis=1))[:, None]
        common = (belief[:, :items].sum(axis=1) + 1) / (items + classes)
        fidelity = (total(view_bloc, faithful, len(groups)) + 0.5) / (np.bincount(view_bloc) + 1)
    return Families(skill, fidelity, float(fit))


def _outermost(groups: list[Group]) -> list[Group]:
    found, taken = [], set[int]()
    for group in reversed(groups):
        if group.members[0] not in taken:
            found.append(group)
            taken.update(group.members)
    return found


def _numbered(annotators: int, members: list[Ints], dependence: Floats) -> Blocs:
    number, order = (
        np.zeros(annotators, np.int64),
        np.lexsort((-dependence, -np.array([len(one) for one in members]))),
    )
    for rank, index in enumerate(order, 1):
        number[members[index]] = rank
    return Blocs(number, np.append(0, dependence[order]))
