"""The loop that fits the annotators' levels, the lookalikes and the classes' means."""

from dataclasses import replace

import numpy as np

from crowdwise.data.table import Evidence, Floats, distinct
from crowdwise.errors import InputError
from crowdwise.models.classes.blocs import Blocs, find_blocs
from crowdwise.models.classes.confidence import shifts
from crowdwise.models.classes.votes import Votes
from crowdwise.models.many_classes.candidates import Candidates
from crowdwise.models.many_classes.crowd import Crowd
from crowdwise.models.many_classes.levels import KNOWN, MIXES
from crowdwise.models.many_classes.lookalikes import lure_chances
from crowdwise.models.many_classes.means import by_means, by_shares
from crowdwise.models.many_classes.messages import Expected, believed, heard, left_out
from crowdwise.models.many_classes.posterior import ManyPosterior
from crowdwise.models.many_classes.shares import smoothed

MOST_ROUNDS, TOLERANCE, DAMPING = 50, 5e-3, 0.2
"""The fit has settled when a round moves the items' probabilities by less, in root mean square."""
MOST_CELLS = 2 * 10**9
"""Items x classes. The consensus has a probability for each."""
UNNAMED = 0.3
"""The votes that all the classes which nobody named start with, on each item."""
WITH_FEATURES = (2, 4)
"""The rounds after which the classes' means are fitted."""
FOLDED = 16
"""Blocs are sought with the classes dealt into so many. Who errs together does so there too."""


def fit_many(evidence: Evidence, blocs: Blocs | None = None) -> ManyPosterior:
    if (cells := len(evidence.features) * evidence.n_classes) > MOST_CELLS:
        raise InputError(
            f"{len(evidence.features):,} items with {evidence.n_classes:,} classes would take "
            f"{8 * cells / 1e9:.0f} GB for their "
            f"probabilities. Work on at most {MOST_CELLS // evidence.n_classes:,} items at a time."
        )
    blocs = blocs or Blocs.none(evidence.labels.n_annotators)
    votes = blocs.applied(Votes.of(evidence))
    candidates, crowd, weight = Candidates.of(votes), Crowd.first(votes), _weights(votes, blocs)
    messages, features = weight * crowd.messages, evidence.features[votes.seen]
    beliefs = candidates.sums(votes.item, votes.say * -np.expm1(-crowd.messages[KNOWN]), len(votes.seen))
    beliefs = np.vstack([beliefs, np.full(len(votes.seen), UNNAMED)]) / (beliefs.sum(axis=0) + UNNAMED)
    pairs, lift = np.zeros((len(candidates.classes), *candidates.classes.shape)), np.ones(1)
    rounds, settled = 0, False
    while not settled and rounds < MOST_ROUNDS:
        rounds += 1
        prevalence, shares = _shares(votes, candidates, beliefs)
        prior = shares * lift / np.sum(shares * lift, axis=0)
        expected = Expected(prior, lure_chances(candidates.classes, pairs, prevalence), shares[:-1])
        others = left_out(votes, candidates, expected, messages)
        crowd = crowd.updated(votes, others, shares[candidates.slot, votes.item])
        messages = np.log(DAMPING * np.exp(messages) + (1 - DAMPING) * np.exp(weight * crowd.messages))
        before, (beliefs, pairs) = (
            beliefs,
            believed(expected, votes.truth, heard(votes, candidates, messages)),
        )
        settled = bool(np.sum((beliefs - before) ** 2) <= TOLERANCE**2 * len(votes.seen))
        if features.size and rounds in WITH_FEATURES:
            likelihood = beliefs / np.maximum(prior, 1e-300)
            predictor, by_features = by_means(
                features, candidates.classes, beliefs, likelihood, shares, prevalence
            )
            lift = by_features / np.maximum(shares, 1e-300)
        settled &= not features.size or rounds > WITH_FEATURES[-1]
    if not features.size:
        predictor = by_shares(prevalence, features.shape[1])
    worth = None
    if evidence.labels.confidence is not None:
        right, usual = (MIXES[KNOWN] @ crowd.skill)[votes.annotator], prior[candidates.slot, votes.item]
        shift, worth = shifts(evidence, votes, votes.annotator, right, others[KNOWN], usual)
        messages = messages + np.outer([1, 0], shift)
    without_gold = believed(expected, np.full_like(votes.truth, -1), heard(votes, candidates, messages))[0]
    return ManyPosterior(
        evidence,
        votes,
        blocs,
        candidates,
        crowd,
        predictor,
        prevalence,
        prior,
        without_gold,
        others,
        worth,
        settled,
        rounds,
    )


def find_folded_blocs(evidence: Evidence) -> Blocs:
    """The classes are dealt out from the commonest, so that their names play little part."""
    labels, gold = evidence.labels, evidence.gold
    count = np.bincount(labels.value.astype(np.int64), minlength=evidence.n_classes)
    fold = (np.argsort(np.argsort(-count, kind="stable")) % FOLDED).astype(np.float64)
    labels = replace(labels, value=fold[labels.value.astype(np.int64)])
    gold = replace(gold, value=fold[gold.value.astype(np.int64)])
    return find_blocs(Votes.of(replace(evidence, labels=labels, gold=gold, n_classes=FOLDED)), gold)


def _weights(votes: Votes, blocs: Blocs) -> Floats:
    """Members of a bloc who give the same answer count as fewer. Merely to name a class among so many is
    news, so a voice that names several is not split among them."""
    if not blocs.number.any():
        return np.ones(len(votes))
    _, same, count = distinct(votes.voice.astype(np.int64) * votes.n_classes + votes.answer)
    return 1 / (1 + (count[same] - 1) * blocs.dependence[blocs.number[votes.annotator]])


def _shares(votes: Votes, candidates: Candidates, beliefs: Floats) -> tuple[Floats, Floats]:
    """Of all the classes, and of each item's candidates and the rest among the other items.

    An item with a lone vote counts by that vote, or the commonest class would feed on its own prior. It
    counts for less if its author nearly always says the same.
    """
    beliefs = beliefs.copy()
    beliefs[:, votes.item[votes.alone]] = 0
    lone = votes.variety[votes.annotator[votes.alone]] * votes.share[votes.alone]
    beliefs[candidates.slot[votes.alone], votes.item[votes.alone]] = lone
    counts = smoothed(candidates.per_class(beliefs[:-1], votes.n_classes))
    named = np.maximum(candidates.of_classes(counts) - beliefs[:-1], 0) / (
        counts.sum() - beliefs[:-1].sum(axis=0)
    )
    return counts / counts.sum(), np.vstack([named, np.maximum(1 - named.sum(axis=0), 1e-9)])
