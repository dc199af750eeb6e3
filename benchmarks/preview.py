"""The time of a pay preview for 100,000 labels and 1,000 annotators, on a simulated crowd.

python benchmarks/preview.py
"""

import time

import numpy as np
import pandas as pd

from crowdwise import Campaign

LABELS, ANNOTATORS, ITEMS = 100_000, 1_000, 33_334


def answered(task: str) -> Campaign:
    rng = np.random.default_rng(0)
    campaign = Campaign.create(
        items=list(range(ITEMS)),
        task=task,
        annotators=range(ANNOTATORS),
        price="0.10",
        bonus="0.05",
        policy="usual",
    )
    sheet = pd.DataFrame(
        [(r.id, r.item, r.annotator) for r in campaign.ask(LABELS)], columns=["request", "item", "who"]
    )
    noise = rng.uniform(0.2, 2, ANNOTATORS)[sheet["who"]] * rng.normal(size=LABELS)
    value = rng.normal(size=ITEMS)[sheet["item"]] + noise
    campaign.tell_all(sheet.assign(label=value if task == "number" else np.digitize(value, [-0.5, 0.5])))
    campaign.status()
    return campaign


if __name__ == "__main__":
    for kind in ("number", "class"):
        ready = answered(kind)
        wall, processor = time.perf_counter(), time.process_time()
        total = ready.pay().total
        wall, processor = time.perf_counter() - wall, time.process_time() - processor
        print(f"{kind}: {wall:.2f} s ({processor:.2f} s of processor time), {total} due")
