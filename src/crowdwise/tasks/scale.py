"""The task `scale`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from crowdwise.assurance.agreement import Agreement, ordinal_agreement
from crowdwise.assurance.review import Review
from crowdwise.data.names import listed
from crowdwise.data.numerals import read_range
from crowdwise.data.places import blank, refuse
from crowdwise.data.table import Array, Beliefs, Floats, Labels
from crowdwise.errors import InputError
from crowdwise.features.feature_map import Targets, median_labels
from crowdwise.models.posterior import Fit, cold
from crowdwise.planning.policy import Method
from crowdwise.planning.shortlist import BY_LOT
from crowdwise.tasks.choices import Choices
from crowdwise.tasks.numbers import Numbers
from crowdwise.tasks.task import Class, Control, Words, deferred

if TYPE_CHECKING:
    from crowdwise.pay.rules import Rule

MOST_GRADES = 21
_NUMBER = r"[-+]?[0-9]+(?:\.[0-9]+)?"
_NUMBERED = re.compile(rf"({_NUMBER})(?:$|[\s:.)=-]+[^\W\d])")
"""A number, alone or before words, as in "4 - good"."""
_DECLARE = "List the grades from lowest to highest with --classes (classes=)."


@dataclass(frozen=True)
class Scale(Choices):
    """The `names` are in order. Unless they are `declared`, that is the order of their numbers."""

    name, stored_as, nouns = "scale", "scale", "grades"
    words = Words(
        loss="share wrong",
        answer="one of ordered grades",
        verdict="The likeliest grade is wrong for {error} of the items.",
        quality="Grading steadily too high or too low costs little, because the model corrects for it.",
        pay="Grading everything a little high or low costs nothing.",
    )
    band = Numbers.band

    @deferred
    def models(cls) -> Mapping[str, Fit]:
        from crowdwise.models.classes.majority import fit_majority
        from crowdwise.models.scales.inference import fit_scale

        return cold(default=fit_scale, majority=fit_majority)

    @deferred
    def methods(cls) -> Mapping[str, Method]:
        from crowdwise.planning import simple
        from crowdwise.planning.information import most_information

        return {
            "default": Method(most_information),
            "random": Method(simple.random, draw=BY_LOT),
            "usual": Method(simple.usual, ("majority",), BY_LOT),
        }

    @deferred
    def pay_rules(cls) -> Mapping[str, Rule]:
        # As numbers, a near miss is nearly right, and one's own thresholds are no mistake.
        from crowdwise.pay.numbers import check_numbers
        from crowdwise.pay.rules import by_quality

        return {"default": partial(by_quality, check_numbers)}

    def declaring(self, classes: Iterable[Class] | None, ends: Iterable[float] | None) -> Self:
        if ends is not None:
            low, high = read_range(ends, "range")
            if classes is not None or low % 1 or high % 1 or high - low >= MOST_GRADES:
                raise InputError(
                    f"A scale takes either its grades, or a range of up to {MOST_GRADES} whole numbers."
                )
            classes = range(int(low), int(high) + 1)
        if classes is None:
            return self
        names = [_plain(name) for name in ([classes] if isinstance(classes, str) else classes)]
        if isinstance(classes, Set):
            names = list(_in_order(names, "The set of grades"))
        if len({str(name) for name in names if name == name} - {"", "None"}) < max(len(names), 2):
            raise InputError(f"Declare two or more grades, all different and none empty, not {names}.")
        steps = np.diff(_numbers(names))
        if (steps <= 0).any() and (steps >= 0).any() and not np.isnan(steps).any():
            raise InputError(f"The grades {listed(names, 8)} are out of order. {_DECLARE}")
        return replace(self, names=_few(names, "The scale"), declared=True)

    def admitting(self, answers: pd.Series, where: str) -> Self:
        """A new grade takes its place among the others, so the codes hold only once the list is `fixed`."""
        if self.declared:
            return self
        new = answers[(self._codes(answers) < 0) & ~blank(answers)]
        names = list({str(name): name for name in map(_plain, new.unique())}.values())
        odd = [name for name, number in zip(names, _numbers(names), strict=True) if np.isnan(number)]
        problem = "{} is no number, so its place on the scale is not known. " + _DECLARE
        refuse(new, new.isin(odd).to_numpy(), where, problem.format)
        return replace(self, names=_in_order(_few([*self.names, *names], where), where))

    def sorted(self) -> Self:
        return self.fixed()

    def fixed(self) -> Self:
        if len(self.names) < 2:
            raise InputError(f"A scale needs two grades or more. {_DECLARE}")
        return self.closed()

    def spelt_out(self, column: pd.Series, where: str, commas: bool | None = False) -> pd.Series:
        """A half grade may have a decimal comma."""
        plain = column.str.replace(r"^(-?[0-9]+),([0-9]{1,2})$", r"\1.\2", regex=True) if commas else column
        return super().spelt_out(column.where(column.isin(list(map(str, self.names))), plain), where, commas)

    def control(self) -> Control:
        """A grade such as "0 - poor" has its own number as its key."""
        whole = np.isin(self._worth, np.arange(-99, 1000)).all()
        keys = self._worth.astype(int) if whole else range(1, len(self.names) + 1)
        return Control("Choose a grade", self.names, tuple(map(str, keys)), ordered=True)

    def studio_control(self) -> tuple[str, dict[str, str]]:
        return "Choices", {"choice": "single-radio", "showInline": "true"}

    def describe(self, beliefs: Beliefs) -> dict[str, Array]:
        """`expected` is the mean grade. Grades that are words count as 1, 2, 3 and so on."""
        return super().describe(beliefs) | {"expected": beliefs @ self._worth}

    def errors(self, beliefs: Beliefs, truth: Floats) -> dict[str, float]:
        miss = beliefs @ self._worth - self._worth[truth.astype(np.int64)]
        return super().errors(beliefs, truth) | {"expected_rmse": float(np.sqrt(np.mean(miss**2)))}

    def agreement(self, labels: Labels) -> Agreement:
        return ordinal_agreement(labels)

    def basis_targets(self, labels: Labels) -> Targets | None:
        return median_labels(labels)

    def habits(self, review: Review) -> dict[object, list[str]]:
        from crowdwise.assurance import habits

        return habits.of_grades(review, self.names)

    @property
    def _worth(self) -> Floats:
        numbers = _numbers(self.names)
        return np.arange(1.0, len(numbers) + 1) if np.isnan(numbers).any() else numbers


def _plain(name: object) -> Class:
    name = name.item() if isinstance(name, np.generic) else name
    name = int(name) if isinstance(name, float) and name.is_integer() else name
    return name if isinstance(name, str | int | float) else str(name)


def _numbers(names: Sequence[Class]) -> Floats:
    return np.array([float(found[1]) if (found := _NUMBERED.match(str(name))) else np.nan for name in names])


def _in_order(names: Sequence[Class], where: str) -> tuple[Class, ...]:
    numbers = _numbers(names)
    if np.isnan(numbers).any() or len(set(numbers)) < len(names):
        raise InputError(f"{where}: the order of {listed(names, 8)} is not known. {_DECLARE}")
    return tuple(names[place] for place in np.argsort(numbers))


def _few(names: Sequence[Class], where: str) -> tuple[Class, ...]:
    if len(names) > MOST_GRADES:
        raise InputError(
            f"{where} has {len(names):,} grades, and at most {MOST_GRADES} are supported. For a finer scale, "
            "choose the task 'number'."
        )
    return tuple(names)
