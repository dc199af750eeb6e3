"""The figures of docs/evaluation/classes.md for crowds whose members share mistakes, without features.

python benchmarks/shared_mistakes.py --data DATA [real] [others] [judges] [tiers] [speed] [--no-peers]

The peers need the extra `peers`.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from crowdwise import CrowdClassifier
from crowdwise.assurance.sample import audit_order
from crowdwise.assurance.shares import class_shares
from crowdwise.data.table import Evidence, Floats, Gold, Ints, Labels
from crowdwise.experiments.blocs import evidence_from, noisy, people_and_judges, three_tiers
from crowdwise.models.classes.dependent import fit_dependent
from crowdwise.models.classes.inference import fit_classes
from crowdwise.models.posterior import Model
from crowdwise.tasks import task_named

Row = dict[str, object]
TASK = task_named("class")
TWELVE = (
    *("dog", "labelme", "web", "product", "relevance", "tweet_sentiment", "zencrowd", "music_genre"),
    *("evergreen", "sentiment_polarity", "party_tweets", "llmjudge"),
)
OTHERS = ("cifar10n", "cebab_stars", "pac_misinfo", "pac_stance")
"""These had no part in the design."""
AUDIT, DRAWS = 100, 20


@dataclass(frozen=True)
class Crowd:
    """`known` lists the labelled items that have a truth. Elsewhere `truth` is −1."""

    evidence: Evidence
    truth: Ints

    @property
    def known(self) -> Ints:
        return np.flatnonzero(self.truth >= 0)

    def accuracy(self, beliefs: Floats, items: Ints) -> float:
        """With ties broken at random, on average."""
        best = beliefs[items] >= beliefs[items].max(axis=1, keepdims=True) - 1e-12
        return float(np.mean(best[np.arange(len(items)), self.truth[items]] / best.sum(axis=1)))

    def claimed_error(self, beliefs: Floats, items: Ints) -> float:
        return float(1 - beliefs[items].max(axis=1).mean())

    def with_audit(self) -> Evidence:
        drawn = np.sort(np.random.default_rng(0).choice(self.known, AUDIT, replace=False))
        return replace(self.evidence, gold=Gold(drawn, 1.0 * self.truth[drawn], drawn))


def read(folder: Path) -> Crowd:
    table = pd.read_csv(folder / "labels.csv", dtype=str)
    truth = pd.read_csv(folder / "truth.csv", dtype=str, index_col="item")["truth"]
    (item, items), (annotator, annotators) = pd.factorize(table["item"]), pd.factorize(table["annotator"])
    answer, classes = pd.factorize(table["label"], sort=True)
    labels = Labels(item, annotator, 1.0 * answer, len(items), len(annotators))
    evidence = Evidence(np.empty((len(items), 0)), labels, n_classes=len(classes))
    return Crowd(evidence, classes.get_indexer(truth.reindex(items)))


def vote(evidence: Evidence) -> Floats:
    counts = np.zeros((evidence.labels.n_items, evidence.n_classes))
    np.add.at(counts, (evidence.labels.item, evidence.labels.value.astype(int)), 1)
    return counts / counts.sum(axis=1, keepdims=True)


def long_form(labels: Labels) -> pd.DataFrame:
    return pd.DataFrame({"task": labels.item, "worker": labels.annotator, "label": labels.value.astype(int)})


def dawid_skene(evidence: Evidence) -> Floats:
    from crowdkit.aggregation import DawidSkene

    return np.eye(evidence.n_classes)[DawidSkene().fit_predict(long_form(evidence.labels)).sort_index()]


def mace(evidence: Evidence) -> Floats:
    from crowdkit.aggregation import MACE

    return np.eye(evidence.n_classes)[MACE().fit_predict(long_form(evidence.labels)).sort_index()]


def crowdlab(evidence: Evidence) -> Floats:
    """With no features, its classifier is the classes' overall shares."""
    from cleanlab.multiannotator import get_label_quality_multiannotator

    matrix = long_form(evidence.labels).pivot_table("label", "task", "worker", aggfunc="first")
    shares = np.tile(vote(evidence).mean(axis=0), (len(matrix), 1))
    with redirect_stdout(None):
        found = get_label_quality_multiannotator(
            matrix, shares, return_detailed_quality=False, return_annotator_stats=False, verbose=False
        )
    return np.eye(evidence.n_classes)[found["label_quality"]["consensus_label"].to_numpy(int)]


PEERS: dict[str, Callable[[Evidence], Floats]] = {
    "Dawid-Skene": dawid_skene,
    "MACE": mace,
    "CROWDLAB": crowdlab,
}


def unaudited(crowd: Crowd, peers: bool) -> Row:
    evidence, known = crowd.evidence, crowd.known
    rivals = {"vote": vote, **(PEERS if peers and evidence.labels.n_annotators > 1 else {})}
    row: Row = {name: crowd.accuracy(method(evidence), known) for name, method in rivals.items()}
    for name, model in (("independent", fit_classes), ("default", fit_dependent)):
        beliefs = model(evidence).consensus()
        row |= {name: crowd.accuracy(beliefs, known), f"{name} claims": crowd.claimed_error(beliefs, known)}
    return row | {"real error": 1 - crowd.accuracy(beliefs, known)}


def audited(crowd: Crowd, draws: int) -> Row:
    """Through the public estimator, with the top of to_audit.csv filled in under each of `draws` seeds.

    Only the items that have a truth take part, or the real error and shares would be unknown.
    """
    if len(crowd.known) < 2 * AUDIT:
        return {}
    labels = long_form(crowd.evidence.labels).loc[lambda table: table["task"].isin(crowd.known)]
    truth = pd.Series(crowd.truth[crowd.known], crowd.known)
    before = CrowdClassifier().fit(None, labels).consensus_["estimate"][truth.index] == truth
    return dict(pd.DataFrame(one_audit(labels, truth, before, seed) for seed in range(draws)).mean())


def one_audit(labels: pd.DataFrame, truth: pd.Series, before: pd.Series, seed: int) -> Row:
    """The accuracy is on the other items, and the gain is over the same items `before` the audit.

    The shares' width is set against the audit's alone: by the same kind of interval, and by Wilson's.
    """
    drawn = audit_order(truth.index, seed)[:AUDIT]
    audit = truth.iloc[drawn]
    model = CrowdClassifier(random_state=seed).fit(None, labels, audit=audit)
    right, error, shares = model.consensus_["estimate"][truth.index] == truth, model.error_, model.shares_
    real = truth.value_counts(normalize=True).reindex(shares.index, fill_value=0)
    no_model = np.zeros((len(truth), len(shares)))
    alone = class_shares(no_model, drawn, audit.to_numpy(float), np.ones(AUDIT, bool))
    wilson = [binomtest((audit == name).sum(), AUDIT).proportion_ci(method="wilson") for name in shares.index]
    width = (shares["high"] - shares["low"]).mean()
    return {
        "audited": right.drop(audit.index).mean(),
        "gain": right.drop(audit.index).mean() - before.drop(audit.index).mean(),
        "then measured": error.estimate,
        "then real": (~right).mean(),
        "error held": float(error.low <= (~right).mean() <= error.high),
        "shares held": real.between(shares["low"], shares["high"]).mean(),
        "width / alone": width / np.mean(alone.high - alone.low),
        "width / Wilson": width / np.ptp(wilson, axis=1).mean(),
    }


def table(options: argparse.Namespace, names: tuple[str, ...]) -> Iterator[Row]:
    rows = []
    for name in options.crowds or names:
        crowd = read(options.data / name)
        rows.append(unaudited(crowd, not options.no_peers) | audited(crowd, options.draws))
        yield {"crowd": name, **rows[-1]}
    yield {"crowd": "mean", **pd.DataFrame(rows).mean()}


def real(options: argparse.Namespace) -> Iterator[Row]:
    return table(options, TWELVE)


def others(options: argparse.Namespace) -> Iterator[Row]:
    return table(options, OTHERS)


def bonus(evidence: Evidence) -> Floats:
    unpaid = np.ones(len(evidence.labels), bool)
    return TASK.pay_rules["default"](evidence, TASK.band, unpaid, np.random.default_rng(0)).share


def judges(options: argparse.Namespace) -> Iterator[Row]:
    """Three people and some copies of a judge, on 1,000 items."""

    def scores(count: int, seed: int) -> Row:
        columns, truth = people_and_judges(count, seed=seed)
        crowd = Crowd(evidence_from(columns, truth), truth)
        return unaudited(crowd, peers=False) | {"people's bonus": bonus(crowd.evidence)[:3].mean()}

    for count in (0, 1, 5, 9):
        yield {"judges": count, **pd.DataFrame(scores(count, s) for s in range(options.draws)).mean()}


def tiers(options: argparse.Namespace) -> Iterator[Row]:
    """Three judges label 2,000 items, and two contractors a random share of them."""

    def scores(share: float, audit: int, seed: int) -> Row:
        (columns, truth), rng = three_tiers(seed=seed), np.random.default_rng([1, seed])
        asked, order = rng.random(len(truth)) < share, rng.permutation(len(truth))
        columns[3:] = [np.where(asked, column, -1) for column in columns[3:]]
        crowd, rest = Crowd(evidence_from(columns, truth, order[:audit]), truth), order[audit:]
        posterior, (a, b, c, d, e) = fit_dependent(crowd.evidence), np.array(columns)[:, rest]
        beliefs, opposed = posterior.consensus(), (a == b) & (b == c) & (c != d) & (d == e) & (d >= 0)
        return {
            "bloc found": 1.0 * (posterior.blocs.number.tolist() == [1, 1, 1, 0, 0]),
            "contractors win": np.mean(beliefs[rest].argmax(1)[opposed] == d[opposed]) if share else np.nan,
            "claims": crowd.claimed_error(beliefs, rest),
            "real error": 1 - crowd.accuracy(beliefs, rest),
        }

    for share, audit in product((0, 0.2), (0, 60, 100)):
        found = pd.DataFrame(scores(share, audit, seed) for seed in range(options.draws))
        yield {"contractors' share": share, "audit": audit, **found.mean()}


def seconds(model: Model, evidence: Evidence) -> float:
    """The best of three, for the consensus and the annotators' table."""
    times = []
    for _ in range(3):
        started, posterior = time.process_time(), model(evidence)
        posterior.consensus(), posterior.annotators()
        times.append(time.process_time() - started)
    return min(times)


def independent_crowd(size: int, annotators: int) -> Crowd:
    """Three classes, and three labels an item."""
    rng = np.random.default_rng(0)
    truth, item = rng.integers(3, size=size), np.repeat(np.arange(size), 3)
    who = rng.integers(annotators, size=len(item))
    answer = noisy(truth[item], rng.uniform(0.5, 0.95, annotators)[who], 3, rng)
    labels = Labels(item, who, 1.0 * answer, size, annotators)
    return Crowd(Evidence(np.empty((size, 0)), labels, n_classes=3), truth)


def speed(options: argparse.Namespace) -> Iterator[Row]:
    """The default's time over that of the independent model."""
    crowds = {name: read(options.data / name) for name in options.crowds or TWELVE}
    for size, annotators in ((200, 8), (100_000, 100), (100_000, 2000)):
        crowds[f"simulated, {3 * size:,} labels by {annotators:,}"] = independent_crowd(size, annotators)
    for name, crowd in crowds.items():
        plain, with_audit = crowd.evidence, crowd.with_audit()
        usual = seconds(fit_classes, plain)
        yield {
            "crowd": name,
            "seconds": usual,
            "times": seconds(fit_dependent, plain) / usual,
            "with an audit": seconds(fit_dependent, with_audit) / seconds(fit_classes, with_audit),
        }


def main() -> None:
    parts = {part.__name__: part for part in (real, others, judges, tiers, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--crowds", nargs="+", help="in place of the usual ones")
    parser.add_argument("--draws", type=int, default=DRAWS)
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    for name in options.parts:
        found = pd.DataFrame(parts[name](options))
        print(f"\n{name}\n{found.round(4).to_string(index=False, na_rep='')}", flush=True)


if __name__ == "__main__":
    main()
