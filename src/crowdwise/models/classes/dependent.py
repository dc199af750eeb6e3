"""The default model for classes, in which annotators' mistakes may depend on each other's.

1. `blocs`: those who err together get one voice, and the confusion tables are fitted with those voices.
2. `hard_items`: as far as mistakes still gather on the same items, a weighted vote replaces the tables.
3. `confidence`: where labels carry one, it changes the odds of their class by what it has proved worth.
4. `correction` and `lifts`: trusted answers correct the result, and each annotator's accuracy.

A crowd that errs independently, and has no trusted answers, gets the result of `fit_classes`.
"""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import ndtri

from crowdwise.data.blocks import blocks
from crowdwise.data.table import Beliefs, Evidence, Floats, Ints
from crowdwise.models.classes.blocs import Blocs, find_blocs
from crowdwise.models.classes.confidence import from_confidence
from crowdwise.models.classes.correction import corrected
from crowdwise.models.classes.cross_fitting import cross_fitted
from crowdwise.models.classes.hard_items import say_of_vote, weighted_vote
from crowdwise.models.classes.inference import fit_votes
from crowdwise.models.classes.lifts import audited_lifts
from crowdwise.models.classes.posterior import SHARED_MISTAKES, ClassPosterior, misled_share
from crowdwise.models.classes.regression import Regression, SoftmaxPredictor
from crowdwise.models.classes.votes import Votes, normalised
from crowdwise.models.linear import fitting_design

EVERY = slice(None)
MOST_BLOCS = 8
"""That an audit can weigh as a whole."""
LEAST_CHANGE = 1e-3
"""The regression follows the consensus if that has moved this far from the tables', in root mean square."""


@dataclass(frozen=True)
class Blend:
    """The tables' fit and the `vote`, which has its `say`, and what confidence and trusted answers `taught`.

    Both add to the logits, as classes x items seen. Each method is for some of those items.
    """

    fit: ClassPosterior
    say: float
    vote: Floats | None
    taught: Floats | None = None

    def readings(self, some: slice | Ints, doubt: float = SHARED_MISTAKES) -> tuple[Floats, Floats]:
        """The log beliefs by the tables and by the vote, if the labels say nothing on a share `doubt`."""
        prior = self.fit.regression.logits[:, some]
        unheard = doubt * normalised(prior[:, :1] if prior.strides[1] == 0 else prior)

        def logs(heard: Floats) -> Floats:
            return np.log((1 - doubt) * normalised(prior + heard[:, some]) + unheard)

        by_tables = logs(self.fit.from_labels)
        return by_tables, by_tables if self.vote is None else logs(self.vote)

    def logits(self, some: slice | Ints, doubt: float = SHARED_MISTAKES) -> Floats:
        by_tables, by_vote = self.readings(some, doubt)
        logits = by_tables + self.say * (by_vote - by_tables) if self.say else by_tables
        return logits if self.taught is None else logits + self.taught[:, some]


@dataclass(frozen=True)
class DependentPosterior(ClassPosterior):
    """The inherited fields are the fit of the tables."""

    blocs: Blocs
    blend: Blend
    lifts: Floats
    lift_sds: Floats
    refitted: Regression
    worth: Floats | None

    @property
    def predictor(self) -> SoftmaxPredictor:
        return self.refitted.predictor

    def consensus(self) -> Beliefs:
        return self._for_all(lambda some: normalised(self.blend.logits(some)))

    def held_out(self) -> Beliefs:
        """As the consensus, but each trusted item is estimated without its answer. It costs five fits."""
        return self._held_out.copy()

    @cached_property
    def _held_out(self) -> Beliefs:
        return cross_fitted(fit_dependent, self.evidence, self.consensus())

    def _heard(self, some: slice | Ints) -> Floats:
        """Without the doubt that no label can remove."""
        return normalised(self.blend.logits(some, doubt=0))

    @cached_property
    def shared_mistakes(self) -> float:
        gold = self.evidence.gold.select(self.evidence.gold.audited)
        at, cells = self.votes.seen.searchsorted(gold.item), (gold.value.astype(int), np.arange(len(gold)))
        return misled_share(self._heard(at)[cells], normalised(self.regression.logits[:, at])[cells])

    def _lifted(self, tables: Floats, level: float = 0.5) -> Floats:
        lifts = self.lifts + ndtri(level) * self.lift_sds
        if not lifts.any():
            return tables
        tables = tables * np.exp(np.eye(len(tables))[:, None] * lifts[:, None])
        return tables / tables.sum(axis=2, keepdims=True)

    def annotators(self) -> dict[str, "np.ndarray[Any, Any]"]:
        """Also their `bloc`: 1, 2 and so on for groups who err together, and else 0."""
        told = {} if self.worth is None else {"confidence_worth": self.worth}
        return super().annotators() | {"bloc": self.blocs.number} | told


def fit_dependent(evidence: Evidence) -> DependentPosterior:
    votes = Votes.of(evidence)
    blocs = find_blocs(votes, evidence.gold)
    fit = fit_votes(evidence, blocs.applied(votes))
    say = say_of_vote(fit)
    blend, worth = Blend(fit, say, weighted_vote(fit) if say or len(evidence.gold) else None), None
    if evidence.labels.confidence is not None:
        told, worth = from_confidence(fit)
        blend = replace(blend, taught=told)
    if len(evidence.gold):
        blend = _corrected(blend, votes, blocs)
    lifts, lift_sds = audited_lifts(fit)
    return DependentPosterior(
        **{field.name: getattr(fit, field.name) for field in fields(fit)},
        blocs=blocs,
        blend=blend,
        lifts=lifts,
        lift_sds=lift_sds,
        refitted=fit.regression if not say and blend.taught is None else _refitted(blend),
        worth=worth,
    )


def _corrected(blend: Blend, votes: Votes, blocs: Blocs) -> Blend:
    fit, logits = blend.fit, replace(blend, taught=None).logits(EVERY)
    by_tables, by_vote = blend.readings(EVERY)
    readings = [by_vote - by_tables, np.log(normalised(fit.regression.logits) / fit.prevalence[:, None])]
    readings += _head_counts(votes, blocs, logits)
    misfit = 1 if blocs.number.any() else blend.say
    taught = corrected(fit.votes, fit.evidence.gold, blend.logits(EVERY), np.stack(readings), misfit)
    return replace(blend, taught=taught - logits)


def _head_counts(votes: Votes, blocs: Blocs, logits: Floats) -> list[Floats]:
    """The plain vote against the `logits`, and each of the largest blocs against the plain vote."""
    heads = votes.tally(votes.share)
    found, shares = [2 * np.log(heads + 0.3) - logits], heads / np.maximum(heads.sum(axis=0), 1)
    for number in range(1, min(len(blocs.dependence), MOST_BLOCS + 1)):
        own = votes.tally(votes.share, 1.0 * (blocs.number == number))
        found.append(3 * (own - own.sum(axis=0) * shares) / np.maximum(own.sum(axis=0), 1))
    return found


def _refitted(blend: Blend) -> Regression:
    fit, votes = blend.fit, blend.fit.votes
    change = np.empty_like(fit.from_labels)
    for some in blocks(len(votes.seen)):
        change[:, some] = normalised(blend.logits(some)) - np.exp(blend.readings(some)[0])
    change[:, votes.has_gold] = 0
    if np.vdot(change, change) <= LEAST_CHANGE**2 * len(votes.seen):
        return fit.regression
    return fit.regression.moved(fitting_design(fit.evidence.features, votes.seen), change)
