"""Whether the chains agree, judged on quantities that renumbering the biases leaves alone."""

import math

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, ndtri
from scipy.stats import rankdata

from crowdwise.data.phrases import percent
from crowdwise.data.table import Floats
from crowdwise.models.posterior import Report
from crowdwise.models.target.answers import Votes
from crowdwise.models.target.samples import BiasPredictor, chances

WORST_R_HAT = 1.1
FEWEST_EFFECTIVE = 40
MARGIN = 4.0
MOST_TIMES = 200.0
USUAL_SWEEPS = 2000
"""A run that is short of effective samples by some factor needs this margin times its square in sweeps, up to
so many times as many. One that is too short to judge needs the usual number."""
AT_ONCE = 200
SUBJECTS = {"target": "the predictions for the target", "log_likelihood": "the groups and their weights"}
FULL = 0.1
"""K is too small if every bias is in use in more than this share of the samples."""


def mixing(draws: Floats) -> tuple[float, float]:
    """Split R-hat and effective sample size of the normal scores of chains x samples draws.

    The autocorrelations are summed in pairs, for as long as these are positive, and made to fall.
    """
    n = draws.shape[1] // 2
    if n < 4:
        return np.nan, np.nan
    halves = np.concatenate([draws[:, :n], draws[:, -n:]])
    if np.ptp(halves) == 0:
        return 1.0, float(halves.size)
    scores = ndtri((rankdata(halves).reshape(halves.shape) - 0.375) / (halves.size + 0.25))
    means = scores.mean(axis=1, keepdims=True)
    power = np.abs(np.fft.rfft(scores - means, 2 * n)) ** 2
    covariance = np.fft.irfft(power)[:, :n].mean(axis=0) / n
    within, overall = covariance[0] * n / (n - 1), covariance[0] + means.var(ddof=1)
    correlation = 1 - (covariance[0] - covariance) / overall
    pairs = np.minimum.accumulate(correlation[: n // 2 * 2].reshape(-1, 2).sum(axis=1))
    time = max(2 * pairs[pairs > 0].sum() - 1, 1)
    return float(np.sqrt(overall / within)) if within > 1e-12 else np.inf, float(halves.size / time)


def diagnose(
    predictor: BiasPredictor, chains: int, design: Floats, probes: Floats, votes: Votes
) -> pd.DataFrame:
    """For each kind of quantity, the worst figures among the classes and the `probes`, which are items."""
    problems, start = len(predictor.z), votes.start()
    positive = np.arange(problems) if problems > 1 else np.array([1])
    fit: Floats = np.zeros((problems, predictor.z.shape[1]))
    for row in range(votes.n_rows):
        beta = predictor.weights(row)
        for first in range(start[row], start[row + 1], AT_ONCE):
            own = slice(first, min(first + AT_ONCE, start[row + 1]))
            sign = np.where(votes.value[own] == positive[:, None, None], 1, -1)
            fit += log_ndtr(sign * (beta @ design[votes.item[own]].T)).sum(axis=2)
    traces = {
        "target": np.swapaxes(predictor.weights(predictor.target) @ probes.T, 1, 2),
        "log_likelihood": fit,
        "biases_in_use": predictor.z.any(axis=2).sum(axis=2),
    }
    figures = [
        np.array(
            [mixing(one) for one in trace.reshape(-1, chains, fit.shape[1] // chains)]
            or [(1.0, fit.shape[1])]
        )
        for trace in traces.values()
    ]
    return pd.DataFrame(
        {"r_hat": [f[:, 0].max() for f in figures], "effective_samples": [f[:, 1].min() for f in figures]},
        index=pd.Index(list(traces), name="quantity"),
    )


def crowded(predictor: BiasPredictor) -> tuple[str, ...]:
    """A sentence, if K is too small."""
    share, K = predictor.z.max(axis=2).min(axis=2).mean(axis=1).max(), predictor.z.shape[3]
    message = f"Every bias was in use in {share:.0%} of the samples, so K = {K} may be too small. Raise K."
    return (message,) if share > FULL else ()


def sweeps_wanted(table: pd.DataFrame, sweeps: int) -> int:
    """How many sweeps a chain should settle the fit, given its diagnostics after `sweeps`.

    The need grows faster than the shortfall, since a short run cannot see how slow its slowest changes are.
    The likelihood often shows them before the predictions do, so the worse of the two counts.
    """
    effective = float(np.min(table["effective_samples"][list(SUBJECTS)].to_numpy()))
    if math.isnan(effective):
        return USUAL_SWEEPS
    wanted = sweeps * min(MARGIN * max(FEWEST_EFFECTIVE / effective, 1) ** 2, MOST_TIMES)
    digit = 10 ** int(math.log10(wanted))
    return max(int(math.ceil(wanted / digit) * digit), USUAL_SWEEPS)


def unsteady(predictor: BiasPredictor, chains: int, probes: Floats) -> float:
    """The share of the `probes` whose predicted answer another seed would change. It takes two chains.

    Two fits differ by √(2 / (chains − 1)) times as much as one chain does from the mean of them all.
    """
    parts = np.array_split(predictor.weights(predictor.target), chains, axis=1)
    each = np.array([chances(beta, probes).mean(axis=0) for beta in parts])
    mean = each.mean(axis=0)
    half = (each - mean) / np.sqrt(2 * (chains - 1))
    return float(np.mean((mean + half).argmax(axis=-1) != (mean - half).argmax(axis=-1)))


def unsettled(table: pd.DataFrame) -> list[str]:
    """The quantities that matter and have not settled."""
    good = (table["r_hat"] <= WORST_R_HAT) & (table["effective_samples"] >= FEWEST_EFFECTIVE)
    return [name for name in SUBJECTS if not good[name]]


def judge(table: pd.DataFrame, predictor: BiasPredictor, chains: int, sweeps: int, probes: Floats) -> Report:
    """Only the target's figures decide `converged`, since the predictions rest on those."""
    notes, rough = [], unsettled(table)
    for name in rough:
        r_hat, effective = table["r_hat"][name], table["effective_samples"][name]
        found = (
            "the chains are too short to judge"
            if math.isnan(effective)
            else f"R-hat is {r_hat:.2f} and the effective sample size {effective:.0f}, where at most "
            f"{WORST_R_HAT} and at least {FEWEST_EFFECTIVE} are wanted"
        )
        notes.append(f"Treat {SUBJECTS[name]} as rough: {found}.")
        if name == "target" and chains > 1:
            share = percent(unsteady(predictor, chains, probes))
            notes[-1] += f" Another seed would change the predicted answer for {share} of the items."
    return Report("target" not in rough, sweeps, (*notes, *crowded(predictor)))
