"""The loop that fits the default model for classes."""

import numpy as np

from crowdwise.labels.table import Evidence, Floats
from crowdwise.models.classes.habits import Habits, first_messages, updated
from crowdwise.models.classes.posterior import ClassPosterior
from crowdwise.models.classes.regression import Regression
from crowdwise.models.classes.votes import Votes, normalised
from crowdwise.models.linear import with_intercept

MOST_ROUNDS = 100
PASSES = 3
"""Over the annotators, for each update of the regression."""
TOLERANCE = 2e-3
"""The fit has settled when a round moves the items' probabilities by less than this, in root mean square."""
DAMPING = 0.2
"""The share of each old message that is kept, which stops two annotators from trading places for ever."""


def fit_classes(evidence: Evidence) -> ClassPosterior:
    votes = Votes.of(evidence)
    design = with_intercept(evidence.features[votes.seen])
    habits, regression = Habits.first(votes), Regression.first(design, votes.n_classes)
    messages = first_messages(votes, habits)
    said, own = votes.heard(messages)
    beliefs, rounds, settled = normalised(said), 0, not len(votes.seen)
    while not settled and rounds < MOST_ROUNDS:
        rounds += 1
        for turn in range(PASSES):
            others = _others(votes, regression.logits + said, own)
            habits, fresh = updated(votes, habits, others, refit_firmness=turn == PASSES - 1)
            messages = DAMPING * messages + (1 - DAMPING) * fresh
            said, own = votes.heard(messages)
        before, earlier = beliefs, regression
        regression = regression.updated(design, normalised(said))
        beliefs = normalised(regression.logits + said)
        moved = np.sqrt(np.sum((beliefs - before) ** 2) / len(votes.seen))
        settled = bool(moved < TOLERANCE and abs(np.log(regression.variance / earlier.variance)) < 0.05)
    others = _others(votes, regression.logits + said, own)
    return ClassPosterior(evidence, votes, habits, regression, said, others, settled, rounds)


def _others(votes: Votes, everything: Floats, own: Floats) -> Floats:
    return normalised(everything.take(votes.item, axis=1) - own)
