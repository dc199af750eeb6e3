"""The model of a campaign: a cache, refitted when the labels have changed."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from crowdwise.assurance.findings import FEWEST_TO_ESTIMATE
from crowdwise.campaign.state import State
from crowdwise.campaign.storage.store import Store
from crowdwise.data.table import Beliefs, Elsewhere, Evidence
from crowdwise.models.posterior import Fit, Posterior, Warm, held_out
from crowdwise.models.sharing import elsewhere
from crowdwise.planning.forecast import Loss, estimated_error
from crowdwise.planning.policy import Method


@dataclass
class _Fitted:
    state: State
    revision: int
    started: Warm | None
    posterior: Posterior
    error: float | None = None
    held_out: Beliefs | None = None


class Model:
    """A sampler resumes from where the last `ask` left it.

    The store keeps the state that this ask started from and the one that it ended in. So any process gets
    the same posterior at the same point of the journal, whatever it has looked at in between.
    """

    def __init__(
        self, method: Method, fit: Fit, store: Store, evidence: Callable[[State], Evidence] = State.evidence
    ) -> None:
        self.method, self.fit, self._store, self.evidence = method, fit, store, evidence
        self._last: _Fitted | None = None

    def is_current(self, state: State) -> bool:
        return self._last is not None and self._last.state is state and self._last.revision == state.revision

    def posterior(self, state: State) -> Posterior:
        return self._fitted(state).posterior

    def advance(self, state: State) -> Posterior:
        """As `posterior`, and later fits resume from this one. Only while writing."""
        fitted = self._fitted(state)
        if (ended := getattr(fitted.posterior, "warm", None)) is not None:
            self._store.remember((state.revision, fitted.started, ended))
        return fitted.posterior

    def keep(self) -> None:
        """Later fits resume from the last one. Not while writing: the store is locked only to save it."""
        if self._last is not None and (ended := getattr(self._last.posterior, "warm", None)) is not None:
            with self._store.writing():
                self._store.remember((self._last.revision, self._last.started, ended))

    def error(self, state: State) -> float:
        fitted = self._fitted(state)
        if fitted.error is None:
            features = state.typical_features()
            fitted.error = estimated_error(loss_of(state), fitted.posterior, features, state.settings.goal)
        return fitted.error

    def known_error(self, state: State) -> float | None:
        """None while the labels are too few or all alike, or if the model gives none."""
        if state.n_labels < FEWEST_TO_ESTIMATE or not np.ptp(state.labels().value, axis=0).any():
            return None
        return error if np.isfinite(error := self.error(state)) else None

    def held_out(self, state: State) -> Beliefs:
        fitted, rng = self._fitted(state), np.random.default_rng(state.settings.seed)
        if fitted.held_out is None:
            fitted.held_out = held_out(
                fitted.posterior, self.evidence(state), lambda less: self.fit(less, rng, None)
            )
        return fitted.held_out

    def judges(self, state: State) -> bool:
        """Whether it gives the annotators a quality. One that does not claims no error either."""
        return not np.isnan(self.posterior(state).annotators()["quality"]).all()

    def _fitted(self, state: State) -> _Fitted:
        if self._last is None or not self.is_current(state):
            self._last = self._resumed(state) or self._fit(state, None)
        return self._last

    def _resumed(self, state: State) -> _Fitted | None:
        """None if the cache is missing, or is anything that the model cannot start from."""
        if (cache := self._store.recall()) is not None:
            with suppress(LookupError, TypeError, ValueError, AttributeError):
                revision, started, ended = cache
                return self._fit(state, started if revision == state.revision else ended)
        return None

    def _fit(self, state: State, warm: Warm | None) -> _Fitted:
        rng = np.random.default_rng([state.settings.seed, state.revision])
        return _Fitted(state, state.revision, warm, self.fit(self.evidence(state), rng, warm))


def loss_of(state: State) -> Loss:
    """No label is wanted for a withdrawn item, so it adds nothing to the error of the labels."""
    if state.settings.goal != "labels" or not 0 < len(state.withdrawn) < len(state.items):
        return state.task.expected_error
    return lambda beliefs: state.task.expected_error(np.delete(beliefs, list(state.withdrawn), axis=0))


def models_of(chosen: list[tuple[Method, Fit]], store: Store) -> list[Model]:
    """One for each question. Each is told what the others, fitted alone, have learned of the annotators."""
    alone = [Model(*one, store) for one in chosen]
    if len(alone) == 1:
        return alone

    @lru_cache(1)
    def known(state: State, revision: int) -> list[Elsewhere]:
        labels = [view.evidence().labels for view in state.each()]
        figures = [
            model.posterior(view).annotators() | {"labels": own.per_annotator()}
            for model, view, own in zip(alone, state.each(), labels, strict=True)
        ]
        return elsewhere(figures, [float(own.value.std()) if len(own) else 0.0 for own in labels])

    def evidence(state: State) -> Evidence:
        return replace(state.evidence(), elsewhere=known(state.of(0), state.revision)[state.index])

    return [Model(*one, store, evidence) for one in chosen]
