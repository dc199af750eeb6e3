"""How sure each item would be after one more label from each annotator."""

import numpy as np

from crowdwise.data.blocks import slices
from crowdwise.data.table import Beliefs, Floats, Ints
from crowdwise.models.many_classes.ranked import Ranked, ranked
from crowdwise.models.numbers.posterior import NumberPosterior
from crowdwise.planning.information import BlocLabels, Tables, tabled
from crowdwise.planning.variance import VarianceOutlook

BITS, MOST_PANELS = 62, 64
"""Panels of the annotators who labelled most of the audit are tried, the commonest first."""
LEAST_SURE = 0.49
"""No doubt is raised past this, so that no estimate changes."""
MOST_ANSWERS = 8
"""With more classes, each item's least likely answers are taken to change nothing."""


def cautious_beliefs(posterior: Tables) -> Beliefs:
    """The consensus, made less sure where a panel agrees that the audit shows to be wrong more often.

    An item's *panel* is the annotators who labelled it. The audit's items have more labels than the rest, so
    the model cannot learn from them how sure to be of fewer. But they do show how often any part of their
    panel is wrong when it agrees.
    """
    beliefs, labels, gold = posterior.consensus(), posterior.evidence.labels, posterior.evidence.gold
    audit, best, answer = gold.select(gold.audited), beliefs.argmax(axis=1), labels.value.astype(np.int64)
    on_audit = np.isin(labels.item, audit.item)
    busiest = np.argsort(-labels.select(on_audit).per_annotator(), kind="stable")[:BITS]
    bit = np.full(labels.n_annotators, 1 << BITS)
    bit[busiest] = 1 << np.arange(len(busiest))
    panel, said = np.zeros(labels.n_items, np.int64), np.zeros((len(audit), beliefs.shape[1]), np.int64)
    np.bitwise_or.at(panel, labels.item, bit[labels.annotator])
    np.bitwise_or.at(
        said,
        (np.searchsorted(audit.item, labels.item[on_audit]), answer[on_audit]),
        bit[labels.annotator[on_audit]],
    )
    panel[np.append(labels.item[answer != best[labels.item]], gold.item)] = 0
    panels, counts = np.unique(panel[(panel > 0) & (panel < 1 << BITS)], return_counts=True)
    for members in panels[np.argsort(-counts, kind="stable")[:MOST_PANELS]]:
        items, (row, agreed) = np.flatnonzero(panel == members), np.nonzero(said & members == members)
        doubt = np.maximum(1 - beliefs[items, best[items]], 1e-12)
        factor = (np.count_nonzero(agreed != audit.value[row]) + 1) / (len(row) * doubt.mean() + 1)
        raised = np.maximum(np.minimum(factor * doubt, LEAST_SURE), doubt)
        for some in slices(len(items), beliefs.shape[1]):
            beliefs[items[some]] *= (raised / doubt)[some, None]
        beliefs[items, best[items]] = 1 - raised
    return beliefs


def class_doubts_after(posterior: Tables, items: Ints, annotators: Ints) -> list[tuple[Floats, Floats]]:
    """By Bayes' rule. The last answer stands for a label that only echoes its bloc."""
    cautious, view = cautious_beliefs(posterior), tabled(posterior)
    beliefs = (ranked(cautious) if isinstance(view, Ranked) else cautious)[items].T
    heard, found = BlocLabels.of(posterior), []
    doubt, likeliest = 1 - beliefs.max(axis=0), np.argsort(-beliefs, axis=0, kind="stable")[:MOST_ANSWERS]
    for annotator in annotators.tolist():
        table = view.confusion[:, annotator]
        joint = (beliefs * table[:, answer] for answer in likeliest)
        chance, best = np.array([(one.sum(axis=0), one.max(axis=0)) for one in joint]).swapaxes(0, 1)
        news = chance * heard.novelty(items, annotator)
        found.append((np.vstack([news, 1 - news.sum(axis=0)]), np.vstack([1 - best / chance, doubt])))
    return found


def sds_after(posterior: NumberPosterior, items: Ints, annotators: Ints) -> list[Floats]:
    """A label removes its share of the doubt about the crowd's value, and nothing of an error that all
    share."""
    outlook, variance = VarianceOutlook(posterior, "labels"), posterior.consensus()[items, 1] ** 2
    doubt, unit = outlook.doubt(items), posterior.unit * posterior.truth[0][1]
    removable = np.minimum(unit**2 * doubt, variance)
    gains = (doubt * outlook.precision(items, annotator) for annotator in annotators.tolist())
    return [np.sqrt(variance - removable * gain / (1 + gain)) for gain in gains]
