"""What each part of the report shows, as plain values for its template."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from crowdwise.data.phrases import short
from crowdwise.data.pictures import COLUMN
from crowdwise.report.results import Results
from crowdwise.report.thumbnails import thumbnail

SURE, FAIRLY_SURE = 0.9, 0.7
ALL_SHOWN = 30
"""A larger crowd is summed up, and its full list is folded away."""
EACH_LIST = 8
FEWEST_TO_SINGLE_OUT = 10
MOST_LISTED = 2500
MOST_ITEMS = 10
MOST_LABELS = 12
MOST_TEXT = 320
MOST_POINTS = 200


def trust(results: Results) -> dict[str, Any]:
    """The error of the consensus, and how the items divide."""
    table, error = results.review.estimated, results.findings.error.estimate
    error = None if table.empty else error
    people = results.review.answers["item"].value_counts().loc[lambda count: count > 0]
    if error is None or not results.review.judged or "probability" not in table:
        title, names = "Items, by how many people labelled them", ("three or more", "two", "one")
        counts = [(people >= 3).sum(), (people == 2).sum(), (people == 1).sum()]
    else:
        title = "Items, by how sure the model is"
        names = (f"sure ({SURE:.0%} or more)", "fairly sure", f"in doubt (under {FAIRLY_SURE:.0%})")
        counts = list(np.histogram(table["probability"], [0, FAIRLY_SURE, SURE, np.inf])[0][::-1])
    ends = np.cumsum([0, *counts]) / max(sum(counts), 1) * 100
    return {
        "error": error,
        "estimated": len(table),
        "labelled": len(people),
        "scale": "" if error is None else results.task.in_scale(error, results.review),
        **_left_out(results),
        "title": title,
        "bands": [
            {"name": name, "count": int(count), "start": start, "width": width}
            for name, count, start, width in zip(names, counts, ends[:-1], np.diff(ends), strict=True)
        ],
    }


def _left_out(results: Results) -> dict[str, Any]:
    """The items whose exported estimate rests on no label, and the model's floor for the error with them."""
    found, estimates = results.findings, results.consensus["estimate"].dropna()
    exported = found.ids.get_indexer(estimates.index)
    exported = exported[exported >= 0]
    unlabelled = int(np.count_nonzero(~np.isin(exported, found.labelled)))
    floor = unlabelled and found.error.basis == "model" and found.error.estimate is not None
    error = results.task.expected_error(found.beliefs[exported]) if floor else None
    return {"unlabelled": unlabelled, "exported": len(exported), "error_of_all": error}


def shares(results: Results) -> list[dict[str, str]]:
    """In the classes' own order. Of many, only the commonest."""
    table = results.findings.shares
    if len(table) > MOST_LABELS:
        table = table.nlargest(MOST_LABELS, "share")
    return [
        {"name": short(name)}
        | {end: results.task.share_figure(row[end], results.review) for end in row.dropna().index}
        for name, row in table.iterrows()
    ]


def blocs(results: Results) -> list[list[str]]:
    """The members of each, the largest first."""
    heard = results.review.heard
    groups = heard[heard["bloc"] > 0].groupby("bloc") if "bloc" in heard else ()
    return [[short(name) for name in members.index] for _, members in groups]


def crowd(results: Results) -> dict[str, Any]:
    """Everybody, best first. Of a large crowd also those who stand out, by the sure end of their interval."""
    said = results.task.habits(results.review)
    table = results.review.heard.sort_values(["quality", "labels"], ascending=False, kind="stable")
    rows: list[dict[Any, Any]] = [
        row
        | {
            "name": short(name),
            "habit": "; ".join(said.get(name, ())),
            "is_target": name == results.review.target,
        }
        for name, row in zip(table.index, table.to_dict("records"), strict=True)
    ]
    lists: dict[str, list[Any]] = {"": rows}
    large, counts = len(rows) > ALL_SHOWN, None
    if large and results.review.judged:
        middle = table["quality"].median()
        known = [row for row in rows if row["labels"] >= FEWEST_TO_SINGLE_OUT]
        best = sorted((r for r in known if r["quality_low"] > middle), key=lambda row: -row["quality_low"])
        weak = sorted((r for r in known if r["quality_high"] < middle), key=lambda row: row["quality_high"])
        listed = {id(row) for row in best[:EACH_LIST] + weak[:EACH_LIST]}
        noted = sorted((r for r in rows if r["habit"] and id(r) not in listed), key=lambda r: -r["labels"])
        lists = {
            "Clearly in the better half": best,
            "Clearly in the weaker half": weak,
            "Others with a habit": noted,
        }
        counts = np.histogram(table["quality"].clip(0, 1), 20, (0, 1))[0].tolist()
    elif large:
        lists = {"The busiest": rows[:EACH_LIST]}
    return {
        "size": len(rows),
        "noted": len(said),
        "silent": len(results.annotators) - len(rows),
        "histogram": counts,
        "lists": [
            {"title": title, "rows": part[:EACH_LIST] if large else part, "of": len(part)}
            for title, part in lists.items()
            if part
        ],
        "everyone": rows[:MOST_LISTED] if large else [],
    }


def doubts(results: Results) -> list[dict[str, Any]]:
    """The items that are least sure."""
    table = results.review.estimated
    if table.empty:
        return []
    doubt = results.task.doubt(results.review)
    worst = doubt[doubt > 0].nlargest(MOST_ITEMS).index
    answers = results.review.answers
    answers = answers[answers["item"].isin(worst) & ~answers["given"]]
    return [_item(results, item, answers[answers["item"] == item]) for item in worst]


def _item(results: Results, item: Any, answers: pd.DataFrame) -> dict[str, Any]:
    task, review = results.task, results.review
    estimate, sure = list(review.estimated.loc[[item]].to_dict("records")[0].values())[:2]
    given = list(answers.groupby("label")["annotator"].agg(list).items())
    # The commonest, and among labels that are as common, those furthest from the middle.
    places = sorted(range(len(given)), key=lambda k: (-len(given[k][1]), -abs(2 * k + 1 - len(given))))
    kept = sorted((given[k] for k in sorted(places[:MOST_LABELS])), key=lambda pair: -len(pair[1]))
    return {
        "name": short(item),
        "text": item_text(results.items, item),
        "picture": thumbnail(results.items, item),
        "estimate": task.shown(estimate, review),
        "sure": sure,
        "sureness": task.sureness(sure, review) if sure == sure else "",
        "labels": [
            {"label": task.shown(label, review), "count": len(who), "first": short(who[0], 24)}
            for label, who in kept
        ],
        "more": len(answers) - sum(len(who) for _, who in kept),
    }


def item_text(items: pd.DataFrame | None, item: Any) -> str:
    """The item's cells of text, the longest first."""
    if items is None or item not in items.index:
        return ""
    row = items.loc[item].drop(COLUMN, errors="ignore")
    cells = [cell.strip() for cell in row.tolist() if isinstance(cell, str) and cell.strip()]
    text = " · ".join(sorted(cells, key=len, reverse=True))
    return text if len(text) <= MOST_TEXT else f"{text[:MOST_TEXT]}…"


def error_chart(results: Results) -> dict[str, Any] | None:
    """Error against spend, or against labels if they cost nothing. Places are percentages of the chart."""
    history = results.campaign.get("history")
    if history is None or len(history := history.dropna(subset="estimated_error")) < 2:
        return None
    history = history.iloc[np.unique(np.linspace(0, len(history) - 1, MOST_POINTS).round().astype(int))]
    along = "spent" if history["spent"].nunique() > 1 else "labels"
    x, y = history[along].to_numpy(np.float64), history["estimated_error"].to_numpy(np.float64)
    wanted = results.campaign["wanted_error"]
    across, up = (
        np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(0, top or 1))
        for top in (x.max(), max(y.max(), wanted or 0))
    )
    return {
        "along": along,
        "first": y[0],
        "last": y[-1],
        "points": list(zip(100 * x / across[-1], 100 - 100 * y / up[-1], strict=True)),
        "across": [(100 * tick / across[-1], f"{tick:,.10g}") for tick in across],
        "up": [(100 - 100 * tick / up[-1], results.task.error_tick(tick)) for tick in up],
        "wanted": None if wanted is None else 100 - 100 * wanted / up[-1],
    }
