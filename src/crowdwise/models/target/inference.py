"""Runs the chains: their start, their burn-in, and the choice of σ."""

import math
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from numbers import Integral, Real
from time import perf_counter

import numpy as np
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from crowdwise.data.progress import polled
from crowdwise.data.table import Bools, Evidence, Floats, Ints
from crowdwise.errors import InputError
from crowdwise.models.posterior import Warm
from crowdwise.models.target.answers import Signs, count_votes, design_of, intercept_for
from crowdwise.models.target.posterior import BiasPosterior
from crowdwise.models.target.samples import Problem

COLUMNS = 12
"""The default K."""

SWEEPS = (200, 2000)
"""The range of a chain's default length. Within it, a fit gets about WORK multiplications."""
WORK = 4e10
WATCHED = 2e9
"""A fit shows its progress from so many multiplications, which take about a second."""

KEPT = (50, 250)
"""The range of the most samples kept from a chain. Within it, all the samples get about MEMORY bytes."""
MEMORY = 25e6

SIGMA_STEPS = 20
"""The most values of σ that are kept from a chain's burn-in."""

WARM_SHARE = 0.02
"""A resumed chain repeats this share of the burn-in, or the share of the labels that are new."""

_State = tuple[Floats, Bools, np.random.Generator]
"""A chain's γ and Z, and its own generator: the result does not depend on where it runs, or how often."""


@dataclass(frozen=True)
class BiasSettings:
    """`burn_in` and `samples` count the sweeps of each chain. By default a large problem gets fewer.

    With no `sigma`, it is sampled during the burn-in, and then held at the value that the chains found.
    """

    sigma: float | None = None
    alpha: float | None = None
    K: int | None = None
    chains: int = 4
    burn_in: int | None = None
    samples: int | None = None

    def __post_init__(self) -> None:
        for name in ("sigma", "alpha"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 1e-4 <= float(value) <= 1e4):
                raise InputError(f"{name} must be None or a number from 0.0001 to 10,000, not {value!r}.")
        for name, least in (("K", 1), ("chains", 1), ("burn_in", 0), ("samples", 1)):
            value = getattr(self, name)
            if not (
                (isinstance(value, Integral) and int(value) >= least) or (name != "chains" and value is None)
            ):
                raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")


@dataclass(frozen=True)
class _Start:
    """A state for each chain."""

    gamma: Floats
    z: Bools
    sigma: float
    burn_in: int

    @property
    def steps(self) -> tuple[int, int]:
        """The burn-in, as a number of samples and the sweeps between them."""
        steps = min(self.burn_in, SIGMA_STEPS)
        return steps, -(-self.burn_in // max(steps, 1))


def fit_bias(
    evidence: Evidence,
    rng: np.random.Generator,
    warm: Warm | None = None,
    settings: BiasSettings = BiasSettings(),
) -> BiasPosterior:
    """Sample the posterior. With no target in the evidence, the gold is the target.

    `warm` is an earlier posterior's. Annotators and classes must have kept their codes, and may have grown.
    """
    intercept = intercept_for(evidence.features)
    design, votes = design_of(evidence.features, intercept), count_votes(evidence)
    grams, annotators = votes.grams(design), evidence.labels.n_annotators
    positives = list(range(evidence.n_classes)) if evidence.n_classes > 2 else [1]
    (rows, d, _), K, runs = grams.shape, settings.K or COLUMNS, settings.chains * len(positives)
    cost = runs * (15 * len(votes.item) * (d + 30) + 3 * rows * d**2 + 2 * d**3)
    sweeps = int(settings.samples or np.clip(round(WORK / cost, -2), *SWEEPS))
    burn_in = sweeps // 2 if settings.burn_in is None else int(settings.burn_in)
    thin = -(-sweeps // int(np.clip(MEMORY / (runs * K * (8 * d + rows)), *KEPT)))
    starts, problems, seconds, kept = [], [], 0.0, sweeps // thin
    done = np.zeros((len(positives), settings.chains, 1), np.int64)
    for positive in positives:
        start = _cold((settings.chains, rows, K), d, 1 / intercept, burn_in, rng)
        if warm is not None:
            start = _resumed(start, warm, positive, annotators, len(votes.item))
        starts.append((start, rng.integers(2**63, size=settings.chains)))
    length = sum(math.prod(start.steps) + kept * thin for start, _ in starts)
    watched = polled("Sweeps of the sampler", lambda: int(done.sum()), settings.chains * length)
    with watched if cost * length >= WATCHED * len(positives) else nullcontext():
        for positive, (start, seeds), count in zip(positives, starts, done, strict=True):
            problem, took = _sample(
                votes.signs(design, grams, positive), start, seeds, settings, kept, thin, count
            )
            problems.append(problem)
            seconds += took
    ends = [problem.last() for problem in problems]
    state = {
        "gamma": np.stack([gamma for gamma, _ in ends]),
        "z": np.stack([z for _, z in ends]),
        "sigma": np.array([problem.sigma for problem in problems]),
        "classes": np.array(positives),
        "annotators": np.array([annotators]),
        "labels": np.array([len(votes.item)]),
    }
    return BiasPosterior(
        evidence, design, intercept, votes, tuple(problems), state, sweeps, int(rng.integers(2**63)), seconds
    )


def _cold(
    shape: tuple[int, int, int], d: int, sigma: float, burn_in: int, rng: np.random.Generator
) -> _Start:
    """Everybody shares one bias, and each chain deals out two more in its own way."""
    z = np.zeros(shape, np.bool_)
    z[..., :3] = rng.random(z[..., :3].shape) < 0.5
    z[..., 0] = True
    return _Start(np.zeros((shape[0], shape[2], d)), z, sigma, burn_in)


def renumbered(warm: Warm, annotators: Ints, classes: Ints) -> Warm:
    """`warm` under other codes. `annotators` holds each one's old code, or −1 for a newcomer, who starts with
    the biases that most have. `classes` holds each old class's new code, or −1."""
    old, before = warm["z"], int(warm["annotators"][0])
    usual = old.mean(axis=2, keepdims=True) > 0.5
    rows = np.append(annotators, before if old.shape[2] > before else -1)
    z = np.concatenate([old, usual], axis=2)[:, :, rows]
    return warm | {"z": z, "annotators": np.array([len(annotators)]), "classes": classes[warm["classes"]]}


def _resumed(cold: _Start, warm: Warm, positive: int, annotators: int, labels: int) -> _Start:
    """A state that does not fit is not used."""
    found, before = np.flatnonzero(warm["classes"] == positive), int(warm["annotators"][0])
    if not len(found) or warm["gamma"].shape[1:] != cold.gamma.shape or before > annotators:
        return cold
    codes = np.arange(annotators)
    z = renumbered(warm, np.where(codes < before, codes, -1), np.arange(warm["classes"].max() + 1))["z"]
    share = np.clip(abs(labels - warm["labels"][0]) / max(labels, 1), WARM_SHARE, 1)
    return _Start(
        np.array(warm["gamma"][found[0]], order="C"),
        np.array(z[found[0], :, : cold.z.shape[1]], order="C"),
        float(warm["sigma"][found[0]]),
        int(np.ceil(share * cold.burn_in)),
    )


def _advance(
    data: Signs, state: _State, done: Ints, sigma: float, alpha: float, learn: bool, samples: int, thin: int
) -> tuple[_State, tuple[Floats, Bools, Floats]]:
    """The state that a chain ends in, and its samples of γ, Z and σ."""
    from crowdwise.models.target.sweep import counted_chain  # Numba is slow to import

    gamma, z, rng = state[0].copy(), state[1].copy(), deepcopy(state[2])
    count = np.require(done, requirements="W")
    return (gamma, z, rng), counted_chain(data, gamma, z, sigma, alpha, learn, samples, thin, rng, count)


def _sample(
    data: Signs, start: _Start, seeds: Ints, settings: BiasSettings, kept: int, thin: int, done: Ints
) -> tuple[Problem, float]:
    """Also the seconds that it took after the burn-in. `done` has a row for each chain to count its
    sweeps."""
    from crowdwise.models.target.compiling import announcing
    from crowdwise.models.target.sweep import counted_chain

    alpha, sigma = float(settings.alpha or 1), float(settings.sigma or start.sigma)
    states = list(zip(start.gamma, start.z, map(np.random.default_rng, seeds), strict=True))

    def advance(sigma: float, learn: bool, samples: int, thin: int) -> list[tuple[Floats, Bools, Floats]]:
        # Given apart, joblib would scatter the data over a cluster, to be lost with a worker.
        chains = (partial(_advance, data, state, count) for state, count in zip(states, done, strict=True))
        jobs, after = (
            (delayed(chain)(sigma, alpha, learn, samples, thin) for chain in chains),
            done + samples * thin,
        )
        with threadpool_limits(1), announcing(counted_chain):
            ends = Parallel(-1 if len(states) > 1 else 1, prefer="threads", batch_size=1)(jobs)
        states[:] = [state for state, _ in ends]
        done[:] = after  # On a cluster the chains counted in copies.
        return [drawn for _, drawn in ends]

    if start.burn_in:
        runs = advance(sigma, settings.sigma is None and len(data.item) > 0, *start.steps)
        sigma = float(np.median([path[len(path) // 2 :] for _, _, path in runs]))
    began = perf_counter()
    gammas, zs, _ = zip(*advance(sigma, False, kept, thin), strict=True)
    problem = Problem(np.concatenate(gammas), np.concatenate(zs), data.grams, sigma, settings.chains)
    return problem, perf_counter() - began
