"""The task `class`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from crowdwise.assurance.review import Review
from crowdwise.data.places import blank, refuse, shown
from crowdwise.data.table import Bools, Evidence, Labels
from crowdwise.errors import InputError
from crowdwise.features.feature_map import Targets, vote_shares
from crowdwise.models.posterior import Fit, cold
from crowdwise.planning.market import Pairs
from crowdwise.planning.policy import Method, Situation
from crowdwise.planning.shortlist import BY_LOT
from crowdwise.tasks.choices import Choices
from crowdwise.tasks.task import Class, Task, Words, deferred

if TYPE_CHECKING:
    from crowdwise.pay.rules import Assessment, Band, Rule

MOST_CLASSES = 2_000
"""More than this are nearly always a mistake."""
_FEW = 7
"""Fewer different answers than this could be the classes of a small trial."""


@dataclass(frozen=True)
class Classes(Choices):
    name, stored_as, nouns = "class", "classes", "classes"
    words = Words(
        loss="share wrong",
        answer="one of several",
        verdict="The combined answer is wrong for {error} of the items.",
        quality="It is a hard scale: with two even classes, being right 90% of the time scores 0.53.",
    )
    # The same care shows as a lower quality than with numbers: on two even classes, 63% and 85% right.
    band = 0.05, 0.40

    @deferred
    def models(cls) -> Mapping[str, Fit]:
        from crowdwise.models.any_classes import fit_default, fit_independent
        from crowdwise.models.classes.majority import fit_majority

        return cold(default=fit_default, independent=fit_independent, majority=fit_majority)

    @deferred
    def methods(cls) -> Mapping[str, Method]:
        from crowdwise.planning import simple
        from crowdwise.planning.information import most_information

        return {
            "default": Method(most_information, ("default", "independent")),
            "random": Method(simple.random, draw=BY_LOT),
            "usual": Method(simple.usual, ("majority",), BY_LOT),
        }

    @deferred
    def pay_rules(cls) -> Mapping[str, Rule]:
        from crowdwise.pay.classes import check_classes
        from crowdwise.pay.rules import by_quality

        return {"default": partial(by_quality, check_classes)}

    def declaring(self, classes: Iterable[Class] | None, ends: Iterable[float] | None) -> Self:
        if ends is not None:
            raise InputError("A range is for the task 'number'. For classes, list them.")
        if classes is None:
            return self
        given: list[Class] = [classes] if isinstance(classes, str) else list(classes)
        names = Classes().admitting(pd.Series(given, dtype=object), "classes").names
        if len({str(name) for name in names}) < max(len(given), 2):
            raise InputError(f"Declare two or more classes, all different and none empty, not {given}.")
        self._require_room(len(names), "classes")
        names = names if isinstance(classes, Set) else tuple(sorted(names, key=given.index))
        return replace(self, names=names, declared=True)

    @property
    def is_open(self) -> bool:
        return not self.declared

    def admitting(self, answers: pd.Series, where: str) -> Self:
        if self.declared:
            return self
        new = answers[(self._codes(answers) < 0) & ~blank(answers)]
        names = [name.item() if isinstance(name, np.generic) else name for name in new.unique()]
        if odd := [name for name in names if not _is_class(name)]:
            advice = "Unknown label type: continuous. For numbers use the task 'number' (CrowdRegressor)."
            refuse(new, new.isin(odd).to_numpy(), where, lambda cell: f"{cell} is not a class. {advice}")
        self._require_room(len(self.names) + len(names), where)
        return replace(self, names=self.names + tuple(sorted(names, key=lambda n: (isinstance(n, str), n))))

    def _require_room(self, count: int, where: str) -> None:
        if count > MOST_CLASSES:
            raise InputError(
                f"{where} has {count:,} different answers, and at most {MOST_CLASSES:,} classes are "
                "supported. "
                "Check that this is the column of labels."
            )

    def sorted(self) -> Self:
        return replace(self, names=Classes().admitting(pd.Series(self.names, dtype=object), "classes").names)

    def check_labels(self, items: pd.Series, labels: pd.Series, where: str) -> None:
        """A class comes back for other items. Sentences, comments and ids do not."""
        if self.declared or labels.dtype.kind != "O" or (kinds := labels.nunique()) < _FEW:
            return
        given = pd.DataFrame({"item": pd.factorize(items)[0], "label": labels.to_numpy()})
        alone = given["label"].map(given.groupby("label", sort=False)["item"].nunique()).eq(1).to_numpy()
        share = np.mean(alone & (self._codes(labels) < 0))
        wordy = labels.astype(str).str.count(" ").median() >= 3
        if (wordy and share > 0.5) or (kinds >= 3 * _FEW and share > 0.9):
            raise InputError(
                f"{where} has {kinds:,} different answers in {len(labels):,} labels, such as "
                f"{shown(labels[alone].iloc[0])}, and most are given to one item only. That is free "
                "text or ids, "
                "not classes. Check which column holds the labels (--label-column). If these are "
                "the classes, "
                "list them with --classes (classes=)."
            )

    def unlimited(self) -> Self:
        return replace(self, declared=False)

    def with_target(self) -> Task:
        from crowdwise.tasks.target import Target

        target = Target(self.names, self.declared)
        target._require_room(len(self.names), "The task")
        return target

    def studio_control(self) -> tuple[str, dict[str, str]]:
        return "Choices", {"choice": "single-radio"}

    def error_after(
        self, now: float, situation: Situation, coming: Pairs, rng: np.random.Generator
    ) -> float | None:
        from crowdwise.models.any_classes import AnyPosterior
        from crowdwise.planning.information import mistakes_removed

        if situation.goal == "labels" and isinstance(posterior := situation.posterior(), AnyPosterior):
            return max(now - mistakes_removed(posterior, coming, rng), 0)
        return None

    def basis_targets(self, labels: Labels) -> Targets:
        return vote_shares(labels, self.n_classes)

    def assess(
        self, rule: str, evidence: Evidence, band: Band, unpaid: Bools, rng: np.random.Generator
    ) -> Assessment:
        """Undeclared classes are numbered as they arrive, and pay must not depend on that."""
        code = np.argsort(np.argsort(list(map(str, self.names)))).astype(np.float64)
        labels = replace(evidence.labels, value=code[evidence.labels.value.astype(np.int64)])
        gold = replace(evidence.gold, value=code[evidence.gold.value.astype(np.int64)])
        return super().assess(rule, replace(evidence, labels=labels, gold=gold), band, unpaid, rng)

    def habits(self, review: Review) -> dict[object, list[str]]:
        from crowdwise.assurance import habits

        return habits.of_classes(review)


def _is_class(name: object) -> bool:
    return isinstance(name, str | int) or (isinstance(name, float) and name.is_integer())
