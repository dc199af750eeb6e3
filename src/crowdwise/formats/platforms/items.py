"""What identifies an item of an export, and what of it may serve as features."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pandas as pd

from crowdwise.errors import InputError
from crowdwise.formats.platforms.questions import listed
from crowdwise.labels.places import shown

_ID_NAMES = ("item", "item_id", "itemid", "id")
# Requesters upload more than annotators see. A word of its name gives such a column away.
_ANSWER_WORDS = {"gold", "golden", "truth", "hint", "hints", "expected", "correct", "control", "honeypot"}
_PEOPLE_WORDS = {"assignee", "annotator", "worker", "workerid"}
_ANSWER_NAMES = {"label", "labels", "true_label", "class", "gt", "prediction", "groundtruth"}
_ROUTING_NAMES = {"batch", "batch_id", "hit", "hit_id", "request", "request_id", "priority", "ip"}


@dataclass(frozen=True, slots=True)
class Item:
    id: str
    content: Mapping[str, str]
    place: str
    numbered: bool  # The id is the platform's, so another upload of the item has another.


def is_withheld(name: str) -> bool:
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).casefold())
    return "_".join(words) in _ANSWER_NAMES | _ROUTING_NAMES or bool(
        set(words) & (_ANSWER_WORDS | _PEOPLE_WORDS)
    )


def own_id(inputs: Mapping[str, str], names: Iterable[str] = _ID_NAMES) -> str | None:
    """The input in which the requester has put an id."""
    present = {name.casefold(): name for name, cell in inputs.items() if cell}
    return next((present[name] for name in names if name in present), None)


def identify(inputs: Mapping[str, str], task: str, place: str) -> Item:
    """By the requester's id, or else the platform's, or else by what was shown."""
    if name := own_id(inputs):
        return Item(inputs[name], {key: cell for key, cell in inputs.items() if key != name}, place, False)
    if task:
        return Item(task, inputs, place, True)
    cells = [cell for cell in inputs.values() if cell]
    if not cells:
        raise InputError(f"{place}: nothing says which item this is. Fill in its inputs or remove the row.")
    is_address = len(cells) == 1 and re.fullmatch(r"\w[!-~]{0,300}[./]\w[!-~]{0,300}", cells[0])
    return Item(cells[0] if is_address else digest(inputs), inputs, place, False)


def digest(content: Mapping[str, str]) -> str:
    """Starts with a letter, so that no spreadsheet takes it for a number."""
    cells = sorted((name.casefold(), " ".join(cell.split())) for name, cell in content.items() if cell)
    return "item-" + hashlib.sha256(json.dumps(cells).encode()).hexdigest()[:16]


def item_table(items: Iterable[Item]) -> tuple[pd.DataFrame, list[str]]:
    """One row for each id, with notes. An id that stands for two things is refused."""
    contents: dict[str, dict[str, str]] = {}
    places: dict[str, str] = {}
    unsteady: dict[str, None] = {}
    for item in items:
        known, first = contents.setdefault(item.id, {}), places.setdefault(item.id, item.place)
        shared = [name for name, cell in item.content.items() if cell and known.get(name)]
        differing = [name for name in shared if known[name].split() != item.content[name].split()]
        unrelated = not shared and any(known.values()) and any(item.content.values())
        if unrelated or (differing and max(shared, key=lambda name: len(known[name])) in differing):
            raise InputError(
                f"{item.place}: the item {shown(item.id)} has other content than at {first}, so one id "
                "stands for two things. Give only the newer export of a project whose items were edited. "
                "Otherwise convert each file by itself, and give the items ids of their own."
            )
        unsteady.update(dict.fromkeys(differing))
        known.update({name: cell for name, cell in item.content.items() if not known.get(name)})
    names = dict.fromkeys(name for known in contents.values() for name, cell in known.items() if cell)
    columns = [name for name in names if name not in unsteady]
    table = pd.DataFrame(
        [[known.get(name, "") for name in columns] for known in contents.values()],
        index=pd.Index(list(contents), name="item", dtype=object),
        columns=columns,
        dtype=object,
    )
    return table, [f"not used as features, as they vary within an item: {listed(unsteady)}."] * bool(unsteady)
