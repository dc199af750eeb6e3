"""The fitted confusion tables and regression, read out."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import entr

from crowdwise.data.blocks import added, blocks
from crowdwise.data.table import Beliefs, Evidence, Floats, Ints
from crowdwise.models.classes.habits import (
    FIRST_SHARES,
    MIXES,
    SKILLS,
    Habits,
    anchor_weights,
    expected_skill,
)
from crowdwise.models.classes.messages import Heard, Scene, Stored
from crowdwise.models.classes.regression import Regression, SoftmaxPredictor
from crowdwise.models.classes.votes import Votes, normalised
from crowdwise.models.posterior import INTERVAL, NO_SECOND_LABEL, Report

FINE_SKILLS = np.arange(-39, 80) / 40
"""The levels that inference uses are too coarse for the interval of someone with many labels."""
SURE = 0.95
"""How likely it must be that someone answers backwards before they are flagged."""
LEAST_INFORMED = 0.1
"""Of the way from chance to flawless."""
SHARED_MISTAKES = 0.05
"""The share of items on which the whole crowd is expected to be misled. Trusted answers measure it."""
SHARED_WEIGHT = 10
"""The number of trusted items that this expectation counts as."""


def information(prior: Floats, tables: Floats) -> Floats:
    """The mutual information of class and answer, for each table in true class x annotator x answer."""
    answers = np.tensordot(prior, tables, 1)
    return np.maximum(entr(answers).sum(axis=-1) - prior @ entr(tables).sum(axis=-1), 0)


def misled_share(heard: Floats, unheard: Floats) -> float:
    """From the chances that trusted answers were given, with their items' labels and without them."""
    share = SHARED_MISTAKES
    for _ in range(50):
        misled = share * unheard / (share * unheard + (1 - share) * heard)
        share = (misled.sum() + SHARED_WEIGHT * SHARED_MISTAKES) / (len(heard) + SHARED_WEIGHT)
    return float(share)


@dataclass(frozen=True)
class ClassPosterior:
    """`chance` and `guessed` are the last `Messages`, and `heard` is what they add up to."""

    evidence: Evidence
    votes: Votes
    habits: Habits
    regression: Regression
    chance: Stored
    guessed: Stored
    heard: Heard
    converged: bool
    iterations: int

    @property
    def predictor(self) -> SoftmaxPredictor:
        return self.regression.predictor

    @property
    def left_out(self) -> Beliefs:
        """Labels x classes: the belief about each label's item, without its annotator's labels on it."""
        return self._scene().others(slice(None)).T[self.votes.of_label]

    def support(self) -> Floats:
        """Two rows. For each vote, by everything but its voice: the chance that its answer is right, and how
        far in total variation its item's probabilities are from those of an item of which nothing is
        known."""
        votes, scene, found = self.votes, self._scene(), np.empty((2, len(self.votes)))
        unknown = self.predictor.predict(np.zeros((1, self.evidence.features.shape[1]))).T
        for some in blocks(len(votes)):
            others = scene.others(some)
            found[0, some] = others[votes.answer[some], np.arange(others.shape[1])]
            found[1, some] = np.abs(others - unknown).sum(axis=0) / 2
        return found

    def _scene(self) -> Scene:
        return Scene.of(
            self.votes, self.habits, self.chance, self.guessed, self.heard, self.regression.logits
        )

    def consensus(self) -> Beliefs:
        return self.beliefs(self.shared_mistakes)

    def beliefs(self, shared_mistakes: float) -> Beliefs:
        """Each item's belief, if on this share of the items the labels say nothing."""

        def doubted(some: slice) -> Floats:
            heard = self._heard(some)
            return heard + shared_mistakes * (normalised(self.regression.logits[:, some]) - heard)

        return self._for_all(doubted)

    def _heard(self, some: slice | Ints) -> Floats:
        """Classes x some of the items seen, from their labels and features."""
        return normalised(self.regression.logits[:, some] + self.from_labels[:, some])

    def _for_all(self, of_seen: Callable[[slice], Floats]) -> Beliefs:
        seen, gold, features = self.votes.seen, self.evidence.gold, self.evidence.features
        if len(seen) < len(features):
            beliefs = self.predictor.predict(features)
        else:
            beliefs = np.empty((self.votes.n_classes, len(seen))).T
        for some in blocks(len(seen)):
            beliefs[some if len(seen) == len(features) else seen[some]] = of_seen(some).T
        beliefs[gold.item] = np.eye(self.votes.n_classes)[gold.value.astype(np.int64)]
        return beliefs

    @property
    def from_labels(self) -> Floats:
        """The log likelihood of each class for the items seen."""
        return self.heard.items

    @property
    def without_gold(self) -> tuple[Floats, Floats]:
        """Classes x gold items: the beliefs from their labels and features, and from their features alone."""
        at = np.searchsorted(self.votes.seen, self.evidence.gold.item)
        logits = self.regression.logits[:, at]
        return normalised(logits + self.from_labels[:, at]), normalised(logits)

    @cached_property
    def shared_mistakes(self) -> float:
        """Learned from how well the labels and features of the gold items foretell their gold."""
        gold = self.evidence.gold.value.astype(np.int64)
        return misled_share(*(beliefs[gold, np.arange(len(gold))] for beliefs in self.without_gold))

    @cached_property
    def prevalence(self) -> Floats:
        """Each class's share of the items seen."""
        votes = self.votes
        counts = added(lambda some: self._heard(some) @ (votes.truth[some] < 0), len(votes.seen))
        counts += np.bincount(votes.truth[votes.has_gold], minlength=votes.n_classes) + 0.5
        return counts / counts.sum()

    @cached_property
    def confusion(self) -> Floats:
        """True class x annotator x answer."""
        return self._lifted(self._fitted_confusion)

    @cached_property
    def _fitted_confusion(self) -> Floats:
        return self.habits.confusion(self.votes)

    def _lifted(self, tables: Floats, level: float = 0.5) -> Floats:
        """A chance to correct the fitted tables, by this quantile of the correction."""
        return tables

    @property
    def informedness(self) -> Floats:
        """For each annotator: 0 if their answers ignore the class, and 1 if they are always right."""
        return (np.einsum("kjk->j", self.confusion) - 1) / (self.votes.n_classes - 1)

    @property
    def is_blind(self) -> bool:
        """Whether nobody's answers have been found to depend on the class."""
        heard = self.votes.answer_counts.any(axis=1)
        return bool(heard.any() and np.abs(self.informedness[heard]).max() < LEAST_INFORMED)

    @cached_property
    def _guesses(self) -> Floats:
        return self.habits.guesses(self.votes)

    def confusion_at(self, skill: Floats, level: float = 0.5) -> Floats:
        """The tables if each annotator's skill were as given, with their own quirks kept."""
        shift = anchor_weights(skill) - MIXES @ self.habits.skill
        tables = np.maximum(self._fitted_confusion + self.habits.tables(shift, self._guesses), 1e-9)
        return self._lifted(tables / tables.sum(axis=2, keepdims=True), level)

    def possible_tables(self) -> tuple[list[Floats], Floats]:
        """The tables at each level of skill, and levels x annotators: the chance of each."""
        size = self.votes.n_annotators
        return [self.confusion_at(np.full(size, skill)) for skill in SKILLS], self.habits.skill

    def annotators(self) -> dict[str, "np.ndarray[Any, Any]"]:
        """Also `accuracy`, the chance of a right answer, and whether they answer `backwards`."""
        below = np.cumsum(self._fine_skill, axis=0)
        quality = []
        for level in (INTERVAL[0], 0.5, INTERVAL[1]):
            skill = FINE_SKILLS[np.argmax(below >= level, axis=0)]
            tables = self.confusion_at(skill, level)
            helps = (skill > 0) & (np.einsum("kjk->j", tables) > 1)
            quality.append(helps * information(self.prevalence, tables) / entr(self.prevalence).sum())
        return {
            "quality": quality[1],
            "quality_low": np.min(quality, axis=0),
            "quality_high": np.max(quality, axis=0),
            "accuracy": np.einsum("k,kjk->j", self.prevalence, self.confusion),
            "backwards": self._backwards,
        }

    @cached_property
    def _fine_skill(self) -> Floats:
        """FINE_SKILLS x annotators. A newcomer is taken to be like the annotators met so far."""
        votes, habits = self.votes, self.habits
        count = votes.answer_counts.sum(axis=1)
        shares = habits.skill @ (count / (count + 10)) + FIRST_SHARES
        near = np.exp(-0.5 * ((FINE_SKILLS[:, None] - SKILLS) / 0.17) ** 2)
        # Pure guessing is a level of its own, and no other level spills over to its far side.
        near *= np.sign(FINE_SKILLS)[:, None] == np.sign(SKILLS)
        fits, mixes = np.zeros((len(FINE_SKILLS), votes.n_annotators)), anchor_weights(FINE_SKILLS)
        for look in map(self._scene().look, votes.blocks()):
            annotators = look.block.annotators
            # Beyond the neighbours of the coarse levels that are at all likely, no fine one is.
            likely = np.flatnonzero(habits.skill[:, annotators.keys].max(axis=1) > 1e-12)
            low, high = np.r_[-1, SKILLS, 2][[likely[0], likely[-1] + 2]]
            within = (low <= FINE_SKILLS) & (high >= FINE_SKILLS)
            fits[np.ix_(~within, annotators.keys)] = -np.inf
            for levels in np.array_split(np.flatnonzero(within), within.sum() // 5):
                likelihood = look.likelihood(mixes[:, levels])
                fits[levels[:, None], annotators.keys] += annotators.sums(np.log(likelihood, out=likelihood))
        # Votes that stand alone can favour a slight backwardness by chance. The coarse levels bear it out.
        coarse = np.isin(FINE_SKILLS, SKILLS[SKILLS <= 0])
        fits[FINE_SKILLS < 0] = np.minimum(fits[FINE_SKILLS < 0], fits[coarse].max(axis=0))
        return normalised(expected_skill(votes, near / near.sum(axis=0) @ shares) + fits)

    @property
    def _backwards(self) -> "np.ndarray[Any, Any]":
        return self.habits.skill[SKILLS < 0].sum(axis=0) > SURE

    @property
    def report(self) -> Report:
        votes, notes = self.votes, []
        if not len(self.evidence.gold) and len(votes) and len(votes.alone) == len(votes):
            notes.append(NO_SECOND_LABEL)
        if self.is_blind:
            notes.append(
                "The annotators agree hardly more than chance would have them, so the labels say little "
                "about "
                "the items. If a class is very rare, add gold items of that class."
            )
        if backwards := int(self._backwards.sum()):
            notes.append(
                f"Annotators who are right less often than chance: {backwards:,} (see `backwards`). Their "
                "labels are used the other way round, and their quality is 0. Check their instructions."
            )
        return Report(self.converged, self.iterations, tuple(notes))
