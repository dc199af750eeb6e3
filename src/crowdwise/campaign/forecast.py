"""What it should cost to finish a guarantee."""

import numpy as np

from crowdwise.campaign import routing, walk
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.progress import Forecast
from crowdwise.campaign.requests import open_pairs
from crowdwise.campaign.state import State
from crowdwise.data.table import Floats
from crowdwise.planning.checking import likely_range

OTHER_SHARES = (2.0, 0.5)
"""The looser and the tighter guarantee that are forecast too, as multiples of the share."""
SPARED = 0.5
"""Labels are bought only where they pay, so at best this share of those that the audit's items got is
spared."""
FEWEST_MISTAKES = 2
"""The doubts are taken to be as sure as a count of the mistakes that the expert has seen, and so many
more."""


def forecasts(journal: Journal, state: State) -> tuple[Forecast, ...]:
    """For this guarantee, a looser and a tighter one. None until the first audit is in, or once it is met."""
    terms, price, now = state.guarantee, routing.expert_price(state), walk.standing_of(state)
    if terms is None or terms.share is None or price is None or walk.is_met(state):
        return ()
    sample = state.trusted().drawn
    if state.walk is None and not (len(sample) and routing.is_audited(state, price, open_pairs)):
        return ()
    doubts = routing.doubts_of(journal, state)
    futures = [(doubts, 0.0), *_labelled_like_the_audit(journal, state, price)]

    def forecast(share: float | None) -> Forecast:
        fresh, outcomes = share is not None or state.walk is None, []
        items = ~now.complete & ~now.out if fresh else now.untaken
        owed = now.out.sum() + (0 if fresh else len(walk.due(state)))
        for future, labels in futures:
            plan = routing.prospect_of(state, future[items], share)
            mistakes = FEWEST_MISTAKES + len(sample) * future[~now.complete].mean() + now.most_caught
            answers = owed + np.append(plan.to_expert, likely_range(future[items], plan, mistakes))
            outcomes.append(((price * answers + labels).tolist(), answers[0]))
        (cost, _, high), expected = min(outcomes, key=lambda one: (one[0][0], one[1]))
        low = min(
            cost,
            *(costs[1] - SPARED * labels for (costs, _), (_, labels) in zip(outcomes, futures, strict=True)),
        )
        return Forecast(
            share or terms.share or 0,
            round(expected),
            *(round(one, 2) for one in (cost, low, max(high, cost))),
        )

    return forecast(None), *(forecast(min(factor * terms.share, 1.0)) for factor in OTHER_SHARES)


def _labelled_like_the_audit(journal: Journal, state: State, price: float) -> list[tuple[Floats, float]]:
    """The doubts if the other items got as many labels as the audit's, and what those labels would cost."""
    drawn, (crowd, cost) = np.array(state.drawn, np.int64), routing.cheaper_crowd(state, price)
    if state.walk is not None or not len(crowd) or not len(drawn) or state.guarantee is None:
        return []
    labels, prices = state.labels(), np.zeros(len(state.annotators))
    prices[crowd] = cost * price
    spent, trusted = (
        np.bincount(labels.item, prices[labels.annotator], labels.n_items),
        walk.standing_of(state).complete,
    )
    doubts = np.ones(labels.n_items)
    each = np.array(
        [
            one.task.doubts(journal.of(one.index).model.held_out(one)[drawn], one.tolerance)
            for one in state.each()
        ]
    )
    preview = np.minimum(routing.together(each) * each.sum(axis=0), 1)
    doubts[~trusted] = np.resize(preview, (~trusted).sum())
    return [(doubts, float(np.maximum(spent[drawn].mean() - spent[~trusted], 0).sum()))]
