"""The loop that fits the annotators' levels, the lookalikes and the classes' means."""

from dataclasses import dataclass, replace

import numpy as np

from crowdwise.data.table import Evidence, Floats, Gold, distinct, total
from crowdwise.models.classes.blocs import Blocs, find_blocs
from crowdwise.models.classes.confidence import shifts
from crowdwise.models.classes.habits import concentration, expected_skill, mixture_shares
from crowdwise.models.classes.votes import Votes, normalised
from crowdwise.models.many_classes.candidates import Candidates
from crowdwise.models.many_classes.levels import FIRST_SHARES, GUESSED, KNOWN, LURES, MIXES
from crowdwise.models.many_classes.lookalikes import lure_chances
from crowdwise.models.many_classes.means import by_means, by_shares
from crowdwise.models.many_classes.messages import Expected, heard, left_out, with_gold
from crowdwise.models.many_classes.posterior import ManyPosterior
from crowdwise.models.many_classes.shares import smoothed
from crowdwise.models.posterior import Report

MOST_ROUNDS, TOLERANCE, DAMPING = 50, 5e-3, 0.2
"""The fit has settled when a round moves the items' probabilities by less, in root mean square."""
WITH_FEATURES = (2, 4)
"""The rounds after which the classes' means are fitted."""
CONFORMITY, FIRST_CONFORMITY = np.array([1.0, 30.0, 3000.0]), np.array([0.1, 0.2, 0.7])
"""Concentrations of an annotator's guess around the crowd's, and their expected shares among annotators."""
FOLDED = 16
"""Blocs are sought with the classes dealt into so many. Who errs together does so there too."""


@dataclass(frozen=True)
class Crowd:
    """`skill` is levels x annotators. `guessed` is each vote's share as a guess."""

    shares: Floats
    skill: Floats
    conformity: Floats
    guessed: Floats


def fit_many(evidence: Evidence, dependent: bool = True, suspicion: Gold | None = None) -> ManyPosterior:
    """Unless `dependent`, no blocs are sought, and confidences are ignored. Blocs are judged by the trusted
    answers in `suspicion`, or else by all."""
    votes, blocs = Votes.of(evidence), Blocs.none(evidence.labels.n_annotators)
    if dependent:
        blocs = _blocs(replace(evidence, gold=evidence.gold if suspicion is None else suspicion))
    votes, size = blocs.applied(votes), votes.n_annotators
    candidates, width = Candidates.of(votes), evidence.features.shape[1]
    weight = _weights(votes, blocs)
    crowd = Crowd(
        FIRST_SHARES, np.tile(FIRST_SHARES[:, None], size), np.full(size, CONFORMITY[1]), votes.share
    )
    first = np.maximum(_guess(votes, crowd.guessed, crowd.conformity), 1 / votes.n_classes)
    messages = weight * _messages((MIXES @ FIRST_SHARES)[:, None], first)
    beliefs = candidates.sums(votes.item, votes.say * (1 - first), len(votes.seen))
    beliefs = np.vstack([beliefs, np.full(len(votes.seen), 0.3)]) / (beliefs.sum(axis=0) + 0.3)
    pairs, by_features = np.zeros((len(candidates.classes), *candidates.classes.shape)), None
    rounds, settled = 0, False
    while not settled and rounds < MOST_ROUNDS:
        rounds += 1
        prevalence, shares = _shares(votes, candidates, beliefs)
        prior = shares if by_features is None else by_features
        expected = Expected(prior, lure_chances(candidates.classes, pairs, prevalence), shares[:-1])
        others = left_out(votes, candidates, expected, messages)
        crowd, chances, blind, fresh = _judged(votes, crowd, others, shares, candidates)
        messages = np.log(DAMPING * np.exp(messages) + (1 - DAMPING) * np.exp(weight * fresh))
        joint = with_gold(expected, votes.truth).joint(heard(votes, candidates, messages))
        before, beliefs, pairs = beliefs, joint.sum(axis=1), joint[:-1, :-1]
        settled = np.sum((beliefs - before) ** 2) <= TOLERANCE**2 * len(votes.seen)
        if width and len(votes.seen) and rounds in WITH_FEATURES:
            likelihood = beliefs / np.maximum(prior, 1e-300)
            predictor, by_features = by_means(
                evidence.features[votes.seen], candidates.classes, beliefs, likelihood, shares, prevalence
            )
        settled &= not width or not len(votes.seen) or rounds > WITH_FEATURES[-1]
    if by_features is None:
        predictor = by_shares(prevalence, width)
    worth = None
    if dependent and evidence.labels.confidence is not None:
        right = (MIXES[KNOWN] @ crowd.skill)[votes.annotator]
        usual = np.where(candidates.slot < len(pairs), expected.prior[candidates.slot, votes.item], 1)
        shift, worth = shifts(evidence, votes, votes.annotator, right, others[0], usual)
        messages = messages + np.outer([1, 0], shift)
    said, report = heard(votes, candidates, messages), Report(bool(settled), rounds)
    return ManyPosterior(
        evidence=evidence,
        votes=votes,
        blocs=blocs,
        candidates=candidates,
        predictor=predictor,
        prevalence=prevalence,
        prior=expected.prior,
        heard=expected.joint(said).sum(axis=1),
        others=others,
        chances=chances,
        blind=blind,
        skill=crowd.skill,
        worth=worth,
        settling=report,
    )


def _blocs(evidence: Evidence) -> Blocs:
    """The classes are dealt out from the commonest, so that their names play little part."""
    labels, gold = evidence.labels, evidence.gold
    count = np.bincount(labels.value.astype(np.int64), minlength=evidence.n_classes)
    fold = 1.0 * (np.argsort(np.argsort(-count, kind="stable")) % FOLDED)
    labels, gold = (replace(one, value=fold[one.value.astype(np.int64)]) for one in (labels, gold))
    return find_blocs(Votes.of(replace(evidence, labels=labels, gold=gold, n_classes=FOLDED)), gold)


def _weights(votes: Votes, blocs: Blocs) -> Floats:
    """Members of a bloc who give the same answer count as fewer. Merely to name a class among so many is
    news, so a voice that names several is not split among them."""
    if not blocs.number.any():
        return np.ones(len(votes))
    _, same, count = distinct(votes.voice.astype(np.int64) * votes.n_classes + votes.answer)
    return 1 / (1 + (count[same] - 1) * blocs.dependence[blocs.number[votes.annotator]])


def _shares(votes: Votes, candidates: Candidates, beliefs: Floats) -> tuple[Floats, Floats]:
    """Of all the classes, and of each item's candidates and the rest among the other items."""
    counts = smoothed(candidates.per_class(beliefs[:-1], votes.n_classes))
    named = np.maximum(candidates.of_classes(counts) - beliefs[:-1], 0) / (
        counts.sum() - beliefs[:-1].sum(axis=0)
    )
    return counts / counts.sum(), np.vstack([named, np.maximum(1 - named.sum(axis=0), 1e-9)])


def _guess(votes: Votes, guessed: Floats, conformity: Floats) -> Floats:
    """The chance of each vote as a guess, learned without it. In the crowd's guess, nobody has more than one
    say for a class."""
    cell = np.cumsum(np.diff(votes.cell, prepend=-1) > 0) - 1
    own = total(cell, guessed, 0)[cell]
    counts = smoothed(total(votes.answer, guessed / np.maximum(own, 1), votes.n_classes))
    crowd = (counts[votes.answer] - np.minimum(own, 1)) / counts.sum()
    weight = conformity[votes.annotator]
    found = np.maximum(own - guessed, 0) + weight * crowd
    return found / (total(votes.annotator, guessed, 0)[votes.annotator] - guessed + weight)


def _messages(mix: Floats, guess: Floats) -> Floats:
    """What a vote adds to the log odds of its answer, as the class and as the lure."""
    return np.log1p(mix[:GUESSED] / (mix[GUESSED] * guess))


def _judged(
    votes: Votes, crowd: Crowd, others: Floats, shares: Floats, candidates: Candidates
) -> tuple[Crowd, Floats, Floats, Floats]:
    """Also each vote's chances under the three ways of answering, what those are divided by, and its
    messages.

    A vote that stands alone is judged only by what the features add to how common its answer is.
    """
    guess, alone = _guess(votes, crowd.guessed, crowd.conformity), votes.alone
    chances, blind = np.vstack([others[:2], guess]), np.ones((3, len(votes)))
    usual = shares[candidates.slot[alone], votes.item[alone]]
    chances[1, alone] = usual
    blind[:, alone] = usual, usual, guess[alone]
    prior, mix = np.log(crowd.shares)[:, None], np.empty((3, len(votes)))
    if votes.elsewhere is not None:
        by_knows = crowd.shares.reshape(-1, len(LURES)).sum(axis=1)
        prior = prior + np.repeat(
            expected_skill(votes, by_knows) - np.log(by_knows)[:, None], len(LURES), axis=0
        )

    def likelihood(entries: slice) -> Floats:
        return (MIXES.T @ chances[:, entries]) / (MIXES.T @ blind[:, entries])

    fits = np.zeros(crowd.skill.shape)
    for block in votes.blocks():
        logs = np.log(likelihood(block.entries)) * votes.share[block.entries]
        fits[:, block.annotators.keys] += block.annotators.sums(logs)
    skill = normalised(prior + fits)
    for block in votes.blocks():
        own, parts = likelihood(block.entries), np.flatnonzero(votes.share[block.entries] < 1)
        own[:, parts] **= votes.share[block.entries][parts]
        weights = MIXES @ (block.annotators.spread(skill[:, block.annotators.keys], np.float64) / own)
        mix[:, block.entries] = weights / weights.sum(axis=0)

    rest = np.einsum("al,al->l", mix[:GUESSED], chances[:GUESSED])
    tried = [_guess(votes, crowd.guessed, np.full(votes.n_annotators, level)) for level in CONFORMITY]
    fits = votes.per_annotator(np.log(rest + mix[GUESSED] * tried) * votes.share)
    conformity = concentration(fits, CONFORMITY, FIRST_CONFORMITY)
    guessed = votes.share * mix[GUESSED] * guess / (rest + mix[GUESSED] * guess)
    levels = mixture_shares(skill / crowd.shares[:, None], crowd.shares, FIRST_SHARES)
    return Crowd(levels, skill, conformity, guessed), chances, blind, _messages(mix, guess)
