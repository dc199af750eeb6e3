"""The model of a campaign, refitted when the labels have changed."""

import numpy as np

from crowdwise.campaign.books import Books
from crowdwise.campaign.methods import Fit
from crowdwise.campaign.store import Store
from crowdwise.models.posterior import Posterior


class Fitter:
    """A sampler resumes from where the last `ask` left it.

    The store keeps the state that this ask started from and the one that it ended in. So any process gets
    the same posterior at the same point of the journal, whatever it has looked at in between.
    """

    def __init__(self, model: Fit, store: Store) -> None:
        self._model, self._store = model, store
        self._last: tuple[int, object, Posterior] | None = None

    def posterior(self, books: Books) -> Posterior:
        if self._last is None or self._last[0] != books.revision:
            revision, started, ended = self._store.recall() or (None, None, None)
            warm = started if revision == books.revision else ended
            rng = np.random.default_rng([books.settings.seed, books.revision])
            self._last = books.revision, warm, self._model(books.evidence(), rng, warm)
        return self._last[2]

    def advance(self, books: Books) -> Posterior:
        """As `posterior`, and later fits resume from this one. Only while writing."""
        posterior = self.posterior(books)
        if self._last is not None and (ended := getattr(posterior, "warm", None)) is not None:
            self._store.remember((books.revision, self._last[1], ended))
        return posterior
