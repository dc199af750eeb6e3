"""Annotators' habits in words.

People's pay and name rest on these. So a habit is named only if it is large, the model sees it, and it
stands out from other people's answers to the same items by more than luck would bring about in such a crowd.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from crowdwise.assurance.review import Review
from crowdwise.data.phrases import short
from crowdwise.data.ticks import JOINER, NONE

FEWEST = 5
"""Nothing is said of someone with fewer labels that can be checked against another answer."""
FEWEST_IF_BLIND = 20
LUCK = 0.01
"""For each kind of habit, the chance allowed that luck pins it on anyone at all."""
NEARLY_ALWAYS = 0.85
OFTEN = 0.3
LARGE_OFFSET = 0.25
"""In standard deviations of the items' values."""
LARGE_STEP = 0.3
"""In grades."""
LARGE_RATIO = 1.5
"""Between two people's numbers of ticks."""
NARROW = 0.5
"""A scale below this."""
USELESS = 0.1
"""A quality below this."""

BLIND = "answers say little about the item"

Remarks = Iterator[tuple[object, str]]


Shown = Callable[[object], str]
Finder = Callable[[Review, pd.DataFrame, pd.DataFrame, float], Remarks]


def of_numbers(review: Review, shown: Shown) -> dict[object, list[str]]:
    return _habits(review, shown, partial(_of_numbers, shown), _blind)


def of_classes(review: Review) -> dict[object, list[str]]:
    return _habits(review, _quoted, partial(_of_classes, None), _blind)


def of_grades(review: Review, grades: Sequence[object]) -> dict[object, list[str]]:
    return _habits(review, _quoted, partial(_of_grades, grades), _blind)


def of_ticks(review: Review) -> dict[object, list[str]]:
    spoken = replace(review, consensus=review.consensus.replace({"estimate": {"": NONE}}))
    return _habits(spoken, _quoted, _of_ticks, _blind)


def beside_target(review: Review) -> dict[object, list[str]]:
    return _habits(review, _quoted, partial(_of_classes, review.target_name))


def _quoted(answer: object) -> str:
    return f"“{short(answer)}”"


def _habits(review: Review, shown: Shown, *finders: Finder) -> dict[object, list[str]]:
    answers = review.answers
    company = answers.groupby("item", observed=True)["label"].transform("size")
    checked = answers.assign(company=company)[(company > 1) | answers["given"]]
    count = checked["annotator"].value_counts()
    if not review.judged or not (count >= FEWEST).any():
        return {}
    annotators = review.heard.assign(checked=count).query("checked >= @FEWEST")
    annotators = annotators[annotators.index != review.target]
    level = LUCK / max(len(annotators), 1)
    found: dict[object, list[str]] = {}
    for find in finders:
        for name, words in find(review, checked, annotators, level):
            found.setdefault(name, []).append(words)
    # Someone who ignores the item also seems to confuse classes. Giving one answer explains all else.
    found |= {name: [BLIND] for name, words in found.items() if BLIND in words and shown is _quoted}
    return found | {name: [words] for name, words in _one_answer(shown, review, checked, annotators, level)}


def _blind(review: Review, checked: pd.DataFrame, annotators: pd.DataFrame, level: float) -> Remarks:
    """Backward answers have no quality either, and yet they say much."""
    contrary = annotators.get("backwards", False) | (annotators.get("scale", 1) < -NARROW / 2)
    blind = (annotators["checked"] >= FEWEST_IF_BLIND) & (annotators["quality_high"] < USELESS / 2)
    for name in annotators.index[blind & np.logical_not(contrary)]:
        yield name, BLIND


def _one_answer(
    shown: Shown, review: Review, checked: pd.DataFrame, annotators: pd.DataFrame, level: float
) -> Remarks:
    """Where one answer is usually right, a careful person gives it nearly always too. They are spared.

    Few labels may have been checked. Then it is enough that those are often wrong, and that the rest of the
    crowd gives this answer far less often.
    """
    alike = checked.groupby(["item", "label"], observed=True)["company"].transform("size")
    others = ((alike - 1) / (checked["company"] - 1)).where(
        ~checked["given"], checked["label"] == checked["estimate"]
    )
    poor = annotators[annotators["quality"] < USELESS]
    given, popular = dict(_each(review.answers, poor)), review.answers["label"].value_counts()
    for name, own in _each(checked.assign(others=others.astype(float)), poor):
        everything = given[name]["label"]
        answer = everything.mode().iloc[0]
        times, same = int((everything == answer).sum()), own[own["label"] == answer]
        usual = (same["others"].sum() + 1) / (len(same) + 2)
        share = (popular[answer] - times + 1) / (len(review.answers) - len(everything) + 2)
        if times >= NEARLY_ALWAYS * len(everything) and (
            stats.binom.sf(len(same) - 1, len(own), usual) < level
            or (usual <= 1 - OFTEN and stats.binom.sf(times - 1, len(everything), share) < level)
        ):
            yield name, f"nearly always answers {shown(answer)} ({times:,} of {len(everything):,})"


def _of_numbers(
    shown: Shown, review: Review, checked: pd.DataFrame, annotators: pd.DataFrame, level: float
) -> Remarks:
    if "offset" not in annotators:
        return
    # Without gold it may be the others who are off.
    measure = "" if review.gold else ", next to the crowd"
    compared = checked.assign(others=_others_say(review, checked)).dropna(subset="others")
    unusual = annotators[
        (annotators["scale"] < NARROW) | (annotators["offset"].abs() > LARGE_OFFSET * review.spread)
    ]
    for name, own in _each(compared, unusual):
        own_row, n = annotators.loc[name], len(own)
        label, others = own["label"].to_numpy(), own["others"].to_numpy()
        if n < FEWEST:
            continue
        varied = np.ptp(label) > 0 and np.ptp(others) > 0
        if (
            varied
            and own_row["scale"] < 0
            and stats.pearsonr(label, others, alternative="less").pvalue < level
        ):
            yield name, "answers backwards"
            continue
        ratio = label.var() / others.var() if np.ptp(others) > 0 else np.inf
        narrow = (
            abs(own_row["scale"]) < NARROW and ratio < NARROW**2 and stats.f.cdf(ratio, n - 1, n - 1) < level
        )
        if narrow and own_row["quality"] < USELESS and label.std() < NARROW / 2 * review.spread:
            yield name, f"nearly always answers about {shown(np.median(label))}"
            continue
        gap, offset = label - others, own_row["offset"]
        margin = stats.t.isf(level / 2, n - 1) * gap.std(ddof=1) / np.sqrt(n)
        if abs(offset) > LARGE_OFFSET * review.spread > 0 and np.sign(offset) * gap.mean() > margin:
            yield name, f"rates {shown(abs(offset))} too {'high' if offset > 0 else 'low'}{measure}"
        if narrow:
            yield name, "uses only a narrow part of the scale"


def _of_grades(
    grades: Sequence[object], review: Review, checked: pd.DataFrame, annotators: pd.DataFrame, level: float
) -> Remarks:
    places = {grade: float(place) for place, grade in enumerate(grades)}
    coded = checked.assign(label=checked["label"].map(places), estimate=checked["estimate"].map(places))
    compared = coded.assign(others=_others_say(review, coded)).dropna(subset="others")
    unusual = annotators[annotators["backwards"] | (annotators["offset"].abs() > LARGE_STEP)]
    for name, own in _each(compared, unusual):
        label, others, offset = own["label"], own["others"], annotators["offset"][name]
        if len(own) < FEWEST or not (np.ptp(label) and np.ptp(others)):
            continue
        gap = label - others
        if stats.pearsonr(label, others, alternative="less").pvalue < level:
            yield name, "answers backwards"
        elif abs(offset) > LARGE_STEP and np.sign(offset) * gap.mean() > gap.sem() * stats.t.isf(
            level / 2, len(own) - 1
        ):
            yield name, f"grades {abs(offset):.1f} steps {'above' if offset > 0 else 'below'} the consensus"


def _of_ticks(review: Review, checked: pd.DataFrame, annotators: pd.DataFrame, level: float) -> Remarks:
    """Beside the consensus. That is made of their own ticks too, which can only hide a habit."""

    def count(answers: pd.Series) -> "pd.Series[int]":
        return answers.astype(str).str.count(re.escape(JOINER)) + (answers != NONE)

    counts = checked.assign(own=count(checked["label"]), there=count(checked["estimate"]))
    for name, rows in _each(counts, annotators):
        own, there, gap = rows["own"].mean(), rows["there"].mean(), rows["own"] - rows["there"]
        clear = abs(own - there) > gap.sem() * stats.t.isf(level / 2, len(rows) - 1)
        if clear and max(own, there) > LARGE_RATIO * min(own, there):
            much = "much" if own > there else "little"
            yield name, f"ticks too {much}: {own:.1f} options an item, where {there:.1f} apply"


def _others_say(review: Review, checked: pd.DataFrame) -> "pd.Series[float]":
    """The gold, or the mean of the item's other labels, less their offsets and weighted by quality."""
    own_row = review.heard.reindex(checked["annotator"]).set_axis(checked.index)
    weight = own_row["quality"] / (1.05 - own_row["quality"])
    parts = pd.DataFrame({"weight": weight, "sum": weight * (checked["label"] - own_row["offset"])})
    rest = parts.groupby(checked["item"], observed=True).transform("sum") - parts
    mean = (rest["sum"] / rest["weight"]).where(rest["weight"] > USELESS)
    return mean.where(~checked["given"], checked["estimate"])


def _of_classes(
    target: str | None, review: Review, checked: pd.DataFrame, annotators: pd.DataFrame, level: float
) -> Remarks:
    against = f"the opposite way to {target}" if target else "backwards"
    right = checked["label"] == checked["estimate"]
    backed = right.groupby(checked["item"], observed=True).transform("sum") - right > 0
    known = checked[checked["given"] | (backed & (not target))]
    known = known[known["annotator"] != review.target]
    backwards = set()
    chance = 1 / max(review.answers["label"].nunique(), 2)
    for name, own in _each(known, annotators[annotators["backwards"]]):
        if stats.binom.cdf((own["label"] == own["estimate"]).sum(), len(own), chance) < level:
            backwards.add(name)
            yield name, f"answers {against}" if chance == 0.5 else "agrees less often than a guess would"
    for name, cells in _each(_confusions(known, level), annotators.drop(index=list(backwards))):
        pairs, worst = set(zip(cells["estimate"], cells["label"], strict=True)), cells.iloc[0]
        truth, said = _quoted(worst["estimate"]), _quoted(worst["label"])
        where = f"where {target} has" if target else "for"
        if (worst["label"], worst["estimate"]) in pairs and not target:
            yield name, f"mixes up {truth} and {said}"
        else:
            yield name, f"often answers {said} {where} {truth} ({worst['times']:,} of {worst['of']:,})"


def _confusions(known: pd.DataFrame, level: float) -> pd.DataFrame:
    """Who gives which wrong answer for a class more often than the rest (Fisher's test), clearest first."""
    cells = known.groupby(["annotator", "estimate", "label"], observed=True).size().reset_index(name="times")
    for name, keys in (
        ("of", ["annotator", "estimate"]),
        ("all", ["estimate", "label"]),
        ("all_of", ["estimate"]),
    ):
        cells[name] = cells.groupby(keys, observed=True)["times"].transform("sum")
    classes = known["label"].nunique()
    cells = cells.query("estimate != label and times >= @FEWEST and times >= @OFTEN * of")
    luck = stats.hypergeom.sf(cells["times"] - 1, cells["all_of"], cells["all"], cells["of"])
    return cells.assign(luck=luck)[luck * classes * (classes - 1) < level].sort_values("luck", kind="stable")


def _each(rows: pd.DataFrame, annotators: pd.DataFrame) -> Iterator[tuple[Any, pd.DataFrame]]:
    yield from rows[rows["annotator"].isin(annotators.index)].groupby("annotator", sort=False, observed=True)
