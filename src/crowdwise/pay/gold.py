"""Which checks on gold are unfair, because the owner picked the items where the crowd had trouble.

Careful people fail such gold as often as accomplices do, so it says nothing of how often anyone is right.
"""

import numpy as np

from crowdwise.data.table import Bools, Evidence, Floats, distinct, total

BY_CHANCE = 0.01
"""How often gold that was drawn at random is taken for picked, and someone who guesses for a witness."""
FEWEST_SHARED = 10
LEAST_KAPPA = 0.2
"""Of so many items shared with witnesses, less agreement beyond chance than this is none."""


def on_picked_gold(evidence: Evidence) -> Bools:
    """For each label of a class, whether it is on picked gold, and so is checked as if there were none.

    Nobody is excused for whom the gold was not hard: those whose gold items nobody disputes, and those who
    are at odds, on all their items, with the witnesses who pass it. Nor is any label on an audited item.
    """
    labels, gold = evidence.labels, evidence.gold.select(~evidence.gold.audited)
    if not len(gold):
        return np.zeros(len(labels), bool)
    from scipy.stats import binom

    answer, on_gold = labels.value.astype(np.int64), np.isin(labels.item, gold.item)
    classes = max(evidence.n_classes, 2)
    cell = distinct(labels.item * classes + answer)[1]

    def tally(counted: Floats) -> tuple[Floats, Floats]:
        """Of the labels that are counted: how many are like each label, and how many each item has."""
        return total(cell, counted, 0)[cell], total(labels.item, counted, labels.n_items)

    def per_annotator(values: Floats | Bools) -> Floats:
        return total(labels.annotator, values.astype(np.float64), labels.n_annotators)

    (alike, count), is_gold = tally(np.ones(len(labels))), np.isin(np.arange(labels.n_items), gold.item)
    dispute = 1 - total(labels.item, alike - 1, labels.n_items) / np.maximum(count * (count - 1), 1)
    dispute[count < 2] = 0
    if not _higher(dispute[is_gold & (count > 1)], dispute[~is_gold & (count > 1)]):
        return np.zeros(len(labels), bool)

    truth = np.full(labels.n_items, -1)
    truth[gold.item] = gold.value
    right, asked = per_annotator(truth[labels.item] == answer), per_annotator(on_gold)
    lucky = per_annotator(on_gold * np.bincount(truth[is_gold], minlength=classes)[answer] / len(gold))
    witnesses = np.flatnonzero(binom.sf(right - 1, asked, lucky / np.maximum(asked, 1)) < BY_CHANCE)
    alike, witnessed = tally(by_witness := np.isin(labels.annotator, witnesses).astype(np.float64))
    shared = (witnessed[labels.item] > 0) & ~on_gold
    said = alike / np.maximum(witnessed[labels.item], 1)
    usual = total(answer, by_witness, classes) / max(witnessed.sum(), 1)
    agreed, by_chance = (per_annotator(shared * one) for one in (said, usual[answer]))
    met = per_annotator(shared)
    at_odds = (met >= FEWEST_SHARED) & (agreed - by_chance < LEAST_KAPPA * (met - by_chance))
    excused = np.setdiff1d(labels.annotator[on_gold & (dispute[labels.item] > 0)], np.flatnonzero(at_odds))
    return on_gold & np.isin(labels.annotator, excused)


def _higher(these: Floats, others: Floats) -> bool:
    from scipy.stats import mannwhitneyu

    if not len(these) or not len(others):
        return False
    return bool(mannwhitneyu(these, others, alternative="greater", method="asymptotic").pvalue < BY_CHANCE)
