"""Files that are added to a campaign. Each function returns sentences on what it did."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from crowdwise.campaign.answers import Receipt
from crowdwise.campaign.campaign import Campaign
from crowdwise.data.phrases import counted
from crowdwise.formats.answer_sheets import read_sheet
from crowdwise.formats.flags import ColumnNames
from crowdwise.formats.label_files import Documents, read_label_files
from crowdwise.formats.pair_layouts import read_pair_audit
from crowdwise.formats.tables import read_answers, read_audit
from crowdwise.workflows.questions import Asked, once


def add_gold_file(campaign: Campaign, path: Path, columns: ColumnNames) -> str:
    campaign.task.require("gold")
    if len((asked := _asked(campaign, [], columns)).questions) > 1:
        campaign.add_gold(each := asked.answers(path, {}, _known(campaign)))
        return f"Set {counted(sum(map(len, each.values())), 'gold answer')}."
    campaign.add_gold(
        gold := read_answers(path, campaign.task, _known(campaign), columns.item, columns.label)
    )
    return f"Set the gold of {counted(len(gold), 'item')}."


def add_audit_file(campaign: Campaign, path: Path, columns: ColumnNames) -> str:
    if len((asked := _asked(campaign, [], columns)).questions) > 1:
        new = campaign.add_audit(asked.answers(path, {}, _known(campaign), audit=True))
    elif campaign.task.compares:
        new = campaign.add_audit(read_pair_audit(path, campaign.task))
    else:
        new = campaign.add_audit(read_audit(path, campaign.task.closed(), _known(campaign), columns.item))
    return f"Added {counted(new, 'new answer')} to the audit."


def add_label_files(
    campaign: Campaign, paths: Sequence[Path], columns: ColumnNames, with_items: bool, with_gold: bool
) -> list[str]:
    """An export may also bring items that the campaign lacks, and gold."""
    from crowdwise.workflows.inputs import exported_gold

    asked, known, done = _asked(campaign, paths, columns), _known(campaign), []
    several = len(asked.questions) > 1
    each = (
        asked.read()[1]
        if several
        else {asked.questions[0].name: read_label_files(asked.documents, task=campaign.task)}
    )
    files = next(iter(each.values()))
    cells = files.item_cells if with_items else None
    if known is not None and cells is not None and not cells.index.isin(known.index).all():
        table = cells[[]] if (table := files.items()) is None else table
        campaign.add_items(lacking := table[~table.index.isin(known.index)])
        done.append(f"Added {counted(len(lacking), 'item')} from the export.")
    new = campaign.add_labels({name: one.labels for name, one in each.items()} if several else files.labels)
    given = sum(len(one.labels) for one in each.values())
    for name, one in each.items() if with_gold else ():
        if (gold := exported_gold(one, one.known_task(), _known(campaign))) is not None:
            campaign.add_gold({name: gold} if several else gold)
    had = f" The campaign had the other {given - new:,} already." if new < given else ""
    return [*done, f"Added {counted(new, 'label')}, without charge.{had}"]


def tell_file(
    campaign: Campaign, path: Path, label_column: str | None, correct: bool
) -> tuple[Receipt, list[object]]:
    """Also gives the classes that are new."""
    asked = _asked(campaign, [], ColumnNames())
    with once():
        sheets = {
            one.name: read_sheet(path, one.task, label_column, wanted if wanted.every[1:] else None)
            for one, wanted in asked.each()
            if one.task is not None
        }
    receipt = campaign.tell_all(sheets, correct=correct)
    tasks = zip(asked.questions, campaign._questions(), strict=True)
    return receipt, [
        name
        for old, new in tasks
        if old.task and new.task
        for name in (new.task.classes or ())[old.task.n_classes :]
    ]


def _asked(campaign: Campaign, labels: Sequence[Path], columns: ColumnNames) -> Asked:
    questions = campaign._questions()
    return Asked(Documents(labels, columns, [one.name for one in questions]), questions)


def _known(campaign: Campaign) -> pd.DataFrame | None:
    """None if it has a pool, in which it looks for any other item itself."""
    if campaign.pool is not None:
        return None
    known = campaign.items().rename(index=str)
    known.attrs["source"] = "the campaign"
    return known
