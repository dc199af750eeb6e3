"""With a target there is no one truth, so people are also checked against those who read the task alike."""

from dataclasses import replace

import numpy as np

from crowdwise.data.table import Bools, Evidence, Gold, Ints
from crowdwise.models.classes.inference import fit_classes
from crowdwise.pay.classes import ClassChecks, checks_against

FOLDS = 4
"""A group is split in so many parts, each checked against a fit to the other parts."""


def check_in_groups(evidence: Evidence, group: Ints) -> ClassChecks:
    """Here the features are used, for a group is small and seldom labels an item twice.

    No fit sees a label of the people whom it checks. Someone alone in their group gets no checks.
    """
    labels, classes = evidence.labels, max(evidence.n_classes, 2)
    prevalence = (np.bincount(labels.value.astype(np.int64), minlength=classes) + 1) / (len(labels) + classes)
    beliefs, count = np.tile(prevalence, (len(labels), 1)), labels.per_annotator()
    for name in np.unique(group[count > 0]):
        members = np.flatnonzero((group == name) & (count > 0))
        members = members[np.argsort(-count[members], kind="stable")]
        for fold in range(min(FOLDS, len(members)) if len(members) > 1 else 0):
            judged: Bools = np.isin(labels.annotator, members[fold::FOLDS])
            peers = labels.select(np.isin(labels.annotator, members) & ~judged)
            reading = fit_classes(replace(evidence, labels=peers, gold=Gold(), target=None))
            beliefs[judged] = reading.consensus()[labels.item[judged]]
    support = beliefs[np.arange(len(labels)), labels.value.astype(np.int64)]
    return checks_against(labels, support, np.abs(beliefs - prevalence).sum(axis=1) / 2, prevalence)
