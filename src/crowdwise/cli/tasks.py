"""Which task a command takes, and how it says so."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from crowdwise.labels.tasks import Task

GUESSED = " (going by the labels; --task sets it)"


def chosen_task(name: str | None, target: str | None, labels: "pd.Series[Any]") -> "tuple[Task, str]":
    """The task, and words to follow its name."""
    from crowdwise.campaign.methods import task_named
    from crowdwise.formats.tables import guess_task

    if name is None and target is None:
        return guess_task(labels), GUESSED
    return task_named(name or "class"), ""
