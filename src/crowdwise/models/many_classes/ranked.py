"""The fit for many classes as a policy reads it: as if there were only a few."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdwise.data.blocks import slices
from crowdwise.data.table import Beliefs, Evidence, Floats
from crowdwise.models.classes.blocs import Blocs
from crowdwise.models.linear import with_intercept
from crowdwise.models.many_classes.candidates import MOST
from crowdwise.models.many_classes.levels import KNOWS
from crowdwise.models.many_classes.posterior import ManyPosterior

WIDTH = 2 * MOST
"""An item's likeliest classes come first, and the rest of its belief is spread evenly over as many more."""


def ranked(beliefs: Beliefs) -> Beliefs:
    likeliest = [-np.partition(-beliefs[some], MOST, axis=1)[:, :MOST] for some in slices(*beliefs.shape)]
    return _with_rest(np.vstack(likeliest))


def _with_rest(named: Beliefs) -> Beliefs:
    rest = np.maximum(1 - named.sum(axis=1, keepdims=True), 0) / (WIDTH - MOST)
    return np.hstack([named, np.repeat(rest, WIDTH - MOST, axis=1)])


def _tables(knows: Floats) -> Floats:
    """A wrong answer falls on one of the few, which allows for the lure."""
    return np.eye(WIDTH)[:, None] * knows[:, None] + (1 - knows[:, None]) / WIDTH


@dataclass(frozen=True)
class Ranked:
    """Its classes are places in each item's own order, so every table treats them all alike."""

    fit: ManyPosterior

    @property
    def evidence(self) -> Evidence:
        return self.fit.evidence

    @property
    def blocs(self) -> Blocs:
        return self.fit.blocs

    @property
    def shared_mistakes(self) -> float:
        return self.fit.shared_mistakes

    @property
    def prevalence(self) -> Floats:
        return np.full(WIDTH, 1 / WIDTH)

    def beliefs(self, shared_mistakes: float) -> Beliefs:
        fit, features = self.fit, self.evidence.features
        named, unseen = np.zeros((len(features), MOST)), np.ones(len(features), bool)
        named[fit.votes.seen, : len(fit.heard) - 1] = fit.doubted(shared_mistakes)[:-1].T
        unseen[fit.votes.seen] = False
        items = np.flatnonzero(unseen & (features.shape[1] > 0))
        for some in slices(len(items), fit.votes.n_classes):
            named[items[some], 0] = fit.predictor.predict(features[items[some]]).max(axis=1)
        return _with_rest(named)

    @cached_property
    def confusion(self) -> Floats:
        return _tables(KNOWS @ self.fit.knowing)

    def possible_tables(self) -> tuple[list[Floats], Floats]:
        shape = WIDTH, self.fit.votes.n_annotators, WIDTH
        return [np.broadcast_to(_tables(knows), shape) for knows in KNOWS[:, None]], self.fit.knowing

    @property
    def covariance(self) -> Floats:
        """Of the weights, as if each class had its part of every item seen."""
        design = with_intercept(self.evidence.features[self.fit.votes.seen])
        return np.linalg.inv(design.T @ design / self.fit.votes.n_classes + np.eye(design.shape[1])).astype(
            np.float64
        )
