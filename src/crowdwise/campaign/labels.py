"""Answers that no request bought: gold, and labels from elsewhere."""

from dataclasses import replace

import numpy as np
import pandas as pd

from crowdwise.campaign import pool
from crowdwise.campaign.answers import admit
from crowdwise.campaign.arguments import plain_ids
from crowdwise.campaign.items import add_drawn, picked
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.storage import records
from crowdwise.data.codes import code_gold, code_labels, read_answers, read_gold
from crowdwise.data.places import source
from crowdwise.data.table import Table, Trusted


def add_gold(journal: Journal, gold: Trusted) -> None:
    with journal.reading() as state:
        state.task.require("gold")
    given = read_gold(gold)
    drawn = picked(journal, pool.lacking(journal, given.index))
    with journal.writing() as state:
        add_drawn(journal, drawn)
        task = state.task.admitting(given, source(given, "gold"))
        coded = code_gold(given.set_axis(given.index.astype(str)), state.item_names, task)
        admit(journal, state, task)
        journal.add(records.GoldAdded(coded.item, coded.value))


def add_labels(journal: Journal, labels: Table) -> int:
    """Returns how many were new. One that the campaign has already is left out, so a retry is safe."""
    answers = read_answers(labels)
    if answers.rows is None:
        answers = replace(answers, item=answers.item.astype(str))
    elif not isinstance(answers.rows, pd.RangeIndex):
        answers = replace(answers, rows=answers.rows.astype(str))
    names = plain_ids(answers.annotators, answers.where, "annotator")
    drawn = picked(journal, pool.lacking(journal, answers.item if answers.rows is None else answers.rows))
    with journal.writing() as state:
        add_drawn(journal, drawn)
        task = state.task.admitting(answers.label, answers.where)
        coded, had = code_labels(answers, state.item_names, task), state.labels()
        admit(journal, state, task)
        for name in names:
            if str(name) not in state.codes:
                # Whoever labelled for an earlier project is not waiting for work in this one.
                journal.add(records.Joined(name, state.settings.price, state.settings.cap))
                journal.add(records.StandingChanged(state.code(name), "imported"))
        coded = replace(coded, annotator=np.array([state.code(n) for n in names], np.int64)[coded.annotator])
        keys = (
            pd.MultiIndex.from_arrays([one.item, one.annotator, *np.atleast_2d(one.value.T)])
            for one in (coded, had)
        )
        new = coded.select(~next(keys).isin(next(keys)))
        if len(new):
            journal.add(records.LabelsAdded(new.item, new.annotator, new.value, confidence=new.confidence))
        return len(new)
