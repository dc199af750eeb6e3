"""The figures of docs/evaluation/ticks.md: the model beside votes and crowd-kit, and what shirkers earn.

python benchmarks/ticks.py --data DATA

crowd-kit is left out if it is not installed. The audit is drawn from the verified items, which are no sample
of the rest, so it goes straight to the model. The items in it are not scored.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

import crowdwise as cw
from crowdwise.data.codes import code_gold, code_labels, read_answers
from crowdwise.data.table import Evidence, Gold, Labels
from crowdwise.models.classes.dependent import fit_dependent
from crowdwise.models.ticks.cells import one_option
from crowdwise.models.ticks.inference import fit_ticks
from crowdwise.models.ticks.majority import fit_ticks_majority
from crowdwise.tasks import task_named

AUDITED, DRAWS = 100, 20
TICKS = task_named("ticks")


def read(folder: Path) -> tuple[Evidence, Gold]:
    labels, truth = cw.read_labels(folder / "labels.csv"), cw.read_gold(folder / "truth.csv")
    task, ids = TICKS.admitting(labels["label"], "labels"), pd.Index(labels["item"].unique())
    coded = code_labels(read_answers(labels), ids, task)
    return Evidence(np.zeros((len(ids), 0)), coded, Gold(), task.n_classes), code_gold(truth, ids, task)


def contestants(evidence: Evidence) -> Iterator[tuple[str, np.ndarray]]:
    options = [one_option(evidence, option) for option in range(evidence.n_classes)]
    yield "crowdwise", fit_ticks(evidence).consensus()
    yield "majority", (votes := fit_ticks_majority(evidence).consensus())
    yield "any tick", 1.0 * (votes > 0)
    yield "classes, by option", np.column_stack([fit_dependent(one).consensus()[:, 1] for one in options])
    if find_spec("crowdkit"):
        from crowdkit.aggregation import DawidSkene

        table = pd.DataFrame({"task": evidence.labels.item, "worker": evidence.labels.annotator})
        each = (DawidSkene(100).fit_predict(table.assign(label=one.labels.value)) for one in options)
        yield "Dawid-Skene, by option", np.column_stack([one.sort_index() for one in each]).astype(float)


def audited(evidence: Evidence, truth: Gold) -> Iterator[dict[str, float]]:
    for seed in range(DRAWS):
        drawn = np.random.default_rng(seed).permutation(len(truth)) < AUDITED
        audit, rest = replace(truth.select(drawn), drawn=truth.item[drawn]), truth.select(~drawn)
        yield TICKS.errors(fit_ticks(replace(evidence, gold=audit)).consensus()[rest.item], rest.value)


def bonuses(evidence: Evidence) -> pd.Series:
    """The mean share of the bonus. Five simulated shirkers of each kind label 100 items each."""
    labels, rng, shape = evidence.labels, np.random.default_rng(0), (500, evidence.n_classes)
    shares = labels.value.mean(axis=0)
    shirkers = {
        "everything": np.ones(shape),
        "nothing": np.zeros(shape),
        "the commonest": np.tile(shares == shares.max(), (500, 1)),
        "a coin for each": rng.random(shape) < 0.5,
        "another item's answer": rng.choice(labels.value, 500),
    }
    kinds = np.repeat(list(shirkers), 5)
    joined = Labels(
        np.concatenate([labels.item, *(rng.choice(labels.n_items, 100, replace=False) for _ in kinds)]),
        np.append(labels.annotator, labels.n_annotators + np.arange(len(kinds)).repeat(100)),
        np.concatenate([labels.value, *shirkers.values()]),
        labels.n_items,
        labels.n_annotators + len(kinds),
    )
    found = TICKS.assess(
        "default", replace(evidence, labels=joined), TICKS.band, np.ones(len(joined), bool), rng
    )
    real = np.where(labels.per_annotator() >= 30, "volunteers with 30 labels or more", "other volunteers")
    return pd.Series(found.share).groupby(np.append(real, kinds)).mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    for name in ("urban_sounds", "urban_sounds_fine"):
        evidence, truth = read(parser.parse_args().data / name)
        scores = {who: TICKS.errors(found[truth.item], truth.value) for who, found in contestants(evidence)}
        draws = pd.DataFrame(audited(evidence, truth)).agg(["mean", "min", "max"]).add_prefix("audited, ", 0)
        tables = pd.concat([pd.DataFrame(scores).T, draws]), bonuses(evidence)
        print(name, *(table.round(3).to_string() for table in tables), "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
