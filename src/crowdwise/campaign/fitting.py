"""The model of a campaign: a cache, refitted when the labels have changed."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from crowdwise.campaign.books import Books
from crowdwise.campaign.methods import Fit, Warm
from crowdwise.campaign.store import Store
from crowdwise.models.posterior import Posterior
from crowdwise.planning.forecast import estimated_error


@dataclass
class _Fitted:
    books: Books
    revision: int
    started: Warm | None
    posterior: Posterior
    error: float | None = None


class Fitter:
    """A sampler resumes from where the last `ask` left it.

    The store keeps the state that this ask started from and the one that it ended in. So any process gets
    the same posterior at the same point of the journal, whatever it has looked at in between.
    """

    def __init__(self, model: Fit, store: Store) -> None:
        self.model, self._store = model, store
        self._last: _Fitted | None = None

    def is_current(self, books: Books) -> bool:
        return self._last is not None and self._last.books is books and self._last.revision == books.revision

    def posterior(self, books: Books) -> Posterior:
        return self._fitted(books).posterior

    def advance(self, books: Books) -> Posterior:
        """As `posterior`, and later fits resume from this one. Only while writing."""
        fitted = self._fitted(books)
        if (ended := getattr(fitted.posterior, "warm", None)) is not None:
            self._store.remember((books.revision, fitted.started, ended))
        return fitted.posterior

    def keep(self) -> None:
        """Later fits resume from the last one. Not while writing: the store is locked only to save it."""
        if self._last is not None and (ended := getattr(self._last.posterior, "warm", None)) is not None:
            with self._store.writing():
                self._store.remember((self._last.revision, self._last.started, ended))

    def error(self, books: Books) -> float:
        fitted = self._fitted(books)
        if fitted.error is None:
            features = books.typical_features()
            fitted.error = estimated_error(books.task, fitted.posterior, features, books.settings.goal)
        return fitted.error

    def _fitted(self, books: Books) -> _Fitted:
        if self._last is None or not self.is_current(books):
            self._last = self._resumed(books) or self._fit(books, None)
        return self._last

    def _resumed(self, books: Books) -> _Fitted | None:
        """None if the cache is missing, or is anything that the model cannot start from."""
        if (cache := self._store.recall()) is not None:
            with suppress(LookupError, TypeError, ValueError, AttributeError):
                revision, started, ended = cache
                return self._fit(books, started if revision == books.revision else ended)
        return None

    def _fit(self, books: Books, warm: Warm | None) -> _Fitted:
        rng = np.random.default_rng([books.settings.seed, books.revision])
        return _Fitted(books, books.revision, warm, self.model(books.evidence(), rng, warm))
