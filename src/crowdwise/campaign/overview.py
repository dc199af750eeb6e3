"""All that the command `status` shows. What needs a model is cached until the journal grows."""

from array import array
from dataclasses import dataclass

import pandas as pd

from crowdwise.assurance.agreement import Agreement
from crowdwise.assurance.error import Error
from crowdwise.campaign.answers import current
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.progress import Forecast, Progress, together, with_names
from crowdwise.campaign.state import State
from crowdwise.campaign.status import Status, status
from crowdwise.campaign.storage.cache import Cached
from crowdwise.campaign.storage.codec import decode, encode
from crowdwise.data.questions import stacked

NAME = "figures"
_KINDS = {kind.__name__: kind for kind in (Agreement, Error, Forecast, Progress)}
_Figures = list[tuple[Progress, pd.DataFrame]]
"""By question: its progress and its annotators, with no ids."""


@dataclass(frozen=True)
class Overview:
    """`people` has each annotator's labels, quality, standing and earnings, once there are labels."""

    status: Status
    progress: Progress
    people: pd.DataFrame | None


def overview(journal: Journal) -> Overview:
    """A request that expires adds a record, so the clock cannot make the cache stale."""
    with current(journal) as state:
        figures, account = _recalled(journal, state) or _worked_out(journal, state), status(state)
        each = [with_names(own, view) for (own, _), view in zip(figures, state.each(), strict=True)]
        ids = state.annotator_ids.rename("annotator")
        tables = {name: table.set_axis(ids) for name, (_, table) in zip(journal.names, figures, strict=True)}
    people = stacked(tables) if len(tables) > 1 else tables[journal.names[0]]
    return Overview(account, together(each, journal.names), people if account.labels else None)


def _recalled(journal: Journal, state: State) -> _Figures | None:
    cached = None if (cache := journal.store.cache) is None else cache.read(NAME)
    if cached is None or cached.position != state.position:
        return None
    return decode(cached.plain, cached.arrays[0].tobytes() or None, _KINDS)


def _worked_out(journal: Journal, state: State) -> _Figures:
    from crowdwise.campaign.figures import anonymous_progress
    from crowdwise.campaign.tables import qualities

    position, views = state.position, zip(journal.each().values(), state.each(), strict=True)
    figures = [(anonymous_progress(*one), qualities(*one).reset_index(drop=True)) for one in views]
    if (cache := journal.store.cache) is not None and state.position == position:
        body, arrays = encode(figures, _KINDS)
        cache.write(NAME, Cached(position, body, [array("B", arrays or b"")]))
    return figures
