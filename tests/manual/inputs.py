"""The small files that the manual's examples name. All are simulated."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import simulated_questions

from crowdwise import Campaign

NOISE = {"ana": 0.2, "ben": 0.5, "cy": 1.0}
TOPICS = ["billing", "delivery", "returns"]
AUDITED = 25


def _table(count=50):
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, count))
    kinds = rng.choice(["kettle", "lamp", "chair", "radio"], count)
    text = [
        f"The {kind} {'broke' if low else 'works'} on day {n}"
        for n, (kind, low) in enumerate(zip(kinds, x < 0, strict=True))
    ]
    columns = {
        "size": x,
        "weight": z,
        "text": text,
        "notes": "none",
        "source": rng.choice(["shop", "web"], count),
    }
    table = pd.DataFrame(columns, index=pd.Index([f"i{n}" for n in range(count)], name="item"))
    return table, (3 + 0.8 * table["size"] + 0.2 * rng.normal(size=count)).clip(1, 5).round(1)


ITEMS, TRUTH = _table()


def votes(numbers):
    return np.array(TOPICS)[np.digitize(numbers, [2.7, 3.5])]


def answers(pairs):
    """What each row's annotator says of its item. Anyone without a noise is an expert, and right."""
    noise = pairs["annotator"].map(NOISE).fillna(0)
    return np.random.default_rng(1).normal(TRUTH[pairs["item"]], noise).clip(1, 5).round(1)


def fill_in(campaign, sheet):
    """The annotators' part, between `ask` and `tell`."""
    table = pd.read_csv(sheet)
    with Campaign.open(campaign) as opened:
        said = votes(answers(table)) if opened.task.classes else answers(table)
    table.assign(label=said).to_csv(sheet, index=False)


def audit(sheet):
    """The owner's part, before `--audit`: the true classes of the top rows."""
    table = pd.read_csv(sheet)
    table.assign(label=pd.Series(votes(TRUTH[table["item"][:AUDITED]]))).to_csv(sheet, index=False)


def write_files():
    """Into the working folder."""
    model = pd.DataFrame({"item": ITEMS.index, "annotator": "ben"})
    model[["item"]].assign(label=votes(answers(model))).to_csv("model.csv", index=False)
    Path("questions.csv").write_text(simulated_questions.FILE)
    simulated_questions.long(simulated_questions.crowd(20, {"ana": 0.9, "ben": 0.8})[1]).to_csv(
        "answers.csv", index=False
    )
    labels = pd.MultiIndex.from_product([ITEMS.index[:40], NOISE], names=["item", "annotator"]).to_frame(
        False
    )
    labels["label"] = answers(labels)
    labels.to_csv("ratings.csv", index=False)
    labels.assign(label=votes(labels["label"])).to_csv("votes.csv", index=False)
    labels.assign(label=labels["label"].round().astype(int)).to_csv("stars.csv", index=False)
    sounds = np.array(["", "car", "car|dog"])[np.digitize(labels["label"], [2.5, 3.5])]
    labels.assign(label=sounds).to_csv("sounds.csv", index=False)
    duels = labels.assign(right=np.roll(labels["item"], 7)).rename(columns={"item": "left"})
    won = duels["label"] > np.roll(duels["label"], 7)
    duels.assign(label=np.where(won, "left", "right")).to_csv("duels.csv", index=False)
    ITEMS.to_csv("items.csv")
    ITEMS[40:].to_csv("new-items.csv")
    ITEMS[["size", "weight"]].assign(y=TRUTH).to_csv("table.csv")
    TRUTH.rename("truth").to_csv("truth.csv")
    pd.Series(votes(TRUTH[:5]), TRUTH.index[:5], name="gold").to_csv("gold.csv")
    pd.DataFrame({"annotator": list(NOISE)}).to_csv("annotators.csv", index=False)
    Path("instructions.txt").write_text("Choose the topic.")
    Path("pictures").mkdir()
    _write_exports(labels[:12])


def _write_exports(labels):
    batch = labels.set_axis(["Input.item", "WorkerId", "Answer.rating"], axis=1)
    batch = batch.assign(HITId=labels["item"], AssignmentId=labels.index, AssignmentStatus="Approved")
    batch[:6].to_csv("Batch_1_results.csv", index=False)
    batch[6:].to_csv("Batch_2_results.csv", index=False)
    result = [
        {"from_name": question, "type": "choices", "value": {"choices": [answer]}}
        for question, answer in (("sentiment", "good"), ("topic", "price"))
    ]
    task = {
        "id": 1,
        "data": {"text": "Cheap"},
        "annotations": [{"id": 1, "completed_by": 1, "result": result}],
    }
    Path("project.json").write_text(json.dumps([task]))


def write_campaign(path):
    """One that is under way."""
    terms = {"budget": "200", "price": "0.10", "bonus": "0.05", "annotators": list(NOISE)}
    with Campaign.create(path, items=ITEMS, task="class", classes=TOPICS, **terms) as campaign:
        sheet = pd.DataFrame([(r.item, r.annotator) for r in campaign.ask(40)], columns=["item", "annotator"])
        campaign.tell_all(sheet.assign(label=votes(answers(sheet))))
