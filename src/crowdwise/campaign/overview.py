"""All that the command `status` shows. What needs a model is cached until the journal grows.

In a large campaign, where a fit takes seconds, the estimates also outlast a few more answers, and say so.
Counts, money and the guarantee are always those of the moment.
"""

from array import array
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from crowdwise.assurance.agreement import Agreement
from crowdwise.assurance.error import Error
from crowdwise.campaign.annotators import describe
from crowdwise.campaign.answers import current
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.progress import Forecast, Progress, labelled, together, with_names
from crowdwise.campaign.state import State
from crowdwise.campaign.status import Status, status
from crowdwise.campaign.storage.cache import Cached
from crowdwise.campaign.storage.codec import decode, encode
from crowdwise.data.questions import stacked

NAME = "figures"
LARGE, FEW = 100_000, 0.01
"""From so many labels on, the estimates are kept until this share more has been answered or closed."""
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
    if cached is None or cached.position > state.position:
        return None
    body, labels, changes = cached.plain
    figures: _Figures = decode(body, cached.arrays[0].tobytes() or None, _KINDS)
    if cached.position == state.position:
        return figures
    if labels < LARGE or cached.position < state.routine_from or not _changed_little(state, labels, changes):
        return None
    late = (
        f"The estimates and forecasts are from when there were {labels:,} labels. They are made again after "
        f"{FEW:.0%} more, and by `export`."
    )
    return [
        (replace(own, labelled=labelled(view), notes=(*own.notes, late)), _with_work(table, view))
        for (own, table), view in zip(figures, state.each(), strict=True)
    ]


def _changed_little(state: State, labels: int, changes: int) -> bool:
    """An expert's answer or a change of old ones can move the estimates far, and any answer can reach a
    wanted error."""
    if state.wanted_error is not None or len(state.changes) - changes > FEW * labels:
        return False
    return not any(
        event in ("corrected", "withdrawn")
        or (state.experts and state.requests[request].annotator in state.experts)
        for _, request, event, _, _ in map(state.changes.__getitem__, range(changes, len(state.changes)))
    )


def _with_work(qualities: pd.DataFrame, state: State) -> pd.DataFrame:
    done = [describe(state, code) for code in range(len(state.annotators))]
    return qualities.assign(
        labels=state.labels().per_annotator(),
        standing=[one.standing for one in done],
        earned=np.array([one.earned for one in done], object),
    )


def _worked_out(journal: Journal, state: State) -> _Figures:
    from crowdwise.campaign.figures import anonymous_progress
    from crowdwise.campaign.tables import qualities

    position, views = state.position, zip(journal.each().values(), state.each(), strict=True)
    figures = [
        (anonymous_progress(one, view), _with_work(qualities(one, view).reset_index(drop=True), view))
        for one, view in views
    ]
    if (cache := journal.store.cache) is not None and state.position == position:
        body, arrays = encode(figures, _KINDS)
        plain = body, status(state).labels, len(state.changes)
        cache.write(NAME, Cached(position, plain, [array("B", arrays or b"")]))
    return figures
