"""For classes, a label's gain is the information that it is expected to bring."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from scipy.special import entr

from crowdwise.data.table import Floats, Ints, Labels, distinct
from crowdwise.models.classes.blocs import Blocs
from crowdwise.models.classes.posterior import ClassPosterior, information
from crowdwise.models.linear import quadratic, with_intercept
from crowdwise.models.many_classes.posterior import ManyPosterior
from crowdwise.models.many_classes.ranked import Ranked
from crowdwise.models.scales.posterior import ScalePosterior
from crowdwise.planning.default import best_value
from crowdwise.planning.market import Market, Pairs
from crowdwise.planning.policy import Situation

Tables = ClassPosterior | ScalePosterior | ManyPosterior
"""A posterior that has a confusion table for each annotator, or that `tabled` gives one."""
DRAWS = 200
"""Of the answers to come, for each item."""


def tabled(posterior: Tables) -> ClassPosterior | ScalePosterior | Ranked:
    return Ranked(posterior) if isinstance(posterior, ManyPosterior) else posterior


def most_information(
    situation: Situation, market: Market, rng: np.random.Generator
) -> Iterator[tuple[int, int]]:
    outlook = ModelOutlook if situation.goal == "model" else LabelsOutlook
    return best_value(outlook(situation.posterior()), situation, market, rng)


def mistakes_removed(fit: Tables, coming: Pairs, rng: np.random.Generator) -> float:
    """The expected fall in the share of items that are wrong, once the `coming` labels are in.

    It draws the answers one after another from what is believed, and updates the beliefs by Bayes' rule.
    """
    posterior = tabled(fit)
    beliefs, removed, heard = posterior.beliefs(shared_mistakes=0), 0.0, BlocLabels.of(fit)
    for item in np.unique(coming.item):
        after = np.tile(beliefs[item], (DRAWS, 1))
        for annotator in coming.annotator[coming.item == item]:
            table, novelty = posterior.confusion[:, annotator], heard.novelty(np.array([item]), annotator)[0]
            chances = after @ table
            answers = rng.multinomial(1, chances / chances.sum(axis=1, keepdims=True)).argmax(axis=1)
            fresh = slice(None) if novelty == 1 else rng.random(DRAWS) < novelty
            after[fresh] *= table[:, answers[fresh]].T
            after /= after.sum(axis=1, keepdims=True)
            heard.add(item, annotator)
        removed += float(np.mean(after.max(axis=1) - after[:, beliefs[item].argmax()]))
    return (1 - posterior.shared_mistakes) * removed / len(beliefs)


class BlocLabels:
    """How many members of each bloc have labelled each item, or been asked to. It is scratch state."""

    def __init__(self, blocs: Blocs, labels: Labels) -> None:
        self._blocs, self._size = blocs, labels.n_items
        members = labels.select(blocs.number[labels.annotator] > 0)
        who, item = np.divmod(distinct(members.annotator * self._size + members.item)[0], self._size)
        keys, _, counts = distinct(blocs.number[who] * self._size + item)
        self._counts = dict(zip(keys.tolist(), counts.tolist(), strict=True))

    @classmethod
    def of(cls, posterior: Tables) -> Self:
        labels = posterior.evidence.labels
        return cls(getattr(posterior, "blocs", Blocs.none(labels.n_annotators)), labels)

    def novelty(self, items: Ints, annotator: int) -> Floats:
        """For each item, the chance that this annotator's label is news, and no echo of their bloc's."""
        if not (bloc := self._blocs.number[annotator]):
            return np.ones(len(items))
        before = [self._counts.get(key, 0) for key in (bloc * self._size + items).tolist()]
        return self._blocs.novelty(bloc, np.array(before))

    def add(self, item: int, annotator: int) -> None:
        if bloc := self._blocs.number[annotator]:
            key = int(bloc * self._size + item)
            self._counts[key] = self._counts.get(key, 0) + 1


class LabelsOutlook:
    """The gain is the mutual information between the label and the item's class.

    A label that is still to come is expected to remove some share of the item's entropy, and the gain of any
    further label on that item shrinks by the same share. A label from a bloc that has already spoken
    on the item counts only as far as it is news.
    """

    def __init__(self, fit: Tables) -> None:
        posterior = tabled(fit)
        # A mistake that the whole crowd shares is doubt that no further label can remove.
        self._beliefs = np.ascontiguousarray(posterior.beliefs(shared_mistakes=0))
        self._expected, self._heard = posterior.confusion, BlocLabels.of(fit)
        self._entropy, self._open = entr(self._beliefs).sum(axis=1), np.ones(len(self._beliefs))
        size = fit.votes.n_annotators
        self._tables, chances = posterior.possible_tables()
        self._worth = np.stack([information(posterior.prevalence, tables) for tables in self._tables])
        self._below = np.cumsum(chances, axis=0)[:-1]
        self._drawn = chances.argmax(axis=0)
        # The best gain last found for each annotator, over their worth. It is NaN until one has been sought.
        self._found = np.full(size, np.nan)

    def draw(self, annotators: Ints, rng: np.random.Generator) -> Floats:
        """An annotator is worth less once the items left to them are, or the best would label them all."""
        level = self._drawn[annotators] = (self._below[:, annotators] < rng.random(len(annotators))).sum(0)
        found = self._found[annotators]
        return self._worth[level, annotators] * np.fmin(found / (np.fmax.reduce(found) + 1e-300), 1)

    def gains(self, items: Ints, annotator: int) -> Floats:
        level = self._drawn[annotator]
        gains = self._gains(items, self._tables[level][:, annotator]) * self._heard.novelty(items, annotator)
        self._found[annotator] = gains.max(initial=0) / (self._worth[level, annotator] + 1e-9)
        return gains

    def doubt(self, items: Ints) -> Floats:
        return self._entropy[items] * self._open[items]

    def assume(self, item: int, annotator: int) -> None:
        learned = information(self._beliefs[item], self._expected[:, annotator, None])[0]
        learned *= self._heard.novelty(np.array([item]), annotator)[0]
        self._open[item] *= max(1 - learned / (self._entropy[item] + 1e-12), 0)
        self._heard.add(item, annotator)

    def _gains(self, items: Ints, table: Floats) -> Floats:
        beliefs = self._beliefs.take(items, axis=0)
        answers = table.T @ beliefs.T
        learned = -(answers * np.log(answers)).sum(axis=0) - beliefs @ entr(table).sum(axis=1)
        return self._open[items] * np.maximum(learned, 0)


class ModelOutlook(LabelsOutlook):
    """The gain is the information about the weights: ½ log(1 + c xᵀΣx).

    c is the precision that the label is expected to add to the item's logits, which equals the expected rise
    in the sum of its squared class probabilities. It is small for a second opinion on a settled item.
    """

    def __init__(self, posterior: Tables) -> None:
        super().__init__(posterior)
        self._design = with_intercept(posterior.evidence.features)
        view = tabled(posterior)
        self._covariance = view.covariance if isinstance(view, Ranked) else view.regression.covariance
        # A linear model is least to be trusted far from the other items, so those count as nearer.
        distance = np.einsum("ij,ij->i", self._design, self._design)
        self._trust = np.minimum(np.median(distance) / distance, 1)

    def assume(self, item: int, annotator: int) -> None:
        row, table = self._design[item], self._expected[:, annotator]
        items, direction = np.array([item]), self._covariance @ row
        added = (self._precision(items, table) * self._heard.novelty(items, annotator))[0] / (len(table) - 1)
        self._covariance = self._covariance - np.outer(
            direction, direction * added / (1 + added * row @ direction)
        )
        super().assume(item, annotator)

    def _gains(self, items: Ints, table: Floats) -> Floats:
        spread = quadratic(self._design[items], self._covariance) * self._trust[items]
        return np.log1p(self._precision(items, table) * spread) / 2

    def _precision(self, items: Ints, table: Floats) -> Floats:
        beliefs = self._beliefs[items]
        after = (beliefs**2 @ table**2 / (beliefs @ table)).sum(axis=1)
        return self._open[items] * np.maximum(after - (beliefs**2).sum(axis=1), 0)
