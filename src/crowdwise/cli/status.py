"""`status`, and the lines on money that other commands end with."""

import json
import math
from dataclasses import asdict, is_dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import crowdwise as cw
from crowdwise.cli.options import Location
from crowdwise.cli.terminal import print_bytes, progress_bar
from crowdwise.data.phrases import counted

if TYPE_CHECKING:
    import pandas as pd

    from crowdwise.assurance.error import Error


_SCORED = {"model": "predictions", "labels": "all the items' estimates"}
_STEPS_SHOWN = 6
_EACH_END = 3


def status(
    location: Location,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object, for programs.")] = False,
) -> None:
    """Show the spend, the estimated error and the annotators."""
    from crowdwise.campaign.journal import Journal
    from crowdwise.campaign.overview import overview

    with Journal.open(location) as journal, progress_bar("Estimating"):
        found = overview(journal)
    account, progress, people = found.status, found.progress, found.people
    text = _json(account, progress, people) if as_json else "\n".join(_lines(account, progress, people))
    print_bytes(f"{text}\n".encode())


def money_lines(account: "cw.Status") -> list[str]:
    fees = f" ({account.fees:f} in fees)" if account.fees else ""
    spent = f"spent {account.spent:f}{fees}, reserved {account.reserved:f}"
    spent += f" for {counted(account.pending, 'open request')}"
    if account.budget is None:
        return [f"Budget without limit: {spent}."]
    owed = f"Owed: {account.owed:f} for late answers that the budget cannot pay. `add --budget` settles it."
    return [f"Budget {account.budget:f}: {spent}, free {account.free:f}.", *([owed] if account.owed else [])]


def error_lines(task: str, error: "Error", target: object) -> list[str]:
    """On the consensus of the labelled items."""
    from crowdwise.assurance.findings import FLOOR, TARGET_FLOOR
    from crowdwise.data.table import GOLD
    from crowdwise.tasks import task_named

    if error.estimate is None:
        return []
    line = f"Error of the labelled items' consensus ({task_named(task).words.loss}):"
    if error.basis == "model":
        return [
            f"{line} at least about {error.estimate:.3g}.",
            FLOOR if target in (None, GOLD) else TARGET_FLOOR,
        ]
    unit = task_named(task).words.unit
    span = "no upper end" if error.high is None else f"95% interval {error.low:.3g} to {error.high:.3g}"
    more = (
        f" Auditing {counted(error.to_halve, 'more row')} would halve the interval." if error.to_halve else ""
    )
    return [f"{line} {error.estimate:.3g} ({span}), from {counted(error.audited, f'audited {unit}')}.{more}"]


def _lines(account: "cw.Status", progress: "cw.Progress", people: "pd.DataFrame | None") -> list[str]:
    if progress.questions:
        return _question_lines(account, progress, people)
    drawn = "" if progress.pool is None else f", drawn from a pool of {progress.pool:,}"
    return [
        f"Task: {progress.task}. Goal: {progress.goal}. {counted(account.labels, 'label')} on "
        f"{progress.labelled:,} of {counted(progress.items, 'item')}{drawn}.",
        *money_lines(account),
        "",
        *_guarantee_lines(progress),
        *(
            []
            if progress.guarantee and progress.error.basis == "model"
            else error_lines(progress.task, progress.error, progress.target)
        ),
        *([] if progress.guarantee else _goal_lines(account, progress)),
        *([] if people is None else _annotator_lines(people)),
        *(["", *(f"Note: {note}" for note in progress.notes)] if progress.notes else []),
    ]


def _question_lines(
    account: "cw.Status", progress: "cw.Progress", people: "pd.DataFrame | None"
) -> list[str]:
    size = counted(progress.items, "item")
    lines = [f"Goal: {progress.goal}. {counted(account.labels, 'label')} on {size}.", *money_lines(account)]
    ending: dict[str, None] = {}
    for name, own in progress.questions.items():
        errors = (
            [] if own.guarantee and own.error.basis == "model" else error_lines(own.task, own.error, None)
        )
        statement = [own.guarantee.statement] if own.guarantee else []
        lines += [
            "",
            f"Question {name}. Task: {own.task}. Labelled: {counted(own.labelled, 'item')}.",
            *statement,
            *errors[:1],
        ]
        lines += [] if people is None else _annotator_lines(people[people["question"] == name])[2:]
        ending |= dict.fromkeys([*errors[1:], *(f"Note: {note}" for note in own.notes)])
    if progress.wanted_error is not None and not progress.guarantee:
        reached = "has been reached" if progress.reached else "is wanted"
        lines += ["", f"An error of {progress.wanted_error:g} {reached} for every question."]
    return [*lines, "", *_guarantee_lines(progress)[1:], *ending]


def _guarantee_lines(progress: "cw.Progress") -> list[str]:
    if progress.guarantee is None:
        return []
    rows = [
        (f"{one.share * 100:g}%", f"{one.answers:,}", f"{one.cost:,.2f} ({one.low:,.2f} to {one.high:,.2f})")
        for one in progress.forecasts
    ]
    if rows:
        table = _columns([("guarantee", "the expert's answers", "cost (likely range)"), *rows])
        return [progress.guarantee.statement, "Still needed to finish:", *table, ""]
    later = [] if progress.guarantee.met else ["The cost to finish is forecast once the first audit is in."]
    return [progress.guarantee.statement, *later, ""]


def _goal_lines(account: "cw.Status", progress: "cw.Progress") -> list[str]:
    from crowdwise.assurance.findings import FEWEST_TO_ESTIMATE
    from crowdwise.tasks import task_named

    error, wanted, history = progress.estimated_error, progress.wanted_error, progress.history
    stop = "" if wanted is None else f" `ask` stops at {wanted:g}."
    if error is None:
        few = account.labels < FEWEST_TO_ESTIMATE
        why = f"it needs {FEWEST_TO_ESTIMATE} labels" if few else "the model has none for these labels"
        return [f"No estimated error yet: {why}.{stop}"]
    if progress.reached:
        stop = f" The wanted error of {wanted:g} is reached."
    if wanted is not None:
        stop += (
            " That rests on the top of the audit's interval too."
            if progress.audited
            else " That rests on the floor alone."
        )
    loss = task_named(progress.task).words.loss
    lines = [f"Estimated error of {_SCORED[progress.goal]} ({loss}), a floor: {error:.4g}.{stop}"]
    if len(history) > 1:
        rows = sorted({round(step * (len(history) - 1) / (_STEPS_SHOWN - 1)) for step in range(_STEPS_SHOWN)})
        steps = history.iloc[rows][["labels", "spent", "estimated_error"]].itertuples(index=False)
        cells = [(f"{labels:,}", f"{spent:f}", f"{then:.4g}") for labels, spent, then in steps]
        lines += _columns([("labels", "spent", "estimated error"), *cells])
    if progress.routed:
        return lines
    if not progress.next_labels:
        return [*lines, "No active annotator has an item left to label."]
    ahead = f"The next {counted(progress.next_labels, 'label')} would cost {progress.next_cost:f}"
    if account.free is not None and progress.next_cost > account.free:
        ahead += " (more than is free)"
    if progress.next_error is not None:
        along = ", with the open requests," if account.pending else ""
        ahead += f" and{along} should bring it to about {progress.next_error:.4g}"
    return [*lines, f"{ahead}."]


def _annotator_lines(people: "pd.DataFrame") -> list[str]:
    ranked = people[people["labels"] > 0].dropna(subset="quality")
    ranked = ranked.sort_values("quality", ascending=False, kind="stable")
    if ranked.empty:
        return []
    hidden = len(ranked) - 2 * _EACH_END
    ranked = ranked.iloc[[*range(_EACH_END), *range(-_EACH_END, 0)]] if hidden > 1 else ranked
    rows = [
        (
            str(name),
            f"{row['labels']:,}",
            f"{row['quality']:.2f} ({row['quality_low']:.2f} to {row['quality_high']:.2f})",
            f"{row['earned']:f}",
            row["standing"],
        )
        for name, row in ranked.iterrows()
    ]
    if hidden > 1:
        rows.insert(_EACH_END, (f"({hidden:,} more)", "", "", "", ""))
    head = "annotator", "labels", "quality (interval)", "earned", "standing"
    return ["", "Annotators with labels, from the best to the worst:", *_columns([head, *rows])]


def _columns(rows: list[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["".join(f"  {c:>{w}}" for c, w in zip(row, widths, strict=True)).rstrip() for row in rows]


def _json(account: "cw.Status", progress: "cw.Progress", people: "pd.DataFrame | None") -> str:
    def figures(own: "cw.Progress", table: "pd.DataFrame | None") -> dict[str, Any]:
        kept = ["labels", "quality", "quality_low", "quality_high", "standing", "earned"]
        heard = [] if table is None else table.loc[table["labels"] > 0, kept].reset_index().to_dict("records")
        fields = {name: value for name, value in vars(own).items() if name != "questions"}
        return fields | {"history": own.history.to_dict("records"), "annotators": heard}

    each = {
        name: figures(own, None if people is None else people[people["question"] == name])
        for name, own in progress.questions.items()
    }
    shared = {
        name: getattr(progress, name)
        for name in ("goal", "items", "pool", "wanted_error", "reached", "forecasts")
    }
    found = shared | {"questions": each} if each else figures(progress, people)
    return json.dumps(_plain(asdict(account) | found), indent=2, allow_nan=False)


def _plain(value: Any) -> Any:
    if is_dataclass(value):
        return _plain(vars(value))
    if isinstance(value, dict):
        return {key: _plain(part) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    if isinstance(value, Decimal):
        return f"{value:f}"
    return None if isinstance(value, float) and not math.isfinite(value) else value
