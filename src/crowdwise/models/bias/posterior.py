"""The samples, and the predictions that they make."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtr

from crowdwise.labels.table import Bools, Evidence, Floats
from crowdwise.labels.tasks import Beliefs
from crowdwise.models.bias.answers import Votes, design_of, target_row
from crowdwise.models.posterior import Report


@dataclass(frozen=True)
class Problem:
    """One class against the rest. `gamma[s]` was drawn given `z[s]`, and the chains follow one another."""

    gamma: Floats
    z: Bools
    grams: Floats
    sigma: float
    chains: int

    def last(self) -> tuple[Floats, Bools]:
        length = len(self.z) // self.chains
        return self.gamma[length - 1 :: length], self.z[length - 1 :: length]


@dataclass(frozen=True)
class BiasPredictor:
    gamma: Floats
    z: Bools
    intercept: float
    target: int

    def predict(self, features: Floats, row: int | None = None) -> Beliefs:
        beta = np.einsum("psk,pskd->pds", self.z[:, :, self.target if row is None else row], self.gamma)
        design = design_of(features, self.intercept)
        if len(beta) == 1:
            yes = ndtr(design @ beta[0]).mean(axis=1)
            return np.column_stack([1 - yes, yes])
        logs = logsumexp(log_ndtr(design @ beta), axis=2).T
        return np.exp(logs - logsumexp(logs, axis=1, keepdims=True))


@dataclass(frozen=True)
class BiasPosterior:
    evidence: Evidence
    design: Floats
    intercept: float
    votes: Votes
    problems: tuple[Problem, ...]
    warm: dict[str, "np.ndarray[Any, Any]"]
    sweeps: int

    @cached_property
    def predictor(self) -> BiasPredictor:
        gamma, z = np.stack([p.gamma for p in self.problems]), np.stack([p.z for p in self.problems])
        return BiasPredictor(gamma, z, self.intercept, target_row(self.evidence))

    @cached_property
    def report(self) -> Report:
        raise NotImplementedError

    def consensus(self) -> Beliefs:
        """The target's own label where there is one, and elsewhere the prediction of it."""
        beliefs = self.predictor.predict(self.evidence.features)
        own = self.votes.row == target_row(self.evidence)
        beliefs[self.votes.item[own]] = np.eye(beliefs.shape[1])[self.votes.value[own]]
        return beliefs

    def annotators(self) -> dict[str, "np.ndarray[Any, Any]"]:
        raise NotImplementedError
