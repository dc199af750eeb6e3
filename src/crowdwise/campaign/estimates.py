"""One question's predictions for any items, and its score against a truth."""

import pandas as pd

from crowdwise.campaign.journal import Journal
from crowdwise.campaign.walk import standing_of
from crowdwise.data.codes import code_gold, read_gold
from crowdwise.data.table import Beliefs, Floats, Table, Trusted
from crowdwise.errors import InputError
from crowdwise.features.columns import known_items

MOST_CELLS = 2**22


def _beliefs(journal: Journal, items: pd.DataFrame) -> Beliefs:
    with journal.reading() as state:
        return journal.model.posterior(state).predictor.predict(state.features_of(items))


def predictions(journal: Journal, items: pd.DataFrame) -> pd.DataFrame:
    with journal.reading() as state:
        return predicted(journal, state.features_of(items), items.index)


def predicted(journal: Journal, features: Floats, ids: pd.Index) -> pd.DataFrame:
    """Many classes' probabilities are worked out for a few items at a time."""
    with journal.reading() as state:
        predictor, task = journal.model.posterior(state).predictor, state.task
    size = MOST_CELLS // max(task.n_classes, 1)
    parts = [slice(first, first + size) for first in range(0, max(len(ids), 1), size)]
    return pd.concat(task.estimates(predictor.predict(features[some]), ids[some]) for some in parts)


def probabilities(journal: Journal, items: pd.DataFrame) -> pd.DataFrame:
    with journal.reading() as state:
        if (names := state.task.classes) is None:
            raise InputError(
                f"The task {state.task.name!r} has no classes to give probabilities of. Use predict."
            )
        return pd.DataFrame(_beliefs(journal, items)[:, : len(names)], items.index, list(names))


def score(journal: Journal, truth: Trusted, items: Table | None) -> dict[str, float]:
    given = read_gold(truth)
    with journal.reading() as state:
        if items is None:
            ids, beliefs = state.items.index, journal.model.posterior(state).consensus()
            now = standing_of(state)
            kept = now.passed & ~now.trusted[now.item]
            beliefs[now.item[kept]] = state.task.certain(now.value[kept], beliefs.shape[1])
        else:
            table = known_items(items)
            ids, beliefs = table.index, _beliefs(journal, table)
        known = code_gold(given, ids, state.task.of_truth().unlimited().admitting(given, "truth"), "truth")
        return state.task.errors(beliefs[known.item], known.value)
