"""Which model a number of classes gets."""

from dataclasses import replace

from crowdwise.data.table import Evidence, Gold
from crowdwise.models.classes.blocs import find_blocs
from crowdwise.models.classes.dependent import fit_dependent
from crowdwise.models.classes.inference import fit_classes, fit_votes
from crowdwise.models.classes.posterior import ClassPosterior
from crowdwise.models.classes.votes import Votes
from crowdwise.models.many_classes.inference import find_folded_blocs, fit_many
from crowdwise.models.many_classes.posterior import ManyPosterior

MOST_FOR_TABLES = 30
"""With more classes, an annotator seldom gives enough labels to fill a confusion table of their own."""
AnyPosterior = ClassPosterior | ManyPosterior


def fit_default(evidence: Evidence) -> AnyPosterior:
    if evidence.n_classes <= MOST_FOR_TABLES:
        return fit_dependent(evidence)
    return fit_many(evidence, find_folded_blocs(evidence))


def fit_independent(evidence: Evidence) -> AnyPosterior:
    if evidence.n_classes <= MOST_FOR_TABLES:
        return fit_classes(evidence)
    return fit_many(_without_confidence(evidence))


def fit_labels_alone(evidence: Evidence) -> AnyPosterior:
    """With no features or confidences, and with only the blocs that the labels show."""
    plain = replace(_without_confidence(evidence), features=evidence.features[:, :0])
    unaudited = Gold(evidence.gold.item, evidence.gold.value)
    if evidence.n_classes > MOST_FOR_TABLES:
        return fit_many(plain, find_folded_blocs(replace(plain, gold=unaudited)))
    votes = Votes.of(plain)
    return fit_votes(plain, find_blocs(votes, unaudited).applied(votes))


def _without_confidence(evidence: Evidence) -> Evidence:
    return replace(evidence, labels=replace(evidence.labels, confidence=None))
