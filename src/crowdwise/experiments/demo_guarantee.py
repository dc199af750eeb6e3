"""The demo's main job: simulated judges, people and an expert sort tickets, until a guarantee holds."""

from pathlib import Path
from textwrap import fill

import pandas as pd

from crowdwise.campaign.campaign import Campaign
from crowdwise.campaign.export import results_of
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.storage.sql import SqlStore
from crowdwise.experiments.guarantees import THREE_TIERS, share_differing, three_tier_answers
from crowdwise.formats.files import write_file
from crowdwise.report.page import report_page

MARKS = "demo-ticket-", "demo-patient-"
"""The ids in a demo's campaign start with one of these, which tells it from a user's own."""
SIZE, GUARANTEE, EXPERT = 2000, 0.05, "eva"
TOPICS = {"a": "billing", "b": "delivery", "c": "returns"}
JUDGES = [name for name in THREE_TIERS if name.startswith("judge")]
BATCH = 200
SEED = 1
"""One whose cost is typical. docs/evaluation/guarantee.md has the mean and the range over many."""

INTRODUCTION = fill(
    f"{SIZE:,} simulated support tickets need a topic, and at most {GUARANTEE:.0%} may be wrong. Three "
    "simulated "
    f"judges cost {THREE_TIERS[JUDGES[0]]} a label, and fall for the same tricky tickets. Two simulated "
    f"contractors cost {THREE_TIERS['ana']}, and a simulated expert {THREE_TIERS[EXPERT]}. crowdwise is told "
    "only the prices, and who the expert is."
)


def run_campaign(path: Path, report: Path, size: int = SIZE) -> str:
    """Replaces the campaign and its report, and says how it went."""
    answers = three_tier_answers(size, seed=0).replace(TOPICS).rename(lambda row: f"{MARKS[0]}{row}")
    job = Campaign.create(
        items=list(answers.index),
        task="class",
        classes=TOPICS.values(),
        annotators={name: price for name, price in THREE_TIERS.items() if name not in JUDGES},
        expert=EXPERT,
        guarantee=GUARANTEE,
        seed=SEED,
    )
    for name in JUDGES:
        job.add_judge(name, call=lambda item, own=answers[name]: own[item.name], price=THREE_TIERS[name])  # type: ignore[misc]
    while job.run().stopped == "people" and (requests := job.ask(BATCH)):
        labels = [answers.at[request.item, request.annotator] for request in requests]
        job.tell_all(pd.DataFrame({"request": [request.id for request in requests], "label": labels}))
    write_file(path, b"")  # An empty file is an empty database.
    with Journal(SqlStore.create(path, job._journal.store.read(0))) as journal:
        results = results_of(journal, "Demo: simulated judges, people and an expert")[0]
    write_file(report, report_page(results))
    return _story(job, answers)


def _story(job: Campaign, answers: pd.DataFrame) -> str:
    guarantee, spent = job.progress().guarantee, float(job.status().spent)
    assert guarantee is not None
    alone = len(answers) * float(THREE_TIERS[EXPERT])
    vote = (answers[JUDGES].mode(axis=1)[0] != answers[EXPERT]).mean()
    lines = [f"  {'annotator':<9}  {'labels':>6}  {'cost':>7}"] + [
        f"  {name!s:<9}  {row['labels']:>6,}  {row['earned']:>7.2f}"
        for name, row in job.annotators().iterrows()
    ]
    cost = (
        f"It cost {spent:,.2f}, which is {spent / alone:.0%} of the {alone:,.0f} that the expert alone would "
        f"cost. The simulation knows that {share_differing(job, answers[EXPERT]):.1%} of the labels are "
        "wrong. "
        f"The judges' vote would have left {vote:.1%} wrong, with no guarantee. "
        "This is one run: the luck of the checks can double the cost."
    )
    return "\n\n".join([fill(guarantee.statement), "\n".join(lines), fill(cost)])
