"""The report as one page of HTML, which needs no script and loads nothing."""

from decimal import Decimal
from functools import cache
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from crowdwise.data.phrases import counted, figure, percent
from crowdwise.report import ranking, sections
from crowdwise.report.groups import groups
from crowdwise.report.results import ByQuestion, Results


@cache
def templates() -> Environment:
    """`parts.html` has a macro for each section, which takes what `view` returns. They need `report.css`."""
    environment = Environment(
        loader=PackageLoader("crowdwise.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "figure": figure,
        "percent": percent,
        "whole": "{:,}".format,
        "money": "{:,f}".format,
        "exact": lambda amount: Decimal(str(amount)),
        "hundredths": "{:.2f}".format,
        "small": lambda cost: np.format_float_positional(cost, 3, fractional=False, trim="-"),
        "place": lambda percentage: f"{percentage:.1f}%",
        "counted": counted,
    }
    return environment


def view(results: Results, key: str = "") -> dict[str, Any]:
    compares = results.task.compares
    return {
        "results": results,
        "key": key,
        "trust": (ranking.trust if compares else sections.trust)(results),
        "ranking": ranking.ranking(results) if compares else None,
        "shares": sections.shares(results),
        "all_shares": len(results.findings.shares),
        "blocs": sections.blocs(results),
        "crowd": sections.crowd(results),
        "groups": groups(results),
        "doubts": [] if compares else sections.doubts(results),
        "chart": sections.error_chart(results),
    }


def views(results: ByQuestion) -> dict[str, dict[str, Any]]:
    """With several questions, each one's `key` keeps the ids of its sections apart."""
    return {name: view(one, f"-{k}" * (len(results) > 1)) for k, (name, one) in enumerate(results.items(), 1)}


def report_page(results: Results | ByQuestion) -> bytes:
    results = {"": results} if isinstance(results, Results) else results
    return templates().get_template("report.html").render(views=views(results)).encode(errors="replace")
