"""The task `number`."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from crowdwise.assurance.agreement import Agreement, interval_agreement
from crowdwise.assurance.error import Error, root_mean_square
from crowdwise.assurance.review import Review
from crowdwise.assurance.shares import Shares, mean_share
from crowdwise.data.numerals import (
    LARGEST,
    finite_numbers,
    missing,
    mostly_numbers,
    plain_numbers,
    read_range,
)
from crowdwise.data.phrases import figure
from crowdwise.data.places import refuse
from crowdwise.data.spelling import whole_numbers
from crowdwise.data.table import Array, Beliefs, Bools, Floats, Gold, Ints, Labels
from crowdwise.errors import InputError
from crowdwise.features.feature_map import Targets, median_labels
from crowdwise.models.posterior import Fit, Posterior, cold
from crowdwise.planning.market import Pairs
from crowdwise.planning.policy import Method, Situation
from crowdwise.planning.shortlist import BY_LOT, PUBLISHED
from crowdwise.tasks.task import Class, Control, Task, Words, deferred

if TYPE_CHECKING:
    from crowdwise.pay.rules import Rule

MOST_STEPS = 10
"""A range of whole numbers up to this wide gets buttons or stars."""
SUSPECT = 3.0
"""Times the median miss, which for Gaussian noise is two standard deviations."""
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Numbers(Task):
    """Beliefs are a mean and an sd."""

    range: tuple[float, float] | None = None

    name, stored_as = "number", "numbers"
    words = Words(
        loss="root mean square",
        answer="a measure or a rating",
        verdict="An item’s combined answer is typically off by {error}.",
        quality="Rating steadily too high or too low costs nothing where the model corrects for it.",
        pay="Rating everything a little high or low costs nothing.",
    )
    band = 0.15, 0.65
    needs_tolerance = True

    @deferred
    def models(cls) -> Mapping[str, Fit]:
        from crowdwise.models.numbers.inference import fit_numbers
        from crowdwise.models.numbers.mean import fit_mean
        from crowdwise.models.numbers.shared import fit_shared
        from crowdwise.models.published.inference import fit_published

        return cold(default=fit_shared, independent=fit_numbers, published=fit_published, mean=fit_mean)

    @deferred
    def methods(cls) -> Mapping[str, Method]:
        from crowdwise.planning import published, simple
        from crowdwise.planning.variance import least_variance

        return {
            "default": Method(least_variance, ("default", "independent")),
            "random": Method(simple.random, draw=BY_LOT),
            "usual": Method(simple.usual, ("mean",), BY_LOT),
            "instance": Method(published.instance, ("published",), PUBLISHED),
            "greedy": Method(published.greedy, ("published",), PUBLISHED),
            "robust-ucb": Method(published.robust_ucb, ("published",), PUBLISHED),
        }

    @deferred
    def pay_rules(cls) -> Mapping[str, Rule]:
        from crowdwise.pay.numbers import check_numbers
        from crowdwise.pay.rules import by_precision, by_quality

        return {
            "default": partial(by_quality, check_numbers),
            "published": by_precision,
        }

    def declaring(self, classes: Iterable[Class] | None, ends: Iterable[float] | None) -> Self:
        if classes is not None:
            raise InputError("Classes are for the task 'class'. For numbers, declare a range.")
        return replace(self, range=None if ends is None else read_range(ends, "range"))

    @property
    def ends(self) -> tuple[float, float] | None:
        return self.range

    def unlimited(self) -> Self:
        return replace(self, range=None)

    def recognises(self, answers: pd.Series) -> bool:
        """Two distinct values mean classes. A few words among many numbers are mistakes."""
        distinct = whole_numbers(pd.Series(answers.unique(), dtype=answers.dtype))
        return distinct[~missing(distinct)].nunique() != 2 and mostly_numbers(answers)

    def spelt_out(self, column: pd.Series, where: str, commas: bool | None = False) -> pd.Series:
        column = column.mask(missing(column), "")
        return column if commas is None else whole_numbers(plain_numbers(column, where, commas))

    def encode(self, answers: pd.Series, where: str) -> Floats:
        values, (low, high) = finite_numbers(answers, where), self.range or (-np.inf, np.inf)
        problem = f"{{}} is outside the range {low:g} to {high:g}. Correct it."
        refuse(answers, (values < low) | (values > high), where, problem.format)
        return values

    def plain_code(self, answer: object) -> float | None:
        low, high = self.range or (-LARGEST, LARGEST)
        if not isinstance(answer, int | float) or isinstance(answer, bool) or abs(answer) > LARGEST:
            return None
        return float(answer) if low <= float(answer) <= high else None

    def decode(self, values: Floats) -> Floats:
        return values

    def control(self) -> Control:
        if self.range is None:
            return Control("Your answer, as a number", typed="digits")
        low, high = self.range
        if low % 1 == high % 1 == 0 and 2 <= high - low <= MOST_STEPS:
            steps = tuple(range(int(low), int(high) + 1))
            return Control(f"Your rating, {_span(low, high)}", steps, tuple(map(str, steps)))
        return Control(f"Your answer, a number {_span(low, high)}", typed="digits", signed=low < 0)

    def typed(self, text: str) -> float:
        """Many phones offer only a decimal comma."""
        if _GROUPED.fullmatch(text := text.replace("−", "-")):
            raise InputError(
                f"{text} can be read in two ways. Type {text.replace(',', '')} or {text.replace(',', '.')}."
            )
        value = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan
        if not abs(value) <= LARGEST:
            raise InputError("Type a number, such as 12 or 3.5, with no unit or separators.")
        if self.range is not None and not self.range[0] <= value <= self.range[1]:
            raise InputError(f"Type a number {_span(*self.range)}.")
        return value

    def sent(self, label: object) -> object:
        if isinstance(label, bool):
            raise InputError("The label must be a number, not true or false.")
        return label

    def studio_control(self) -> tuple[str, dict[str, str]]:
        """Not the tag `Number`, which rewrites its box at each key: 0.05 becomes 5, and -0.5 becomes 0.5."""
        if self.range is not None and self.range[0] == 1 and self.range[1] in range(3, MOST_STEPS + 1):
            return "Rating", {"maxRating": str(int(self.range[1]))}
        hint = "A number" if self.range is None else f"A number {_span(*self.range)}"
        return "TextArea", {"rows": "1", "maxSubmissions": "1", "editable": "true", "placeholder": hint}

    def describe(self, beliefs: Beliefs) -> dict[str, Array]:
        return {"estimate": self.best(beliefs), "sd": beliefs[:, 1]}

    def errors(self, beliefs: Beliefs, truth: Floats) -> dict[str, float]:
        miss = self.best(beliefs) - truth
        return {"error": float(np.sqrt(np.mean(miss**2))), "centred_error": float(np.std(miss))}

    def expected_error(self, beliefs: Beliefs) -> float:
        return float(np.sqrt(np.mean(beliefs[:, 1] ** 2)))

    def differs(self, values: Floats, others: Floats, tolerance: float | None = None) -> Bools:
        return np.abs(values - others) > (tolerance or 0)

    def certain(self, values: Floats, width: int) -> Beliefs:
        return np.column_stack([values, 0 * values])

    def check_tolerance(self, tolerance: float | None) -> None:
        if tolerance is None:
            raise InputError(
                "A guarantee for numbers needs a tolerance: how far a label may be from the expert's and "
                "still count as right. Give it with --tolerance (tolerance=)."
            )

    def usual_tolerance(self, beliefs: Beliefs) -> float:
        """Half the standard deviation of the items, as the beliefs have it, to two digits."""
        return float(f"{np.sqrt(beliefs[:, 0].var() + np.nan_to_num(beliefs[:, 1] ** 2).mean()) / 2:.2g}")

    def doubts(self, beliefs: Beliefs, tolerance: float | None) -> Floats:
        """With no tolerance it is the variance, as a share of the largest."""
        return _doubts(beliefs[:, 1], tolerance, float(beliefs[:, 1].max(initial=0)))

    def doubts_after(
        self, posterior: Posterior, items: Ints, annotators: Ints, tolerance: float | None
    ) -> list[tuple[Floats, Floats]]:
        from crowdwise.models.numbers.posterior import NumberPosterior
        from crowdwise.planning.next_label import sds_after

        assert isinstance(posterior, NumberPosterior)
        largest, sure = float(posterior.consensus()[:, 1].max(initial=0)), np.ones((1, len(items)))
        return [
            (sure, _doubts(sd[None], tolerance, largest)) for sd in sds_after(posterior, items, annotators)
        ]

    def measured_error(self, beliefs: Beliefs, truth: Floats, unknown: int, total: int) -> Error:
        return root_mean_square(self.best(beliefs) - truth, unknown, total)

    def label_doubt(self, beliefs: Beliefs, values: Floats) -> Floats:
        """It is a half for a label that lies SUSPECT times as far from its estimate as is usual."""
        squares = (values - self.best(beliefs)) ** 2
        usual = float(np.median(squares[squares > 0])) if squares.any() else 1.0
        return squares / (squares + SUSPECT**2 * usual + np.nan_to_num(beliefs[:, 1]) ** 2)

    def agreement(self, labels: Labels) -> Agreement:
        return interval_agreement(labels)

    @property
    def share_names(self) -> tuple[str]:
        return ("mean",)

    def shares(self, beliefs: Beliefs, trusted: Gold) -> Shares:
        return mean_share(self.best(beliefs), trusted.item, trusted.value, trusted.audited)

    def best(self, beliefs: Beliefs) -> Floats:
        return np.clip(beliefs[:, 0], *self.range or (-np.inf, np.inf))

    def error_after(
        self, now: float, situation: Situation, coming: Pairs, rng: np.random.Generator
    ) -> float | None:
        from crowdwise.models.numbers.posterior import NumberPosterior
        from crowdwise.planning.variance import variance_removed

        if not isinstance(posterior := situation.posterior(), NumberPosterior):
            return None
        return math.sqrt(max(now**2 - variance_removed(posterior, situation.goal, coming), 0))

    def basis_targets(self, labels: Labels) -> Targets | None:
        return median_labels(labels)

    def error_figure(self, error: float) -> str:
        return figure(error, error / 10)

    def error_tick(self, error: float) -> str:
        return f"{error:,.6g}"

    def share_figure(self, share: float, review: Review) -> str:
        return figure(share, review.spread / 10)

    def shown(self, answer: object, review: Review) -> str:
        """As finely as the differences between items call for."""
        text = figure(float(str(answer)), review.spread)
        return text.rstrip("0").rstrip(".") if "." in text and "e" not in text else text

    def one_each(self, labels: pd.DataFrame) -> pd.DataFrame:
        return labels.groupby(["item", "annotator"], sort=False, observed=True).mean().reset_index()

    def doubt(self, review: Review) -> pd.Series:
        """It counts how far good annotators' labels lie apart."""
        answers = review.answers[~review.answers["given"]]
        author = review.heard.reindex(answers["annotator"]).set_axis(answers.index)
        weight = author["quality"].fillna(1) + 1e-9
        miss = answers["label"] - author.get("offset", 0) - answers["estimate"]
        sums = pd.DataFrame({"miss": weight * miss**2, "weight": weight, "count": 1})
        sums = sums.groupby(answers["item"], observed=True).sum().reindex(review.estimated.index)
        return review.estimated["sd"].fillna(0) ** 2 + sums["miss"] / (sums["weight"] + 1) / sums["count"]

    def sureness(self, sure: float, review: Review) -> str:
        return f"give or take {figure(sure)}"

    def habits(self, review: Review) -> dict[object, list[str]]:
        from crowdwise.assurance import habits

        return habits.of_numbers(review, lambda answer: self.shown(answer, review))

    def in_scale(self, error: float, review: Review) -> str:
        low, high = (self.shown(end, review) for end in review.estimated["estimate"].quantile([0.05, 0.95]))
        return f"For scale, nine in ten of these answers lie between {low} and {high}."


def _doubts(sd: Floats, tolerance: float | None, largest: float) -> Floats:
    from scipy.special import ndtr

    return (
        (sd / (largest or 1)) ** 2
        if tolerance is None
        else 2 * ndtr(-tolerance / np.maximum(sd, 1e-12 * tolerance))
    )


def _span(low: float, high: float) -> str:
    return f"from {low:.15g} to {high:.15g}"
