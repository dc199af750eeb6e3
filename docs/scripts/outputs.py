"""Runs the manual's examples on simulated tickets, and pastes what they print into the pages.

    python docs/scripts/outputs.py

A page asks for an output with the comment `<!-- output: NAME -->` above a fenced block.
"""

import io
import re
import textwrap
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from tickets import CARE, TOPICS, answer, crowd_labels, model_labels, tickets

from crowdwise.cli import main

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"(<!-- output: (\w+) -->\n```output\n).*?^```$", re.MULTILINE | re.DOTALL)


def crowdwise(command):
    """What it prints as data, and its messages."""
    data, said = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with redirect_stdout(data), redirect_stderr(said), suppress(SystemExit):
        main(command.split())
    assert "Error:" not in said.getvalue(), said.getvalue()
    return data.buffer.getvalue().decode(), said.getvalue()


def work(campaign, truth, rng):
    """Ask and tell until the campaign stops, yielding after each round."""
    while len(sheet := pd.read_csv(io.StringIO(crowdwise(f"ask {campaign} -n 100")[0]))):
        people = sheet["annotator"].replace("me", "eva")
        labels = [answer(who, truth[item], rng) for who, item in zip(people, sheet["item"], strict=True)]
        sheet.assign(label=labels).to_csv("sheet.csv", index=False)
        crowdwise(f"tell {campaign} sheet.csv")
        yield


def paragraph(text, start):
    return next(one for one in text.split("\n\n") if one.startswith(start))


def cleaning_up(truth, rng):
    crowd_labels(truth, rng).to_csv("votes.csv", index=False)
    yield "fit", "".join(crowdwise("fit votes.csv --out results"))
    audit = pd.read_csv("results/to_audit.csv")
    audit["label"] = pd.Series(truth[audit["item"][:100]].to_numpy())
    audit.to_csv("results/to_audit.csv", index=False)
    said = "".join(crowdwise("fit votes.csv --out results --audit results/to_audit.csv"))
    yield "audit", re.search("Error of .*", said)[0]


def checking(truth, rng):
    model_labels(truth, rng).to_csv("model.csv", index=False)
    crowdwise("init check.db --labels model.csv --expert me --guarantee 0.05")
    rounds = work("check.db", truth, rng)
    next(rounds)
    yield "unmet", paragraph(crowdwise("status check.db")[0], "The guarantee")
    list(rounds)
    yield "guarantee", paragraph(crowdwise("status check.db")[0], "With 95%")


def buying(truth, rng):
    pd.DataFrame({"annotator": list(CARE)[:-1]}).to_csv("annotators.csv", index=False)
    crowdwise(
        "init job.db --items items.csv --annotators annotators.csv --task class --classes "
        f"{','.join(TOPICS)} "
        "--goal labels --budget 100 --price 0.10 --bonus 0.05"
    )
    list(islice(work("job.db", truth, rng), 4))
    yield "annotators", paragraph(crowdwise("status job.db")[0], "Annotators")
    yield "pay", crowdwise("pay job.db")[0]


if __name__ == "__main__":
    items, truth = tickets()
    with TemporaryDirectory() as folder, chdir(folder):
        items.to_csv("items.csv")
        jobs = [job(truth, np.random.default_rng(1)) for job in (checking, cleaning_up, buying)]
        printed = {name: text for job in jobs for name, text in job}
    wrapped = {
        name: "".join(textwrap.fill(line, 100) + "\n" for line in text.splitlines())
        for name, text in printed.items()
    }
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        text = BLOCK.sub(lambda found: f"{found[1]}{wrapped[found[2]]}```", page.read_text("utf-8"))
        page.write_text(text, "utf-8")
