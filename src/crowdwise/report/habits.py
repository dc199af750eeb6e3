"""Annotators' habits in words.

People's pay and name rest on these. So a habit is named only if it is large, the model sees it, and it
stands out from other people's answers to the same items by more than luck would bring about in such a crowd.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from crowdwise.report.results import Results, short

FEWEST = 5
"""Nothing is said of someone with fewer labels that can be checked against another answer."""
LUCK = 0.01
"""For each kind of habit, the chance allowed that luck pins it on anyone at all."""
NEARLY_ALWAYS = 0.85
OFTEN = 0.3
LARGE_OFFSET = 0.25
"""In standard deviations of the items' values."""
USELESS = 0.1
"""A quality below this."""

Remarks = Iterator[tuple[Any, str]]


def habits(results: Results) -> dict[Any, list[str]]:
    """Phrases such as "rates 0.9 too low", for the annotators of whom there is something to say."""
    answers = results.answers
    company = answers.groupby("item", observed=True)["label"].transform("size")
    checked = answers.assign(company=company)[(company > 1) | answers["given"]]
    count = checked["annotator"].value_counts()
    if not results.judged or not (count >= FEWEST).any():
        return {}
    people = results.heard.assign(checked=count).query("checked >= @FEWEST")
    people = people[people.index != results.target]
    level = LUCK / max(len(people), 1)
    found: dict[Any, list[str]] = {}
    particular = _of_numbers if results.numeric else _of_classes
    for name, words in particular(results, checked, people, level):
        found.setdefault(name, []).append(words)
    if not results.has_target:
        # Backward answers have no quality either, and yet they say much.
        contrary = people.get("backwards", False) | (people.get("scale", 1) < -0.25)
        blind = (people["checked"] >= 20) & (people["quality_high"] < USELESS / 2) & np.logical_not(contrary)
        for name in people.index[blind]:
            found.setdefault(name, []).append("answers say little about the item")
    # Giving one answer explains whatever else was found.
    return found | {name: [words] for name, words in _one_answer(results, checked, people, level)}


def _one_answer(results: Results, checked: pd.DataFrame, people: pd.DataFrame, level: float) -> Remarks:
    """Where one answer is usually right, a careful person gives it nearly always too. They are spared.

    Few labels may have been checked. Then it is enough that those are often wrong, and that the rest of the
    crowd gives this answer far less often.
    """
    alike = checked.groupby(["item", "label"], observed=True)["company"].transform("size")
    others = ((alike - 1) / (checked["company"] - 1)).where(
        ~checked["given"], checked["label"] == checked["estimate"]
    )
    poor = people[people["quality"] < USELESS]
    given, popular = dict(_each(results.answers, poor)), results.answers["label"].value_counts()
    for name, own in _each(checked.assign(others=others.astype(float)), poor):
        everything = given[name]["label"]
        answer = everything.mode().iloc[0]
        times, same = int((everything == answer).sum()), own[own["label"] == answer]
        usual = (same["others"].sum() + 1) / (len(same) + 2)
        share = (popular[answer] - times + 1) / (len(results.answers) - len(everything) + 2)
        if times >= NEARLY_ALWAYS * len(everything) and (
            stats.binom.sf(len(same) - 1, len(own), usual) < level
            or (usual <= 1 - OFTEN and stats.binom.sf(times - 1, len(everything), share) < level)
        ):
            shown = results.shown(answer) if results.numeric else f"“{short(answer)}”"
            yield name, f"nearly always answers {shown} ({times:,} of {len(everything):,})"


def _of_numbers(results: Results, checked: pd.DataFrame, people: pd.DataFrame, level: float) -> Remarks:
    if "offset" not in people:
        return
    # Without gold it may be the others who are off.
    measure = "" if results.gold else ", next to the crowd"
    compared = checked.assign(others=_others_say(results, checked)).dropna(subset="others")
    unusual = people[(people["scale"] < 0.5) | (people["offset"].abs() > LARGE_OFFSET * results.spread)]
    for name, own in _each(compared, unusual):
        person, n = people.loc[name], len(own)
        label, others = own["label"].to_numpy(), own["others"].to_numpy()
        if n < FEWEST:
            continue
        varied = np.ptp(label) > 0 and np.ptp(others) > 0
        if (
            varied
            and person["scale"] < 0
            and stats.pearsonr(label, others, alternative="less").pvalue < level
        ):
            yield name, "answers backwards"
            continue
        ratio = label.var() / others.var() if np.ptp(others) > 0 else np.inf
        narrow = abs(person["scale"]) < 0.5 and ratio < 0.25 and stats.f.cdf(ratio, n - 1, n - 1) < level
        if narrow and person["quality"] < USELESS and label.std() < 0.25 * results.spread:
            yield name, f"nearly always answers about {results.shown(np.median(label))}"
            continue
        gap, offset = label - others, person["offset"]
        margin = stats.t.isf(level / 2, n - 1) * gap.std(ddof=1) / np.sqrt(n)
        if abs(offset) > LARGE_OFFSET * results.spread > 0 and np.sign(offset) * gap.mean() > margin:
            yield name, f"rates {results.shown(abs(offset))} too {'high' if offset > 0 else 'low'}{measure}"
        if narrow:
            yield name, "uses only a narrow part of the scale"


def _others_say(results: Results, checked: pd.DataFrame) -> "pd.Series[float]":
    """The gold, or the mean of the item's other labels, less their offsets and weighted by quality."""
    person = results.heard.reindex(checked["annotator"]).set_axis(checked.index)
    weight = person["quality"] / (1.05 - person["quality"])
    parts = pd.DataFrame({"weight": weight, "sum": weight * (checked["label"] - person["offset"])})
    rest = parts.groupby(checked["item"], observed=True).transform("sum") - parts
    mean = (rest["sum"] / rest["weight"]).where(rest["weight"] > USELESS)
    return mean.where(~checked["given"], checked["estimate"])


def _of_classes(results: Results, checked: pd.DataFrame, people: pd.DataFrame, level: float) -> Remarks:
    against = f"the opposite way to {results.target_name}" if results.has_target else "backwards"
    right = checked["label"] == checked["estimate"]
    backed = right.groupby(checked["item"], observed=True).transform("sum") - right > 0
    known = checked[checked["given"] | (backed & (not results.has_target))]
    known = known[known["annotator"] != results.target]
    backwards = set()
    chance = 1 / max(results.answers["label"].nunique(), 2)
    for name, own in _each(known, people[people["backwards"]]):
        if stats.binom.cdf((own["label"] == own["estimate"]).sum(), len(own), chance) < level:
            backwards.add(name)
            yield name, f"answers {against}" if chance == 0.5 else "agrees less often than a guess would"
    for name, cells in _each(_confusions(known, level), people.drop(index=list(backwards))):
        pairs, worst = set(zip(cells["estimate"], cells["label"], strict=True)), cells.iloc[0]
        truth, said = f"“{short(worst['estimate'])}”", f"“{short(worst['label'])}”"
        where = f"where {results.target_name} has" if results.has_target else "for"
        if (worst["label"], worst["estimate"]) in pairs and not results.has_target:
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


def _each(rows: pd.DataFrame, people: pd.DataFrame) -> Iterator[tuple[Any, pd.DataFrame]]:
    yield from rows[rows["annotator"].isin(people.index)].groupby("annotator", sort=False, observed=True)
