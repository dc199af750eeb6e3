"""What each group of a campaign with a target goes by, for its report."""

from dataclasses import replace

import numpy as np
import pandas as pd

from crowdwise.campaign.loop import Campaign
from crowdwise.models.bias.groups import weights_table
from crowdwise.models.bias.posterior import BiasPosterior


def group_weights(campaign: Campaign) -> pd.DataFrame | None:
    """As `SharedBiasClassifier.weights_`. None without a target, or until two classes have been given."""
    with campaign._journal.reading() as books:
        names = getattr(books.task, "names", ())
        if books.settings.target is None or len(names) < 2 or not books.n_labels:
            return None
        posterior = campaign._fitter.posterior(books)
        if not isinstance(posterior, BiasPosterior):
            return None
        mapping, columns = books.settings.feature_map, books.settings.columns
        standard, readout = books.features, np.eye(posterior.design.shape[1])[1:]
        if mapping.basis != "linear":
            standard = replace(mapping, basis="linear")(columns.matrix(books.items))
            readout = np.linalg.lstsq(standard, posterior.design)[0].astype(np.float64)
    readout = np.vstack([posterior.design.mean(axis=0), readout * standard.std(axis=0)[:, None]])
    every = columns.features()
    features = ["(intercept)", *(every[k] for k in mapping.columns)]
    classes = names if len(names) > 2 else names[1:]
    return weights_table(
        posterior.predictor, posterior.votes, posterior.grouping[0], readout, features, classes
    )
