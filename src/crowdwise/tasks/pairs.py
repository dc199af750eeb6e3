"""The task `pair`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pandas as pd

from crowdwise.assurance.agreement import Agreement, nominal_agreement
from crowdwise.assurance.review import Review
from crowdwise.data.numerals import missing
from crowdwise.data.pairing import by_pair
from crowdwise.data.places import refuse
from crowdwise.data.table import Array, Beliefs, Floats, Labels
from crowdwise.errors import InputError
from crowdwise.models.posterior import Fit, cold
from crowdwise.planning.policy import Method
from crowdwise.planning.shortlist import BY_LOT
from crowdwise.tasks.numbers import Numbers
from crowdwise.tasks.task import Class, Control, Task, Words, deferred

if TYPE_CHECKING:
    from crowdwise.pay.rules import Rule

ANSWERS = ("left", "tie", "right")
"""Coded as 1, 0 and -1."""
_CODES = {"left": 1.0, "tie": 0.0, "right": -1.0}
_TIES = ("draw", "equal", "same", "tie (bothbad)")
CLEAR_LIKING = 0.55
"""A liking is named if even the low end of its interval gives that side this share of equal pairs."""
MANY_TIES = 0.75


@dataclass(frozen=True)
class Pairs(Task):
    """Beliefs are of each item's score. `models.pairs.posterior` names their columns."""

    name, stored_as, compares = "pair", "pairs", True
    words = Words(
        loss="share of pairs in the wrong order",
        answer="the better of two items",
        verdict="The ranking puts {error} of the pairs in the wrong order.",
        quality="It is a hard scale: putting 90% of random pairs in the right order scores 0.53.",
        pay="You are not expected to tell apart two items that are nearly equal.",
        subject="which of two random items is better",
        unit="pair",
    )
    band = 0.05, 0.40
    lacks: ClassVar[Mapping[str, str]] = {
        "guarantee": "A ranking takes no guarantee: that is a promise about each item's own label, which an "
        "expert can check, and a score has no answer to check it against. An audit measures the share of "
        "pairs in the wrong order. For fixed pairs, make each pair an item and use the task 'class'.",
        "expert": "A ranking takes no expert, since one person's comparisons can contradict each other and "
        "so cannot all count as right. Add them as an annotator, or have them fill in to_audit.csv.",
        "gold": "A ranking takes no gold, since an item has no right answer of its own. Give trusted "
        "comparisons as one more annotator's labels, or fill in to_audit.csv and give it as the audit.",
        "pool": "Pairs are chosen among the items of a table, and not from a pool. Give a table.",
        "simulation": "There is no simulated crowd for pairs. `replay` tries policies on recorded ones.",
    }

    @deferred
    def models(cls) -> Mapping[str, Fit]:
        from crowdwise.models.pairs.inference import fit_pairs

        return cold(default=fit_pairs)

    @deferred
    def methods(cls) -> Mapping[str, Method]:
        from crowdwise.planning import pairs

        return {
            "default": Method(pairs.most_telling),
            "random": Method(pairs.random, draw=BY_LOT),
        }

    @deferred
    def pay_rules(cls) -> Mapping[str, Rule]:
        from crowdwise.pay.pairs import by_comparison

        return {"default": by_comparison}

    def declaring(self, classes: Iterable[Class] | None, ends: Iterable[float] | None) -> Self:
        if classes is not None or ends is not None:
            raise InputError("A pair is answered with left, right or tie. Leave out the classes and range.")
        return self

    @property
    def choices(self) -> tuple[Class, ...]:
        return ANSWERS

    def of_truth(self) -> Task:
        """A number for each item, where higher wins more."""
        return Numbers()

    def spelt_out(self, column: pd.Series, where: str, commas: bool | None = False) -> pd.Series:
        lower = column.str.lower()
        return (
            column.mask(lower.isin(ANSWERS), lower).mask(lower.isin(_TIES), "tie").mask(missing(column), "")
        )

    def encode(self, answers: pd.Series, where: str) -> Floats:
        values = np.asarray(answers.astype(str).map(_CODES), np.float64)
        refuse(answers, np.isnan(values), where, "{} is not left, right or tie. Correct it.".format)
        return values

    def plain_code(self, answer: object) -> float | None:
        return _CODES.get(answer) if isinstance(answer, str) else None

    def decode(self, values: Floats) -> Array:
        return np.array(ANSWERS)[1 - values.astype(np.int64)]

    def control(self) -> Control:
        return Control("Which is better?", ANSWERS, ("1", "2", "3"))

    def typed(self, text: str) -> str:
        if text.lower() not in ANSWERS:
            raise InputError("Answer left, right or tie.")
        return text.lower()

    def sent(self, label: object) -> str:
        return self.typed(str(label).strip())

    def for_judges(self) -> tuple[str, dict[str, object]]:
        words = (
            '"left" if the item whose keys start with left is the better, "right" if the other is, or "tie"'
        )
        return words, {"type": "string", "enum": list(ANSWERS)}

    def studio_control(self) -> tuple[str, dict[str, str]]:
        """Label Studio's own tag for pairs has no tie."""
        return "Choices", {"choice": "single-radio", "showInline": "true"}

    def describe(self, beliefs: Beliefs) -> dict[str, Array]:
        from crowdwise.models.pairs.posterior import RANK, RANK_HIGH, RANK_LOW, SCORE, SD

        columns: dict[str, Any] = {"estimate": beliefs[:, SCORE], "sd": beliefs[:, SD]}
        if beliefs.shape[1] > RANK:
            ranks = {"rank": RANK, "rank_low": RANK_LOW, "rank_high": RANK_HIGH}
            columns |= {
                name: pd.Series(beliefs[:, place]).astype("Int64").array for name, place in ranks.items()
            }
        return columns

    def errors(self, beliefs: Beliefs, truth: Floats) -> dict[str, float]:
        """Of the pairs of one group whose truths differ. Equal scores count as half wrong."""
        from scipy.stats import kendalltau, spearmanr

        from crowdwise.models.pairs.posterior import GROUP, SCORE

        groups = beliefs[:, GROUP] if beliefs.shape[1] > GROUP else np.zeros(len(truth))
        table, found = pd.DataFrame({"score": beliefs[:, SCORE], "truth": truth}), []
        for _, one in table.groupby(groups):
            scored, true = (_unequal_pairs(one[name]) for name in table)
            tau, rho = (
                f(one["score"], one["truth"])[0] if scored * true else 0 for f in (kendalltau, spearmanr)
            )
            found += [(true, tau * np.sqrt(scored * true), rho)] if true else []
        if not found:
            raise InputError("The truth must give different numbers to some two items of one group.")
        count, lead, correlation = np.array(found).T
        error = float(1 - lead.sum() / count.sum()) / 2
        return {"error": error, "rank_correlation": float(correlation.mean())}

    def expected_error(self, beliefs: Beliefs) -> float:
        from scipy.special import ndtr

        from crowdwise.models.pairs.posterior import DISORDER, GROUP, SCORE, SD

        if beliefs.shape[1] > DISORDER:
            paired = beliefs[~np.isnan(beliefs[:, DISORDER])]
            others = paired[:, GROUP].astype(np.int64)
            others = np.bincount(others)[others] - 1
            return float(np.average(paired[:, DISORDER], weights=others)) if len(paired) else np.nan
        one = np.random.default_rng(0).permutation(beliefs)
        other = np.roll(one, 1, axis=0)
        return float(
            ndtr(-np.abs(one[:, SCORE] - other[:, SCORE]) / np.hypot(one[:, SD], other[:, SD])).mean()
        )

    def certain(self, values: Floats, width: int) -> Beliefs:
        return np.column_stack([values, np.zeros((len(values), width - 1))])

    def label_doubt(self, beliefs: Beliefs, values: Floats) -> Floats:
        raise InputError("A comparison cannot be judged by one of its items.")

    def agreement(self, labels: Labels) -> Agreement:
        """On the pairs that several people compared, whichever side each item was on."""
        units = by_pair(labels)
        return nominal_agreement(replace(units, value=units.value + 1))

    def habits(self, review: Review) -> dict[object, list[str]]:
        said = {name: _habits(row) for name, row in review.heard.iterrows()}
        return {name: phrases for name, phrases in said.items() if phrases}

    def in_scale(self, error: float, review: Review) -> str:
        return "A ranking drawn by lot would get half of them wrong."


def _unequal_pairs(values: pd.Series) -> float:
    return float(len(values) ** 2 - (values.value_counts() ** 2).sum()) / 2


def _habits(row: pd.Series) -> list[str]:
    phrases = {
        "answers backwards": row["care_high"] < 0,
        f"favours the left ({row['left_share']:.0%})": row["left_share_low"] > CLEAR_LIKING,
        f"favours the right ({1 - row['left_share']:.0%})": row["left_share_high"] < 1 - CLEAR_LIKING,
        "calls most close pairs a tie": row["tie_share"] > MANY_TIES,
    }
    return [phrase for phrase, holds in phrases.items() if holds]
