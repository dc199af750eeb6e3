"""The posterior of the shared-bias model. Each summary is worked out when it is first asked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from crowdwise.data.table import Array, Beliefs, Evidence, Floats, Ints
from crowdwise.models.posterior import Report
from crowdwise.models.target.answers import Votes, target_row
from crowdwise.models.target.diagnostics import diagnose, judge
from crowdwise.models.target.groups import find_groups
from crowdwise.models.target.quality import qualities
from crowdwise.models.target.samples import BiasPredictor, Problem

COMPARED = 300
"""The most items on which annotators are compared."""

TRACED = 10
"""The most items on which the target's score is traced."""


@dataclass(frozen=True)
class BiasPosterior:
    """`design` is the features of all items after a constant, `intercept`. `seed` is for the summaries.

    `seconds` is how long the `sweeps` took, without the burn-in.
    """

    evidence: Evidence
    design: Floats
    intercept: float
    votes: Votes
    problems: tuple[Problem, ...]
    warm: dict[str, Array]
    sweeps: int
    seed: int
    seconds: float

    @cached_property
    def predictor(self) -> BiasPredictor:
        gamma, z = np.stack([p.gamma for p in self.problems]), np.stack([p.z for p in self.problems])
        return BiasPredictor(gamma, z, self.intercept, target_row(self.evidence))

    @cached_property
    def diagnostics(self) -> pd.DataFrame:
        return diagnose(
            self.predictor, self.problems[0].chains, self.design, self._probes(TRACED), self.votes
        )

    @cached_property
    def report(self) -> Report:
        return judge(
            self.diagnostics, self.predictor, self.problems[0].chains, self.sweeps, self._probes(COMPARED)
        )

    @cached_property
    def grouping(self) -> tuple[Ints, Floats]:
        """The group of each row of Z, and its closeness to the target."""
        return find_groups(self.predictor, self._probes(COMPARED), self.votes)

    @cached_property
    def _consensus(self) -> Beliefs:
        beliefs = self.predictor.predict(self.evidence.features)
        own = self.votes.row == self.predictor.target
        beliefs[self.votes.item[own]] = np.eye(beliefs.shape[1])[self.votes.value[own]]
        return beliefs

    def consensus(self) -> Beliefs:
        """The target's own label where there is one, and elsewhere the prediction of it."""
        return self._consensus.copy()

    def annotators(self) -> dict[str, Array]:
        shares = self._consensus.sum(axis=0) + 1 / self._consensus.shape[1]
        rng, (group, closeness) = np.random.default_rng(self.seed), self.grouping
        columns = qualities(self.predictor, self.design, self.votes, shares / shares.sum(), rng)
        columns |= {"group": group, "closeness": closeness, "backwards": columns.pop("backwards")}
        return {name: column[: self.evidence.labels.n_annotators] for name, column in columns.items()}

    def _probes(self, most: int) -> Floats:
        return self.design[np.random.default_rng(self.seed).permutation(len(self.design))[:most]]
