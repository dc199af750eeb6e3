"""The task `ticks`."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

from crowdwise.assurance.review import Review
from crowdwise.assurance.shares import Shares, class_shares
from crowdwise.data import ticks
from crowdwise.data.names import listed
from crowdwise.data.phrases import short
from crowdwise.data.places import refuse, shown
from crowdwise.data.table import Array, Beliefs, Floats, Gold, Ints, Labels, total
from crowdwise.data.ticks import JOINER, NONE
from crowdwise.errors import InputError
from crowdwise.features.feature_map import Targets
from crowdwise.models.posterior import Fit, Posterior, cold
from crowdwise.planning.policy import Method
from crowdwise.planning.shortlist import BY_LOT
from crowdwise.tasks.classes import Classes
from crowdwise.tasks.task import Class, Control, Task, Words, deferred

if TYPE_CHECKING:
    from crowdwise.pay.rules import Rule

MOST_OPTIONS = 99
"""Each has a key of two digits on the page."""
_DECLARE = "List the options with --classes (classes=)."


@dataclass(frozen=True)
class Ticks(Task):
    """An answer is 1 or 0 for each of the `names`, and beliefs are each one's chance of being there."""

    names: tuple[str, ...] = ()
    declared: bool = False

    name, stored_as, none = "ticks", "ticks", NONE
    words = Words(
        loss="share wrong",
        answer="any of several options",
        verdict="The combined ticks have an option wrong or missing for {error} of the items.",
        quality="It counts what they leave out as well as what they tick wrongly.",
        pay="Tick all that apply, and no more.",
    )
    band = Classes.band

    @deferred
    def predictors(cls) -> Mapping[str, type]:
        from crowdwise.models.ticks.posterior import TicksPredictor

        return {"ticks-predictor": TicksPredictor}

    @deferred
    def models(cls) -> Mapping[str, Fit]:
        from crowdwise.models.ticks.inference import fit_ticks
        from crowdwise.models.ticks.majority import fit_ticks_majority

        return cold(default=fit_ticks, majority=fit_ticks_majority)

    @deferred
    def methods(cls) -> Mapping[str, Method]:
        from crowdwise.planning import simple
        from crowdwise.planning.ticks import most_on_options

        return {
            "default": Method(most_on_options),
            "random": Method(simple.random, draw=BY_LOT),
            "usual": Method(simple.usual, ("majority",), BY_LOT),
        }

    @deferred
    def pay_rules(cls) -> Mapping[str, Rule]:
        from crowdwise.pay.rules import by_quality
        from crowdwise.pay.ticks import check_ticks

        return {"default": partial(by_quality, check_ticks)}

    @property
    def shape(self) -> tuple[int]:
        return (len(self.names),)

    def declaring(self, classes: Iterable[Class] | None, ends: Iterable[float] | None) -> Self:
        if ends is not None:
            raise InputError(f"A range is for numbers and scales. {_DECLARE}")
        if classes is None:
            return self
        given = [classes] if isinstance(classes, str) else list(classes)
        parts = [one for one in map(ticks.options_in, given) if one != (NONE,)]
        if not parts or any(len(one) != 1 for one in parts) or len(set(parts)) < len(parts):
            raise InputError(
                f"Declare options that all differ, and are not empty or joined by |, not {given}."
            )
        names = [name for (name,) in (sorted(parts) if isinstance(classes, Set) else parts)]
        return replace(self, names=_few(names, "The list"), declared=True)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.names

    def admitting(self, answers: pd.Series, where: str) -> Self:
        """A new option changes the shape of an answer, so the codes hold only once the list is `fixed`."""
        if self.declared:
            return self
        found = {option for one in ticks.distinct_ticks(answers)[0] for option in one} - {NONE}
        return replace(self, names=_few(sorted({*self.names, *found}), where))

    def sorted(self) -> Self:
        return self.fixed()

    def closed(self) -> Self:
        return replace(self, declared=True)

    def fixed(self) -> Self:
        if not self.names:
            raise InputError(f"There is no option to tick. {_DECLARE}")
        return self.closed()

    def recognises(self, answers: pd.Series) -> bool:
        return ticks.are_ticks(answers)

    def spelt_out(self, column: pd.Series, where: str, commas: bool | None = False) -> pd.Series:
        return ticks.plain_ticks(column, self.names, where)

    def one_spelling(self, column: pd.Series, where: str) -> pd.Series:
        return ticks.one_spelling(column, self.names, where)

    def encode(self, answers: pd.Series, where: str) -> Floats:
        sets, row = ticks.distinct_ticks(answers)
        unknown = [sorted(set(one) - {*self.names, NONE}) for one in sets]
        if (bad := np.array(list(map(bool, unknown)), bool)[row]).any():
            problem = f"has {shown(unknown[row[bad][0]][0])}, which is not one of the options"
            refuse(answers, bad, where, lambda cell: f"{cell} {problem}: {listed(self.names)}.")
        torn = np.array([NONE in one and len(one) > 1 for one in sets], bool)[row]
        refuse(answers, torn, where, f"{{}} has both {NONE} and an option. Keep one of them.".format)
        table = np.array([[name in one for name in self.names] for one in sets], np.float64)
        return table.reshape(len(sets), len(self.names))[row]

    def plain_code(self, answer: object) -> list[float] | None:
        if not isinstance(answer, str) or not (ticked := set(answer.split(JOINER))) <= set(self.names):
            return None
        return [float(name in ticked) for name in self.names]

    def decode(self, values: Floats) -> Array:
        """No tick is the word for it, since on a sheet an empty cell is no answer."""
        return self._joined(values, NONE)

    def control(self) -> Control:
        digits = len(str(len(self.names)))
        keys = tuple(str(number).zfill(digits) for number in range(1, len(self.names) + 1))
        return Control("Tick all that apply", self.names, keys, none_key="0" * digits)

    def sent(self, label: object) -> object:
        return self.from_ticked(list(ticks.options_in(label)))

    def for_judges(self) -> tuple[str, dict[str, object]]:
        names = json.dumps(self.names, ensure_ascii=False)
        schema: dict[str, object] = {"type": "array", "items": {"type": "string", "enum": list(self.names)}}
        return f"a list of all that apply, which may be empty, from {names}", schema

    def from_judge(self, answer: object) -> object:
        if not isinstance(answer, list | set | str):
            raise InputError("It is not a list of options.")
        return NONE if answer in ([], set(), "[]") else self.sent(answer)

    def studio_control(self) -> tuple[str, dict[str, str]]:
        return "Choices", {"choice": "multiple"}

    def from_ticked(self, given: list[object]) -> object:
        if not given:
            raise InputError("Tick at least one option, or answer that none applies.")
        if NONE in given and len(given) > 1:
            raise InputError("Either tick options, or answer that none applies.")
        return JOINER.join(map(str, given))

    def describe(self, beliefs: Beliefs) -> dict[str, Array]:
        """`probability` is that every option is right. With no option the `estimate` is empty."""
        sure = np.maximum(beliefs, 1 - beliefs).prod(axis=1)
        return {"estimate": self._joined(self.best(beliefs), ""), "probability": sure}

    def best(self, beliefs: Beliefs) -> Floats:
        """A tie leaves the option out, whatever the rounding errors."""
        return (beliefs > 0.5 + 1e-9).astype(np.float64)

    def errors(self, beliefs: Beliefs, truth: Floats) -> dict[str, float]:
        """`f1` is over all items and options together."""
        best = self.best(beliefs)
        f1 = 2 * np.sum(best * truth) / ticked if (ticked := best.sum() + truth.sum()) else 1
        return {"error": float(self.differs(best, truth).mean()), "f1": float(f1)}

    def expected_error(self, beliefs: Beliefs) -> float:
        return float(self.doubts(beliefs, None).mean())

    def doubts_after(
        self, posterior: Posterior, items: Ints, annotators: Ints, tolerance: float | None
    ) -> list[tuple[Floats, Floats]]:
        from crowdwise.models.ticks.posterior import TicksPosterior
        from crowdwise.planning.ticks import ticks_doubts_after

        assert isinstance(posterior, TicksPosterior)
        return ticks_doubts_after(posterior, items, annotators)

    def label_doubt(self, beliefs: Beliefs, values: Floats) -> Floats:
        return 1 - np.where(values, beliefs, 1 - beliefs).prod(axis=1)

    @property
    def share_names(self) -> tuple[str, ...]:
        return self.names

    def shares(self, beliefs: Beliefs, trusted: Gold) -> Shares:
        each = [
            vars(class_shares(np.column_stack([1 - there, there]), trusted.item, truth, trusted.audited))
            for there, truth in zip(beliefs.T, trusted.value.reshape(-1, *self.shape).T, strict=True)
        ]
        return Shares(**{part: np.array([one[part][1] for one in each]) for part in each[0]})

    def basis_targets(self, labels: Labels) -> Targets:
        labelled, row, count = np.unique(labels.item, return_inverse=True, return_counts=True)
        return labelled, np.column_stack([total(row, one, 0) / count for one in labels.value.T])

    def shown(self, answer: object, review: Review) -> str:
        return short(str(answer).replace(JOINER, " + ") or NONE)

    def habits(self, review: Review) -> dict[object, list[str]]:
        from crowdwise.assurance import habits

        return habits.of_ticks(review)

    def in_scale(self, error: float, review: Review) -> str:
        return Classes().in_scale(error, review)

    def _joined(self, values: Floats, none: str) -> Array:
        sets, row = np.unique(values.reshape(-1, *self.shape) > 0, axis=0, return_inverse=True)
        return np.array([JOINER.join(np.compress(one, self.names)) or none for one in sets], object)[
            row.ravel()
        ]


def _few(names: list[str], where: str) -> tuple[str, ...]:
    if len(names) > MOST_OPTIONS:
        raise InputError(
            f"{where} has {len(names):,} options, and at most {MOST_OPTIONS} are supported. Check that "
            "this is the column of labels, and that ticks are joined by |."
        )
    return tuple(names)
