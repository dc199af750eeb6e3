"""The search box that stands in for the buttons of many classes. static/search.js is its other half."""

import json
from collections.abc import Sequence
from functools import lru_cache

from fastapi import HTTPException, Response

from crowdwise.campaign.links import digest
from crowdwise.campaign.state import QuestionState
from crowdwise.data.places import shown
from crowdwise.errors import InputError
from crowdwise.tasks.task import Control, Task

MOST_BUTTONS = 30
SUGGESTED = 5


def is_searched(control: Control) -> bool:
    return len(control.choices) > MOST_BUTTONS and control.none_key is None and not control.ordered


def edition(control: Control) -> str:
    """A browser keeps the list of classes for as long as this stays the same."""
    return _edition(control, id(control))


@lru_cache(64)
def _edition(control: Control, identity: int) -> str:
    return digest(repr(control.choices))[:16]


def class_list(questions: Sequence[QuestionState], question: int) -> Response:
    """The names by position. A list only ever grows at its end, so an older copy's positions stay right."""
    if not 0 <= question < len(questions):
        raise HTTPException(404)
    names = list(map(str, questions[question].task.control().choices))
    return Response(json.dumps(names), media_type="application/json")


def class_named(task: Task, control: Control, text: str) -> object:
    """What was typed and not chosen from the list. A part of a name is never taken for the whole."""
    if control.typed is not None:
        return task.typed(text)
    if not text:
        raise InputError("Choose one of the answers.")
    folded = text.casefold()
    alike = [name for name in control.choices if folded in str(name).casefold()]
    same = [name for name in alike if str(name).strip().casefold() == folded]
    if len(found := [name for name in same if str(name) == text] or same) == 1:
        return found[0]
    names = ", ".join(map(shown, (same or alike)[:SUGGESTED]))
    advice = f"Give the whole name, such as {names}." if alike else "Search for another part of the name."
    raise InputError(f"No class is named {shown(text)}. {advice}")
