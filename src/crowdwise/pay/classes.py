"""Checking classes against what gold and other people say of the same items."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import entr

from crowdwise.data.table import Bools, Evidence, Floats, Ints, Labels, distinct, total
from crowdwise.models.any_classes import fit_labels_alone
from crowdwise.pay.gold import on_picked_gold

SKILLS = np.linspace(0, 0.99, 34)
"""The chance of knowing an item's class. Otherwise the annotator guesses, in a way of their own."""
IMAGINED_GUESSES = 2.0
ROUNDS = 4
"""Of expectation-maximisation on the way of guessing, at each level. Each starts from the level before."""
LEAST_KNOWN = 0.02
"""A label is checked if the others move its item's probabilities this far, in total variation."""


@dataclass(frozen=True)
class ClassChecks:
    """`support` is the probability that the others give to the class that was answered.

    `share` is the label's part of its author's one vote on the item.
    """

    item: Ints
    annotator: Ints
    answer: Ints
    share: Floats
    support: Floats
    prevalence: Floats
    n_annotators: int
    excused: Bools | bool = False

    def weigh(self, rows: Bools) -> tuple[Floats, Floats]:
        """P(answer) = skill · support + (1 − skill) · guess(answer), with each one's best way of guessing.

        So agreeing with the others by always giving the commonest class shows no skill.
        """
        who, share, support = self.annotator[rows], self.share[rows], self.support[rows]
        size, classes = self.n_annotators, len(self.prevalence)
        # Only the answers that someone has given are listed. The others have just their imagined guesses.
        cells, cell, _ = distinct(who * classes + self.answer[rows])
        (owner, answer), imagined = np.divmod(cells, classes), IMAGINED_GUESSES * self.prevalence
        guessed, fits, qualities = share, [], []
        for skill in SKILLS:
            for _ in range(ROUNDS):
                counts = total(cell, guessed, len(cells))
                mass = total(owner, counts, size) + imagined.sum()
                guess = (counts + imagined[answer]) / mass[owner]
                blind = ((1 - skill) * guess)[cell]
                chance = skill * support + blind
                guessed = share * blind / chance
            of_imagined = total(owner, imagined[answer] * np.log1p(counts / imagined[answer]), size)
            of_imagined += imagined @ np.log(imagined) - imagined.sum() * np.log(mass)
            fits.append(total(who, share * np.log(chance), size) + of_imagined)
            qualities.append(quality(skill, self.prevalence, IMAGINED_GUESSES / mass, owner, answer, guess))
        return np.array(fits), np.array(qualities)


def quality(
    skill: float, prevalence: Floats, scale: Floats, owner: Ints, answer: Ints, guess: Floats
) -> Floats:
    """The mutual information of answer and class over the class entropy, for each annotator.

    Their way of guessing is the prevalence times their `scale`, except that an `owner` gives an `answer` with
    the chance `guess`.
    """

    def term(blind: Floats, usual: Floats) -> Floats:
        return entr(skill * usual + blind) - (1 - usual) * entr(blind) - usual * entr(skill + blind)

    entropy, level, usual = entr(prevalence), (1 - skill) * scale, prevalence[answer]
    # The sum of `term` over all the classes, by entr(a b) = a entr(b) + b entr(a).
    shared = (skill + level) * entropy.sum() + entr(skill + level) * prevalence.sum()
    shared -= level * (entropy @ (1 - prevalence)) + entr(level) * (prevalence @ (1 - prevalence))
    shared -= entr(skill + np.outer(level, prevalence)) @ prevalence
    shared += total(owner, term((1 - skill) * guess, usual) - term(level[owner] * usual, usual), len(scale))
    return np.maximum(shared, 0) / entropy.sum()


def check_classes(evidence: Evidence) -> ClassChecks:
    """The features are left out: a regression on them would be made of the annotator's own labels too.

    So is the annotator's bloc. But an audit makes no bloc here. It can join everybody, since careful people
    fail on the same hard items, and then nobody's labels could be checked.
    """
    posterior, gold = fit_labels_alone(evidence), evidence.gold
    found = posterior.support()[:, posterior.votes.of_label]
    if (rows := on_picked_gold(evidence)).any():
        other = fit_labels_alone(replace(evidence, gold=gold.select(gold.audited)))
        found[:, rows] = other.support()[:, other.votes.of_label[rows]]
    return checks_against(evidence.labels, found[0], found[1], posterior.prevalence, rows)


def checks_against(
    labels: Labels, support: Floats, known: Floats, prevalence: Floats, excused: Bools | None = None
) -> ClassChecks:
    """For each label, its `support`, and how far the others move its item's probabilities."""
    _, pair, repeats = distinct(labels.item * labels.n_annotators + labels.annotator)
    rows = np.flatnonzero(known > LEAST_KNOWN)
    answer = labels.value[rows].astype(np.int64)
    share = 1 / repeats[pair[rows]]
    return ClassChecks(
        labels.item[rows],
        labels.annotator[rows],
        answer,
        share,
        support[rows],
        prevalence,
        labels.n_annotators,
        False if excused is None else excused[rows],
    )
