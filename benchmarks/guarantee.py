"""What a guarantee costs, and how often it fails. docs/evaluation/guarantee.md has the figures.

python benchmarks/guarantee.py crowds --data DATA    # the expert's share on real crowds
python benchmarks/guarantee.py tiers                 # a simulated world of judges, contractors and an expert
python benchmarks/guarantee.py hostile               # how often it fails on simulated hostile crowds
python benchmarks/guarantee.py large                 # the same world with 100,000 items
"""

import argparse
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import crowdwise as cw
from crowdwise.experiments.guarantees import (
    THREE_TIERS,
    Recording,
    finish,
    share_differing,
    three_tier_answers,
)
from crowdwise.experiments.parallel import in_parallel
from crowdwise.tasks import task_named

CROWDS = {
    "pac_stance": 0.05,
    "pac_misinfo": 0.05,
    "party_tweets": 0.05,
    "dog": 0.05,
    "labelme": 0.10,
    "evergreen": 0.10,
    "llmjudge": 0.20,
}


def each(jobs):
    return pd.DataFrame(in_parallel(jobs, lambda done, total: None))


def crowds(options):
    rows = {}
    for name in options.only or CROWDS:
        labels = cw.read_labels(options.data / name / "labels.csv", task="class")
        truth = cw.read_gold(options.data / name / "truth.csv", task="class")
        recording = Recording(labels, None, truth, task_named("class"), {})
        runs = each([partial(recording.play, CROWDS[name], seed, seed) for seed in range(options.runs)])
        rows[name] = runs[["guarantee", "expert_share", "error"]].mean()
        rows[name]["se"], rows[name]["failed"] = (
            runs["expert_share"].sem(),
            (runs["error"] > CROWDS[name]).mean(),
        )
    table = pd.DataFrame(rows).T
    print(pd.concat([table, table.mean().to_frame("mean").T]).round(3))


def world(size, seed, **terms):
    answers = three_tier_answers(size, seed)
    job = cw.Campaign.create(
        items=list(answers.index),
        task="class",
        classes=list("abc"),
        annotators=THREE_TIERS,
        seed=seed,
        **terms,
    )
    return job, answers


def tier_run(seed, **terms):
    job, answers = world(2000, seed, expert="eva", **terms)
    forecasts, spent = (), 0
    while "guarantee" in terms and not forecasts and (batch := job.ask(200)):
        for request in batch:
            job.tell(request.id, answers.at[request.item, request.annotator])
        forecasts, spent = job.progress().forecasts, float(job.status().spent)
    finish(job, lambda item, annotator: answers.at[item, annotator], 200)
    run = {"cost": float(job.status().spent), "wrong": share_differing(job, answers["eva"])}
    for first in forecasts[:1]:
        run |= {"forecast": spent + first.cost, "in_range": first.low <= run["cost"] - spent <= first.high}
    return run


def tiers(options):
    for terms in ({"guarantee": 0.05}, {"budget": 150}):
        runs = each([partial(tier_run, seed, **terms) for seed in range(options.runs)]).astype(float)
        print(terms, runs.agg(["mean", "sem", "min", "max"]).round(3), sep="\n")


def hostile_run(name, seed):
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from hostile_crowds import failed

    return {"credulous": failed(name, seed), "default": failed(name, seed, real_model=True)}


def hostile(options):
    for name in ("all wrong together", "confident and wrong", "good, then bad", "just above the limit"):
        runs = each([partial(hostile_run, name, seed) for seed in range(options.runs)])
        print(name, runs.mean().to_dict(), flush=True)


def large(options):
    job, answers = world(100_000, 0, expert="eva", guarantee=0.05)
    times = []
    while True:
        start, batch = time.process_time(), job.ask(20_000)
        times.append(time.process_time() - start)
        if not batch:
            break
        labels = [answers.at[request.item, request.annotator] for request in batch]
        job.tell_all(pd.DataFrame({"request": [request.id for request in batch], "label": labels}))
    print(batch.stopped, "cost", job.status().spent, "wrong", share_differing(job, answers["eva"]))
    print(f"{len(times)} asks of 20,000: median {np.median(times):.1f} s, longest {max(times):.1f} s")
    given = answers.iloc[:, :3].stack().rename_axis(["item", "annotator"]).reset_index(name="label")
    for terms in ({"model": "independent"}, {}, {"expert": "eva", "guarantee": 0.05}):
        job = world(100_000, 0, labels=given, **terms)[0]
        for _ in range(2):
            for request in job.ask(2000 if "expert" in terms else 50):
                job.tell(request.id, answers.at[request.item, request.annotator])
        start = time.process_time()
        job.ask(50)
        print(f"ask(50) with 300,000 labels and {terms}: {time.process_time() - start:.2f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (crowds, tiers, hostile, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--only", nargs="*")
    options = parser.parse_args()
    parts[options.part](options)
