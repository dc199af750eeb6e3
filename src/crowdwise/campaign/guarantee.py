"""A guarantee as its owner sees it: the terms, the statement and the record."""

from dataclasses import dataclass, replace
from numbers import Real

import numpy as np
import pandas as pd

from crowdwise.assurance.guarantee import allowed_wrong
from crowdwise.campaign import walk
from crowdwise.campaign.arguments import positive
from crowdwise.campaign.columns import taken
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.state import State
from crowdwise.campaign.storage import records
from crowdwise.data.phrases import counted
from crowdwise.data.places import shown
from crowdwise.errors import InputError, note

CONFIDENCE = 0.95
NAMED = 5
"""Of the items that every expert has skipped."""


@dataclass(frozen=True)
class Guarantee:
    """At most `share` of the labels differ from the expert's, with this `confidence`, once it is `met`.

    `holds` is the share for which that is true already. Of the `items`, so many have the `expert`'s answer
    or the owner's `gold`, have `passed`, or are `unsettled`. Of the `checks` by lot at the `rate`, so many
    were `caught`. The walk ends at `catches`, and lets at most `allowed` wrong labels pass. `risk` adds up
    the chance of failure over all the walks that the campaign has begun.
    """

    share: float
    confidence: float
    met: bool
    tolerance: float | None
    holds: float
    items: int
    expert: int
    gold: int
    passed: int
    unsettled: int
    checks: int
    caught: int
    rate: float | None
    catches: int | None
    allowed: int | None
    risk: float
    statement: str


def set_guarantee(
    journal: Journal, share: float | None, confidence: float | None, tolerance: float | None
) -> None:
    if share is not None and not (isinstance(share, Real) and 0 < share <= 1):
        raise InputError(
            "The guarantee is the share of the labels that may be wrong, above 0 and at most 1, not "
            f"{shown(share)}. For 5%, give 0.05. For none wrong, the expert has to label every item."
        )
    if confidence is not None and not (isinstance(confidence, Real) and 0.5 <= confidence < 1):
        raise InputError(
            f"The confidence must be 0.5 or more and below 1, such as 0.95, not {shown(confidence)}."
        )
    with journal.writing() as state:
        had, begun = state.guarantee, state.walk
        terms = records.GuaranteeSet(
            share and float(share),
            float(confidence or (had.confidence if had else CONFIDENCE)),
            (had.tolerance if had else None) if tolerance is None else positive(tolerance, "The tolerance"),
        )
        if share is not None:
            state.task.require("guarantee")
            tasks = [one.task for one in state.questions]
            for task in tasks:
                fits = task.needs_tolerance or not any(one.needs_tolerance for one in tasks)
                task.check_tolerance(terms.tolerance if fits else None)
            _check_campaign(state)
        if had is None or share is None:
            journal.add(terms)
        elif terms != had or (begun is not None and begun.items != len(state.items)):
            keeps = (
                begun is not None
                and 1 - terms.confidence >= state.risks[-1]
                and terms.tolerance == had.tolerance
                and max(begun.allowed, *map(_most_wrong, state.each()))
                <= allowed_wrong(share, len(state.items))
            )
            if begun is not None and not keeps:
                note(
                    "The checks by lot start again. The expert's answers stay, but no other label is settled."
                )
            journal.add(replace(terms, keeps=keeps))


def _most_wrong(state: State) -> int:
    """The labels that may be wrong as things stand."""
    now = walk.standing_of(state)
    passed = int((now.among(now.passed) & ~now.trusted).sum())
    return min(state.walk.allowed if state.walk else 0, passed) + int(now.unsettled.sum())


def _answers_by_expert(state: State) -> dict[str, int]:
    """Of those who have any, or else of all: nobody's name goes on a claim in which they had no part."""
    own = state.question

    def items(code: int) -> int:
        asked = taken(state.annotators[code].requests)
        told = state.requests.pairs(asked[own.answers.requests.holds(asked)]).item
        return len(
            np.unique(np.concatenate([told, *(one.item[one.annotator == code] for one in own.imported)]))
        )

    counts = {str(state.annotators[code].id): items(code) for code in sorted(state.experts)}
    return {name: count for name, count in counts.items() if count} or counts


def _check_campaign(state: State) -> None:
    if not state.experts:
        raise InputError(
            "A guarantee needs an expert, whose answers count as right. Name one with --expert (expert=)."
        )
    if state.pool is not None:
        raise InputError(
            "A guarantee is of a fixed set of items, and not of a pool. Give the items as a table."
        )


def guarantee_of(state: State) -> Guarantee | None:
    if (terms := state.guarantee) is None or terms.share is None:
        return None
    now, begun, size = walk.standing_of(state), state.walk, len(state.items)
    passed, unsettled = int((now.among(now.passed) & ~now.trusted).sum()), int(now.unsettled.sum())
    holds, gold, experts = _most_wrong(state) / size, len(state.question.gold), _answers_by_expert(state)
    checks, caught = (
        int((steps & ~now.void).sum()) for steps in (now.checked & now.trusted[now.item], now.caught)
    )
    differ = "differ" if state.tolerance is None else f"differ by more than {terms.tolerance:g}"
    asked = f" for {shown(state.question.name)}" if len(state.questions) > 1 else ""
    claim = f"of the {size:,} labels{asked} {differ} from what the expert ({', '.join(experts)}) would say"
    sure, share = f"With {terms.confidence * 100:g}% confidence", f"{terms.share * 100:g}%"
    if unsettled:
        so_far = np.ceil(1000 * holds - 1e-9) / 10
        words = [
            f"The guarantee of {share} is not met yet: {counted(unsettled, 'item')} remain(s) to be settled.",
            f"{sure}, what holds so far is that at most {so_far:g}% {claim}.",
        ]
    else:
        words = [f"{sure}, at most {share} {claim}."]
    if gone := len(state.withdrawn):
        among = np.ceil(1000 * min(_most_wrong(state) / max(size - gone, 1), 1) - 1e-9) / 10
        words.append(
            f"The owner has withdrawn {gone:,} of them, which have no label. Of the rest it is at most "
            f"{among:g}%."
        )
    if gold:
        words.append(
            f"The owner's gold or audit answers {counted(gold, 'item')}, and is taken as right, unchecked."
        )
    each = " (" + ", ".join(f"{name} {count:,}" for name, count in experts.items()) + ")"
    answered = int(now.trusted.sum()) - gold
    words.append(f"The expert answered {counted(answered, 'item')}{each if len(experts) > 1 else ''}.")
    if begun is not None and len(now.item):
        words.append(
            f"There were {counted(checks, 'check')}, drawn by lot with a chance of {begun.rate:.3g} from "
            f"labels that had been fixed beforehand. They caught {caught:,} wrong, and end when they have "
            f"caught {begun.catches:,}{' for any one question' * bool(asked)}. Without the expert, "
            f"{counted(passed, 'label')} passed."
        )
    if len(declined := state.items.index[now.declined & now.unsettled]):
        named = ", ".join(map(shown, declined[:NAMED].tolist())) + (
            " and more" if len(declined) > NAMED else ""
        )
        words.append(
            f"Every expert has skipped {counted(len(declined), 'item')}: {named}. Give them gold, or add "
            "another expert."
        )
    risk = round(sum(state.risks), 9)
    if len(state.risks) > 1:
        words.append(
            f"The checks were begun {len(state.risks)} times. If a restart was decided by how the checks "
            f"went, the confidence left is {max(1 - risk, 0) * 100:g}%."
        )
    return Guarantee(
        share=terms.share,
        confidence=terms.confidence,
        met=not unsettled,
        tolerance=state.tolerance,
        holds=holds,
        items=size,
        expert=answered,
        gold=gold,
        passed=passed,
        unsettled=unsettled,
        checks=checks,
        caught=caught,
        rate=begun.rate if begun else None,
        catches=begun.catches if begun else None,
        allowed=begun.allowed if begun else None,
        risk=risk,
        statement=" ".join(words).replace("remain(s)", "remains" if unsettled == 1 else "remain"),
    )


def walk_table(state: State) -> pd.DataFrame:
    """The steps in order, from which anyone can work out again which labels passed."""
    now, known = walk.standing_of(state), state.trusted()
    answers = pd.Series(state.task.decode(known.value), known.item, object).reindex(now.item).to_numpy()
    steps = {"step": np.arange(len(now.item)) + 1, "item": state.items.index[now.item]}
    labels = {"label": state.task.decode(now.value), "checked": now.checked, "expert": answers}
    return pd.DataFrame(steps | labels | {"caught": now.caught, "passed": now.passed})
