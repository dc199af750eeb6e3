"""All that an owner's overview, roster and lists of items need from the model, from one fit."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from crowdwise.assurance.review import Review
from crowdwise.campaign import findings, tables
from crowdwise.campaign.alerts import Alert, alerts
from crowdwise.campaign.answers import current
from crowdwise.campaign.figures import progress_of_all
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.progress import Progress
from crowdwise.report.results import Results
from crowdwise.tasks.task import Task

MOST_DOUBTFUL = 1000


@dataclass(frozen=True)
class Assessment:
    """`reviews` is by question, without the labels. Items and annotators are known by their positions, and
    those that came after the fit have no figures.

    `doubtful` has the least sure item first. `quality` is the mean over the questions.
    """

    progress: Progress
    reviews: list[Review]
    doubtful: list[int]
    quality: dict[int, float]
    alerts: list[Alert]

    def estimate(self, task: Task, question: int, item: int) -> tuple[str, str] | None:
        """An item's consensus and how sure it is, in words."""
        review = self.reviews[question]
        if item >= len(review.consensus):
            return None
        row = review.consensus.iloc[item]
        if task.compares:
            return None if pd.isna(row["rank"]) else (f"rank {row['rank']:.0f}", f"in group {row['group']}")
        if row["source"] == "expert":
            return spelt(row["estimate"]) or task.shown(row["estimate"], review), "settled"
        if not row["labels"] or pd.isna(row["estimate"]):
            return None
        sure = "" if pd.isna(row.iloc[1]) else task.sureness(row.iloc[1], review)
        return task.shown(row["estimate"], review), sure

    def winner(self, task: Task, left: int, right: int) -> str | None:
        """The answer that the ranking gives for a pair, if it ranks the two against each other."""
        table = self.reviews[0].consensus
        if max(left, right) >= len(table):
            return None
        one, other = table.iloc[left], table.iloc[right]
        if pd.isna(one["rank"]) or one["group"] != other["group"]:
            return None
        return str(task.decode(np.sign([one["estimate"] - other["estimate"]]))[0])


def assess(journal: Journal) -> Assessment:
    with current(journal) as state:
        each = [_review(one) for one in journal.each().values()]
        progress, places = progress_of_all(journal, state), defaultdict[int, int](lambda: MOST_DOUBTFUL)
        for _, doubtful in each:
            for place, item in enumerate(doubtful):
                places[item] = min(places[item], place)
    reviews = [review for review, _ in each]
    quality = pd.DataFrame(
        [one.annotators["quality"].where(one.annotators["labels"] > 0).to_numpy(float) for one in reviews]
    ).mean()
    known = {code: value for code, value in enumerate(quality) if np.isfinite(value)}
    return Assessment(progress, reviews, sorted(places, key=places.__getitem__), known, alerts(journal))


def spelt(answer: object) -> str:
    """An answer in full, as it was given."""
    return f"{answer:.15g}" if isinstance(answer, float) else str(answer)


def _review(journal: Journal) -> tuple[Review, list[int]]:
    with journal.reading() as state:
        found, task, ids = findings.findings(journal), state.task, state.items.index
        parts = found.table(found.labels), tables.annotators(journal), findings.consensus(journal)
    review = Results("", task, *parts, found).review
    worst = ids[:0]
    if len(review.estimated):
        doubt = review.estimated["sd"] if task.compares else task.doubt(review)
        worst = doubt[doubt > 0].nlargest(MOST_DOUBTFUL).index
    return replace(review, labels=review.labels.head(0), gold=()), ids.get_indexer(worst).tolist()
