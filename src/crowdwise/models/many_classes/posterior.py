"""The fit for many classes, read out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from crowdwise.data.blocks import slices
from crowdwise.data.table import Beliefs, Evidence, Floats, Ints
from crowdwise.models.classes.blocs import Blocs
from crowdwise.models.classes.posterior import misled_share
from crowdwise.models.classes.regression import SoftmaxPredictor
from crowdwise.models.classes.votes import Votes, normalised
from crowdwise.models.many_classes.candidates import Candidates
from crowdwise.models.many_classes.crowd import Crowd
from crowdwise.models.many_classes.levels import FINE_KNOWS, FIRST_KNOWS, KNOWS, LURES, mixes, quality
from crowdwise.models.posterior import INTERVAL, NO_SECOND_LABEL, Report


@dataclass(frozen=True)
class ManyPosterior:
    """`prior` and `heard` are each seen item's beliefs before and after its labels, without its gold. They
    have a row for each candidate, and one for all the other classes.

    `others` is of `messages.left_out`.
    """

    evidence: Evidence
    votes: Votes
    blocs: Blocs
    candidates: Candidates
    crowd: Crowd
    predictor: SoftmaxPredictor
    prevalence: Floats
    prior: Floats
    heard: Floats
    others: Floats
    worth: Floats | None
    converged: bool
    iterations: int

    def consensus(self) -> Beliefs:
        return self.of_items(np.arange(len(self.evidence.features)))

    def of_items(self, items: Ints) -> Beliefs:
        """Those rows of the consensus, in no more memory than they need."""
        size, named = self.votes.n_classes, self.doubted(self.shared_mistakes)
        beliefs, place = np.empty((len(items), size)), np.full(len(self.evidence.features), -1)
        place[self.votes.seen] = np.arange(len(self.votes.seen))
        for some in slices(*beliefs.shape):
            block, at = np.zeros((len(items[some]), size + 1)), place[items[some]]
            block[:, :size] = self.predictor.predict(self.evidence.features[items[some]])
            rows, at = np.flatnonzero(at >= 0), at[at >= 0]
            block[rows, self.candidates.classes[:, at]] = 0
            block[rows] *= (named[-1, at] / block.sum(axis=1)[rows])[:, None]
            block[rows, self.candidates.classes[:, at]] = named[:-1, at]
            beliefs[some] = block[:, :size]
        return beliefs

    def doubted(self, shared_mistakes: float) -> Floats:
        """`heard`, if on this share of the items the labels say nothing, and with the gold."""
        beliefs = self.heard + shared_mistakes * (self.prior - self.heard)
        return np.where(self.votes.has_gold, np.eye(len(beliefs), 1), beliefs)

    @cached_property
    def shared_mistakes(self) -> float:
        """Learned from how well the labels and features of the audited items foretell their answers."""
        at = self.votes.seen.searchsorted(self.evidence.gold.drawn)
        return misled_share(self.heard[0, at], self.prior[0, at])

    def support(self) -> Floats:
        """As `ClassPosterior.support`."""
        return self.others[::2].copy()

    def annotators(self) -> dict[str, "np.ndarray[Any, Any]"]:
        """To be wrong on purpose is no news among so many classes, so nobody is `backwards`."""
        fine = self._fine_knows()
        low, middle, high = (
            quality(FINE_KNOWS[np.argmax(np.cumsum(fine, axis=0) >= level, axis=0)], self.prevalence)
            for level in (INTERVAL[0], 0.5, INTERVAL[1])
        )
        knows, counts = FINE_KNOWS @ fine, self.votes.answer_counts + self.prevalence
        return {
            "quality": middle,
            "quality_low": low,
            "quality_high": high,
            "accuracy": knows + (1 - knows) * (counts @ self.prevalence) / counts.sum(axis=1),
            "backwards": np.zeros(len(knows), bool),
            "bloc": self.blocs.number,
        } | ({} if self.worth is None else {"confidence_worth": self.worth})

    @property
    def knowing(self) -> Floats:
        """KNOWS x annotators: the chance of each."""
        return self.crowd.skill.reshape(len(KNOWS), len(LURES), -1).sum(axis=1)

    def _fine_knows(self) -> Floats:
        """FINE_KNOWS x annotators. A newcomer is taken to be like the annotators met so far."""
        votes, count = self.votes, self.votes.answer_counts.sum(axis=1)
        lures = LURES @ self.crowd.skill.reshape(len(KNOWS), len(LURES), -1).sum(axis=0)
        near = np.exp(-0.5 * ((FINE_KNOWS[:, None] - KNOWS) / 0.07) ** 2)
        near *= (FINE_KNOWS[:, None] > 0) == (KNOWS > 0)
        prior = near / near.sum(axis=0) @ (self.knowing @ (count / (count + 10)) + FIRST_KNOWS)
        fits = np.tile(np.log(prior)[:, None], votes.n_annotators)
        for level, knows in enumerate(FINE_KNOWS):
            mix = mixes(knows, lures)
            for block in votes.blocks():
                own, some = block.annotators.spread(mix[:, block.annotators.keys], np.float64), block.entries
                chance, blind = (
                    np.einsum("al,al->l", own, one[:, some]) for one in (self.crowd.chances, self.crowd.blind)
                )
                fits[level, block.annotators.keys] += block.annotators.sums(
                    np.log(chance / blind) * votes.share[some]
                )
        return normalised(fits)

    @property
    def report(self) -> Report:
        unchecked = (
            not len(self.evidence.gold) and len(self.votes) and len(self.votes.alone) == len(self.votes)
        )
        return Report(self.converged, self.iterations, (NO_SECOND_LABEL,) * bool(unchecked))
