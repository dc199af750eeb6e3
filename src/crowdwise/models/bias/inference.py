"""Runs the chains: their start, their burn-in, and the choice of σ."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from crowdwise.errors import InputError
from crowdwise.labels.table import Bools, Evidence, Floats
from crowdwise.models.bias.answers import Signs, count_votes, design_of, intercept_for
from crowdwise.models.bias.posterior import BiasPosterior, Problem

Warm = dict[str, "np.ndarray[Any, Any]"]

COLUMNS = 12
"""The default K."""

KEPT = 250
"""The most samples that are kept from a chain. A longer one is thinned."""

WARM_SHARE = 0.02
"""The share of the burn-in that a resumed chain repeats."""


@dataclass(frozen=True)
class BiasSettings:
    """`burn_in` and `samples` count the sweeps of each chain.

    With no `sigma`, it is sampled during the burn-in, and then held at the value that the chains found.
    """

    sigma: float | None = None
    alpha: float | None = None
    K: int | None = None
    chains: int = 4
    burn_in: int = 500
    samples: int = 1000

    def __post_init__(self) -> None:
        for name in ("sigma", "alpha"):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and 1e-4 <= float(value) <= 1e4):
                raise InputError(f"{name} must be None or a number from 0.0001 to 10,000, not {value!r}.")
        for name, least in (("K", 1), ("chains", 1), ("burn_in", 0), ("samples", 1)):
            value = getattr(self, name)
            if not ((isinstance(value, Integral) and int(value) >= least) or (name == "K" and value is None)):
                raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")


@dataclass(frozen=True)
class _Start:
    """A state for each chain."""

    gamma: Floats
    z: Bools
    sigma: float
    burn_in: int


def fit_bias(
    evidence: Evidence,
    rng: np.random.Generator,
    warm: Warm | None = None,
    settings: BiasSettings = BiasSettings(),  # noqa: B008  (it is immutable)
) -> BiasPosterior:
    """Sample the posterior. With no target in the evidence, the gold is the target.

    `warm` is an earlier posterior's. Annotators and classes must have kept their codes, and may have grown.
    """
    intercept = intercept_for(evidence.features)
    design, votes = design_of(evidence.features, intercept), count_votes(evidence)
    grams, annotators = votes.grams(design), evidence.labels.n_annotators
    positives = list(range(evidence.n_classes)) if evidence.n_classes > 2 else [1]
    problems = []
    for positive in positives:
        start = _cold(settings, votes.n_rows, design.shape[1], intercept, rng)
        if warm is not None:
            start = _resumed(start, warm, positive, annotators)
        problems.append(_sample(votes.signs(design, grams, positive), start, settings, rng))
    ends = [problem.last() for problem in problems]
    state = {
        "gamma": np.stack([gamma for gamma, _ in ends]),
        "z": np.stack([z for _, z in ends]),
        "sigma": np.array([problem.sigma for problem in problems]),
        "classes": np.array(positives),
        "annotators": np.array([annotators]),
    }
    return BiasPosterior(evidence, design, intercept, votes, tuple(problems), state, settings.samples)


def _cold(settings: BiasSettings, rows: int, d: int, intercept: float, rng: np.random.Generator) -> _Start:
    """Everybody shares one bias, and each chain deals out two more in its own way."""
    K = settings.K or COLUMNS
    z = np.zeros((settings.chains, rows, K), np.bool_)
    z[..., :3] = rng.random(z[..., :3].shape) < 0.5
    z[..., 0] = True
    return _Start(np.zeros((settings.chains, K, d)), z, 1 / intercept, settings.burn_in)


def _resumed(cold: _Start, warm: Warm, positive: int, annotators: int) -> _Start:
    """A newcomer starts with the biases that most have. A state that does not fit is not used."""
    found = np.flatnonzero(warm["classes"] == positive)
    before = int(warm["annotators"][0])
    if not len(found) or warm["gamma"].shape[1:] != cold.gamma.shape or before > annotators:
        return cold
    old = warm["z"][found[0]]
    z = np.repeat(old.mean(axis=1, keepdims=True) > 0.5, cold.z.shape[1], axis=1)
    z[:, :before] = old[:, :before]
    if old.shape[1] > before and z.shape[1] > annotators:
        z[:, -1] = old[:, -1]
    gamma, sigma = np.array(warm["gamma"][found[0]], order="C"), float(warm["sigma"][found[0]])
    return _Start(gamma, z, sigma, int(np.ceil(WARM_SHARE * cold.burn_in)))


def _sample(data: Signs, start: _Start, settings: BiasSettings, rng: np.random.Generator) -> Problem:
    from crowdwise.models.bias.sweep import run_chain  # Numba is slow to import

    alpha, sigma = float(settings.alpha or 1), float(settings.sigma or start.sigma)
    chains = list(zip(start.gamma, start.z, strict=True))
    if start.burn_in:
        learn, steps = settings.sigma is None and len(data.item) > 0, min(start.burn_in, 50)
        thin = -(-start.burn_in // steps)
        paths = [run_chain(data, gamma, z, sigma, alpha, learn, steps, thin, rng)[2] for gamma, z in chains]
        sigma = float(np.median(np.array(paths)[:, steps // 2 :]))
    thin = -(-settings.samples // KEPT)
    kept = settings.samples // thin
    runs = [run_chain(data, gamma, z, sigma, alpha, False, kept, thin, rng) for gamma, z in chains]
    gammas, zs, _ = zip(*runs, strict=True)
    return Problem(np.concatenate(gammas), np.concatenate(zs), data.grams, sigma, len(chains))
