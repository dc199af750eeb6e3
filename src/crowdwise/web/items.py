"""What an annotator sees of an item."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from weakref import WeakKeyDictionary

import pandas as pd

from crowdwise.campaign import roster
from crowdwise.campaign.loop import Campaign
from crowdwise.formats.names import LABEL, TRUSTED, key
from crowdwise.labels.tasks import Task
from crowdwise.web.media import media_file, media_type

MOST_NUMBERS = 40
"""More columns of numbers than this are an embedding or pixels, which nobody can read."""
_SAMPLE = 1000
_TELLING = re.compile(r"(gold|golden|truth|label|prediction|predicted|pred|estimate)s?\d*")
_DOUBTFUL = {*LABEL[1], "target", "y", "true", "correct", "expected", "consensus", "majority"}
_known = WeakKeyDictionary[Campaign, "Columns"]()


@dataclass(frozen=True)
class Columns:
    shown: tuple[str, ...]
    hidden: tuple[str, ...]


@dataclass(frozen=True)
class Part:
    """`place` is its position among the item's cells. A file has no `text`: its name may tell too much."""

    kind: Literal["text", "cell", "image", "audio", "missing"]
    name: str
    text: str
    place: int


def columns_of(campaign: Campaign) -> Columns:
    """Which columns annotators see. Later items have the first ones' columns, so this is worked out once."""
    if campaign not in _known:
        items, features = roster.sample(campaign, _SAMPLE)
        numbers = {k for k, dtype in enumerate(items.dtypes) if dtype.kind in "biuf"}
        # A number that is kept from the model is most often the truth.
        unread = numbers if len(numbers) > MOST_NUMBERS else numbers - features
        shown = {
            str(name): k not in unread and not may_be_answer(str(name), items.iloc[:, k], campaign.task)
            for k, name in enumerate(items.columns)
        }
        _known[campaign] = Columns(
            tuple(name for name in shown if shown[name]), tuple(name for name in shown if not shown[name])
        )
    return _known[campaign]


def may_be_answer(name: str, cells: "pd.Series[Any]", task: Task) -> bool:
    """A `response` or an `answer` can be the very text to judge, so such a name needs cells like labels."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())
    if key(name) in TRUSTED or any(map(_TELLING.fullmatch, words)):
        return True
    if not any(word.rstrip("0123456789") in _DOUBTFUL for word in words):
        return False
    texts = cells.dropna().astype(str).str.strip()
    texts, classes = texts[texts != ""], [str(name) for name in getattr(task, "names", ())]
    prose = (texts.str.count(r"\s") >= 2) | (texts.str.len() > 30) | texts.map(media_type).notna()
    return not (prose & ~texts.isin(classes)).any()


def visible(campaign: Campaign, item: Any, cells: dict[str, Any]) -> list[tuple[str, Any]]:
    """The item's names and cells. An id can give the class away, so it is shown only if nothing else is."""
    found = [(name, cells[name]) for name in columns_of(campaign).shown if not _empty(cells[name])]
    return found or [("item", item)]


def parts_of(item: Any, cells: list[tuple[str, Any]], folder: Path | None) -> list[Part]:
    parts = [_part(name, cell, place, len(cells) == 1, folder) for place, (name, cell) in enumerate(cells)]
    if media_file(folder, item) is not None and all(part.kind in ("text", "cell") for part in parts):
        return [_part("item", item, len(cells), False, folder), *parts]
    return parts


def _part(name: str, cell: Any, place: int, alone: bool, folder: Path | None) -> Part:
    if folder is not None and (kind := media_type(cell)) is not None:
        if media_file(folder, cell) is not None:
            return Part("image" if kind.startswith("image") else "audio", name, "", place)
        if len(cell.split()) <= 3:  # Anything longer is a sentence that ends in a file's name.
            return Part("missing", name, "", place)
    text = f"{cell:.15g}" if isinstance(cell, float) else str(cell)
    prose = isinstance(cell, str) and (alone or len(text) > 40 or "\n" in text or key(name) == "text")
    return Part("text" if prose else "cell", name, text, place)


def _empty(cell: Any) -> bool:
    return not cell.strip() if isinstance(cell, str) else pd.isna(cell) is True
