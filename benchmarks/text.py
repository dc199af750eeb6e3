"""The figures of docs/evaluation/features.md: real crowds, straight from their text.

python benchmarks/text.py --data DATA [--embeddings Xenova/all-MiniLM-L6-v2] [fits] [loops]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

from crowdwise import Campaign, CrowdClassifier, CrowdRegressor, SharedBiasClassifier

KEPT = 2
"""Labels an item, where the features' help is measured against the mean of the other labels."""


def read(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    return pd.read_csv(folder / "items.csv", index_col="item"), pd.read_csv(folder / "labels.csv")


def truth_of(folder: Path) -> pd.Series:
    return pd.read_csv(folder / "truth.csv", index_col="item")["truth"]


def fits(data: Path, ways: dict[str, dict]) -> None:
    items, labels = read(data / "snow_valence")
    cases = {"snow_valence": (items, labels, truth_of(data / "snow_valence"))}
    for name in ("snow_valence", "politeness_wikipedia"):
        items, labels = read(data / name)
        labels = labels.sample(frac=1, random_state=0)
        kept = labels.groupby("item").cumcount() < KEPT
        cases[f"{name}, {KEPT} labels"] = items, labels[kept], labels[~kept].groupby("item")["label"].mean()
    for name, (items, labels, truth) in cases.items():
        for way, options in ways.items():
            estimate = CrowdRegressor(**options).fit(items, labels).consensus_["estimate"]
            rmse = np.sqrt(((estimate - truth) ** 2).mean())
            print(f"{name}, {way}: consensus RMSE {rmse:.3f}, correlation {estimate.corr(truth):.3f}")

    (items, labels), truth = read(data / "sentiment_polarity"), truth_of(data / "sentiment_polarity")
    for way, options in ways.items():
        began = time.process_time()
        model = CrowdClassifier(**options).fit(items, labels)
        seconds, consensus = time.process_time() - began, model.consensus_["estimate"]
        test = items.drop(consensus.index)
        print(
            f"sentiment_polarity, {way}: consensus {(consensus == truth[consensus.index]).mean():.4f}, "
            f"test {(model.predict(test) == truth[test.index]).mean():.4f}, {seconds:.1f} s of CPU"
        )


def loops(data: Path) -> None:
    items, labels = read(data / "sentiment_polarity")
    campaign = Campaign.create(items=items, task="class", annotators=labels["annotator"].unique()[:20])
    campaign.add_labels(labels.sample(2000, random_state=0))
    began = time.process_time()
    campaign.ask(20)
    print(f"sentiment_polarity, a refit on 2,000 labels and 20 requests: {time.process_time() - began:.1f} s")
    items, labels = read(data / "hs_brexit")
    began = time.process_time()
    SharedBiasClassifier(labels["annotator"].min()).fit(items, labels)
    print(f"hs_brexit, BBMC on {len(labels):,} labels: {time.process_time() - began:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--embeddings")
    parser.add_argument("parts", nargs="*", default=["fits", "loops"])
    arguments = parser.parse_args()
    ways = {"no features": {"ignore": ["text"]}, "TF-IDF": {}}
    if arguments.embeddings:
        ways["embeddings"] = {"embeddings": arguments.embeddings}
    if "fits" in arguments.parts:
        fits(arguments.data, ways)
    if "loops" in arguments.parts:
        loops(arguments.data)
