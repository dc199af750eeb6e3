"""One pass over the annotators: each is judged by the others, and then says what their votes mean."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from crowdwise.data.table import Floats, picked
from crowdwise.models.classes.habits import (
    CONFORMITY,
    FIRMNESS,
    FIRST_CONFORMITY,
    FIRST_FIRMNESS,
    FIRST_SHARES,
    GUESS,
    MIXES,
    USUAL,
    USUAL_WEIGHT,
    Habits,
    concentration,
    expected_confusion,
    expected_skill,
    mixture_shares,
)
from crowdwise.models.classes.messages import Look, Messages, Scene, Stored
from crowdwise.models.classes.teams import Block
from crowdwise.models.classes.votes import LARGE, Votes, normalised

DAMPING = 0.2
"""The share of each old message that is kept, which stops two annotators from trading places for ever."""


@dataclass(frozen=True)
class Judged:
    """`skill` is the posterior of the block's annotators, and `mix` the anchors' weights without each
    vote."""

    look: Look
    skill: Floats
    mix: Floats


def judged(looks: list[Look], prior: Floats) -> Iterator[Judged]:
    """For the blocks of one team. The log `prior` has a column for every annotator, or one for all."""
    annotators, real = looks[0].block.annotators, looks[0].chances.dtype.type
    fits = prior if prior.shape[1] == 1 else prior[:, annotators.keys]
    for look in looks:
        likelihood = look.likelihood(MIXES)
        fits = fits + look.block.annotators.sums(np.log(likelihood))
    skill = normalised(fits)
    for look in reversed(looks):
        likelihood = likelihood if look is looks[-1] else look.likelihood(MIXES)
        without = look.block.annotators.spread(
            np.maximum(skill, 1e-20) if real is np.float32 else skill, real
        )
        without /= likelihood
        mix = MIXES.astype(real) @ without
        mix /= mix.sum(axis=0)
        yield Judged(look, skill, mix)


def _everyone(scene: Scene) -> Iterator[Judged]:
    prior = expected_skill(scene.votes, scene.habits.shares)
    for team in scene.votes.teams:
        yield from judged(list(map(scene.look, team)), prior)


def first_messages(votes: Votes) -> Messages:
    """Annotators start out judged by gold alone, which can then overrule a majority that is backwards."""
    habits, messages = Habits.first(votes), Messages.first(votes)
    voices = np.zeros((votes.n_classes, votes.voice.max(initial=0) + 1), votes.real)
    even = np.broadcast_to(np.ones(1, votes.real), (votes.n_classes, len(votes)))
    scene = Scene(votes, habits, even, messages.guessed, voices, votes.gold.astype(votes.real))
    prior, has_gold = expected_skill(votes, habits.shares), votes.has_gold
    for team in votes.teams:
        looks = list(map(scene.look, team))
        by_gold = [
            replace(
                look,
                chances=np.where(has_gold[votes.item[look.block.entries]], look.chances, 1),
                alone=look.alone[:0],
            )
            for look in looks
        ]
        for look, one in zip(reversed(looks), judged(by_gold, prior), strict=True):
            messages.chance[:, look.block.entries] = look.path(one.mix)
    return messages


def from_tables(votes: Votes, tables: Floats) -> Messages:
    """Messages that start from a table for each annotator."""
    messages, flat = Messages.first(votes), tables.reshape(len(tables), -1)
    for block in votes.blocks():
        messages.chance[:, block.entries] = block.cells.spread(flat[:, block.cells.keys], votes.real)
    return messages


def counted(votes: Votes, habits: Habits, messages: Messages, beliefs: Floats) -> Habits:
    """The `habits` of a sample, with the counts of all the votes by these `beliefs` about their items."""
    mix, classes, real = MIXES @ habits.skill, votes.n_classes, votes.real
    guess = habits.guesses(votes)
    by_guess = (mix[GUESS][:, None] * guess / habits.tables(mix, guess)).reshape(classes, -1)
    guessed, believed = np.zeros(guess.size), np.zeros((classes, guess.size))
    for block in votes.blocks():
        belief = picked(beliefs, votes.item[block.entries])
        if votes.is_split:
            belief *= votes.share[block.entries]
        as_guess = np.einsum("kl,kl->l", belief, block.cells.spread(by_guess[:, block.cells.keys], real))
        _store(block, messages.believed, belief, believed)
        _store(block, messages.guessed, as_guess, guessed)
    return replace(
        habits, guessed=guessed.reshape(guess.shape), believed=believed.reshape(classes, -1, classes)
    )


@dataclass(frozen=True)
class _OwnTable:
    """For each true class and vote: its chance on the `path`, and of the annotator's other votes on that
    class, how many are `alike` and how many they are `among`."""

    path: Floats
    alike: Floats
    among: Floats

    def chance(self, firmness: Floats | float) -> Floats:
        chance = firmness * self.path
        chance += self.alike
        chance /= firmness + self.among
        return chance


def _own_tables(
    scene: Scene, messages: Messages, everyone: Iterable[Judged]
) -> Iterator[tuple[Judged, _OwnTable]]:
    counts, real = scene.habits.believed, scene.votes.real
    cells, sums = counts.reshape(len(counts), -1), counts.sum(axis=2)
    for one in everyone:
        block = one.look.block
        own = messages.believed[:, block.entries]
        alike = block.cells.spread(cells[:, block.cells.keys], real)
        among = block.annotators.spread(sums[:, block.annotators.keys], real)
        alike -= own
        among -= own
        yield one, _OwnTable(one.look.path(one.mix), alike, among)


def _weigh_concentrations(scene: Scene, one: Judged, table: _OwnTable, fits: Floats) -> None:
    """Add the block's log chances under each level of firmness, and then of conformity, to the `fits`."""
    look, annotators = one.look, one.look.block.annotators
    chances = [np.einsum("kl,kl->l", look.others, table.chance(level)) for level in FIRMNESS.tolist()]
    rest = np.einsum("al,al->l", one.mix, look.chances)
    for level in CONFORMITY:
        guess = scene.guess(look.block, look.guessed, np.full(len(annotators.keys), level))
        chances.append(rest + one.mix[GUESS] * (guess - look.chances[GUESS]))
    fits[:, annotators.keys] += annotators.sums(look.weighed(np.log(chances)))


def _with_concentrations(habits: Habits, fits: Floats) -> Habits:
    return replace(
        habits,
        firmness=concentration(fits[: len(FIRMNESS)], FIRMNESS, FIRST_FIRMNESS),
        conformity=concentration(fits[len(FIRMNESS) :], CONFORMITY, FIRST_CONFORMITY),
    )


def updated(scene: Scene, messages: Messages, refit: bool, damping: float = DAMPING) -> tuple[Habits, float]:
    """It overwrites the `messages`. Also gives the mean log chance of a vote that is left out.

    To `refit` the concentrations takes all the votes. A large crowd's are not held, so its next pass gets
    them.
    """
    votes, habits, real = scene.votes, scene.habits, scene.votes.real
    tables: Iterable[tuple[Judged, _OwnTable]] = _own_tables(scene, messages, _everyone(scene))
    fits = np.zeros((len(FIRMNESS) + len(CONFORMITY), votes.n_annotators))
    if refit and len(votes) <= LARGE:
        for one, table in (tables := list(tables)):
            _weigh_concentrations(scene, one, table, fits)
        habits, refit = _with_concentrations(habits, fits), False

    skill = np.broadcast_to(normalised(expected_skill(votes, habits.shares)), habits.skill.shape).copy()
    guessed, believed = np.zeros(habits.guessed.size), np.zeros((votes.n_classes, habits.guessed.size))
    usual, fit = USUAL_WEIGHT * votes.n_classes * expected_confusion(votes), 0.0
    for one, table in tables:
        look, block = one.look, one.look.block
        skill[:, block.annotators.keys] = one.skill
        if refit:
            _weigh_concentrations(scene, one, table, fits)
        fresh = table.chance(block.annotators.spread(habits.firmness[block.annotators.keys], real))
        belief = look.others * fresh
        foretold = belief.sum(axis=0)
        fit += float(look.weighed(np.log(foretold)).sum())
        belief *= look.weighed(1 / foretold)
        scale = look.weighed(1 / np.einsum("al,al->l", one.mix, look.chances))
        by_usual = block.cells.sums(look.others * (one.mix[USUAL] * scale))
        answers = block.cells.keys % votes.n_classes
        usual += habits.usual * [np.bincount(answers, row, votes.n_classes) for row in by_usual]
        _store(block, messages.believed, belief, believed)
        _store(block, messages.guessed, one.mix[GUESS] * look.chances[GUESS] * scale, guessed)
        fresh *= 1 - damping
        fresh += damping * messages.chance[:, block.entries]
        messages.chance[:, block.entries] = fresh
    shares = mixture_shares(skill / habits.shares[:, None], habits.shares, FIRST_SHARES)
    counts = guessed.reshape(habits.guessed.shape), believed.reshape(habits.believed.shape)
    usual /= usual.sum(axis=1, keepdims=True)
    habits = Habits(shares, usual, skill, habits.firmness, habits.conformity, *counts)
    return _with_concentrations(habits, fits) if refit else habits, fit / max(len(votes), 1)


def _store(block: Block, stored: Stored, rows: Floats, counts: Floats) -> None:
    """The `counts` are of the rounded values, so that leaving a vote out leaves no less than nothing."""
    stored[..., block.entries] = rows
    counts[..., block.cells.keys] += block.cells.sums(stored[..., block.entries])
