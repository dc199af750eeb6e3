"""What an annotator sees of an item, the control that they answer with, and the way back to a label."""

import re
from collections.abc import Hashable, Sequence
from typing import Any
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

import pandas as pd

from crowdwise.campaign.state import QuestionState
from crowdwise.campaign.storage.records import Value
from crowdwise.data.media import linked_kind
from crowdwise.data.pairing import GROUP, SIDES
from crowdwise.data.places import shown
from crowdwise.errors import InputError
from crowdwise.formats.platforms.label_studio import results_in
from crowdwise.formats.platforms.rows import Unsupported, text, wording
from crowdwise.integrations.label_studio.client import Json
from crowdwise.tasks.task import Class, Task

CONTROL = "label"
TYPED = "_typed"
"""Ends the name of a box of text in a project where a `Number` has the control's own name."""
MOST_LISTED = 30
"""More choices than this get a box to search them, and scroll."""
_UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class Control:
    """One question's. Its `key` is its name in Label Studio."""

    def __init__(self, task: Task, key: str) -> None:
        self._task, self._key = task, key
        self._choices: dict[str, Class] = {}
        for name in (*(task.choices or ()), *filter(None, [task.none])):
            choice = _literal(name) or "(blank)"
            while choice in self._choices:
                choice += "'"
            self._choices[choice] = name

    def read(self, annotation: Json) -> tuple[object, Value]:
        """The label, and its encoded value. Label Studio stores anything, so this may raise InputError."""
        try:
            found = results_in(annotation, "").get(self._key, ())
        except InputError:
            found = ()
        given: list[Any] = self._typed(annotation) or ([] if isinstance(found, Unsupported) else list(found))
        if self._choices and (unknown := [one for one in given if one not in self._choices]):
            raise InputError(f"{shown(unknown[0])} is not one of the classes")
        label = self._task.from_ticked([self._choices.get(one, one) for one in given])
        try:
            return label, self._task.encode(pd.Series([label], dtype=object), "")[0].tolist()
        except InputError:
            raise InputError(f"{shown(label)} is not a {self._task.name} that the campaign allows") from None

    def _typed(self, annotation: Json) -> list[object]:
        texts: list[object] = []
        results = annotation.get("result") if self._task.studio_control()[0] == "TextArea" else None
        for result in results if isinstance(results, list) else ():
            match result:
                case {"from_name": name, "value": {"text": lines}} if name in (self._key, self._key + TYPED):
                    texts += lines if isinstance(lines, list) else [lines]
        try:
            return [self._task.typed(str(one).strip()) for one in texts]
        except InputError as error:
            raise InputError(f"it says {', '.join(map(shown, texts))}. {str(error).rstrip('.')}") from None

    def element(self) -> Element:
        tag, attributes = self._task.studio_control()
        if tag == "Choices" and len(self._choices) < 2:
            raise InputError(
                "Label Studio needs the classes to offer, and this campaign knows fewer than two. Start it "
                "with --classes, or add gold or labels that have every class."
            )
        control = Element(tag, {"name": self._key, "toName": "item", "required": "true", **attributes})
        for choice in self._choices:
            SubElement(control, "Choice", value=choice)
        if len(self._choices) <= MOST_LISTED:
            return control
        view = Element("View")
        SubElement(
            view, "Filter", name=f"{self._key}_search", toName=self._key, minlength="0", placeholder="Search"
        )
        SubElement(view, "View", style="max-height: 24em; overflow-y: auto").append(control)
        return view


class Form:
    """`columns` are those of the items that may be shown."""

    def __init__(
        self, questions: Sequence[QuestionState], items: pd.DataFrame, columns: Sequence[Hashable]
    ) -> None:
        # Label Studio reads a key as part of a path, so users' own names cannot be keys.
        self._keys = {column: f"column_{number}" for number, column in enumerate(columns, 1)}
        task, several = questions[0].task, len(questions) > 1
        self._controls = {
            one.name: Control(one.task, f"{CONTROL}_{number}" if several else CONTROL)
            for number, one in enumerate(questions, 1)
        }
        view = Element("View")
        if task.compares:
            row = SubElement(view, "View", style="display: grid; grid-template-columns: 1fr 1fr; gap: 1em")
            for side in SIDES:
                SubElement(half := SubElement(row, "View"), "Header", value=side.capitalize(), size="4")
                if self._keys.keys() <= {GROUP}:  # An id can tell too much, such as whose answer this is.
                    SubElement(half, "Text", name=side, value=f"${side}")
                self._show(half, items, f"{side}_")
            SubElement(view, "Text", name="item", value=task.control().prompt)
        else:
            SubElement(view, "Text", name="item", value="$item")
            self._show(view, items, "")
        for one in questions:
            if one.text or several:
                SubElement(view, "Header", value=_literal(one.text or one.name), size="4")
            view.append(self._controls[one.name].element())
        self.config = tostring(view, encoding="unicode")

    def replacing(self, config: str) -> str:
        """The config for a project that has this one. Label Studio refuses to drop a `Number` that has
        answers, so it stays, out of sight."""
        view = fromstring(self.config)
        for box in view.findall("TextArea") if "<Number " in config else ():
            hidden = SubElement(view, "View", style="display: none")
            SubElement(hidden, "Number", name=box.attrib["name"], toName="item")
            box.attrib["name"] += TYPED
        return tostring(view, encoding="unicode")

    def _show(self, view: Element, items: pd.DataFrame, prefix: str) -> None:
        for column, key in self._keys.items():
            SubElement(view, "Header", value=_literal(column), size="5")
            SubElement(view, _tag(items[column]), name=prefix + key, value=f"${prefix}{key}")

    def data(self, items: pd.DataFrame, item: int, other: int | None = None) -> dict[str, str]:
        if other is not None:
            return {
                side if key == "item" else f"{side}_{key}": cell
                for side, one in zip(SIDES, (item, other), strict=True)
                for key, cell in self.data(items, one).items()
            }
        cells = {key: items[column].iloc[item] for column, key in self._keys.items()}
        cells = {"item": items.index[item], **cells}
        return {key: "" if pd.isna(cell) is True else _plain(cell) for key, cell in cells.items()}

    def read(self, annotation: Json) -> tuple[dict[str, object], list[Value]]:
        """Each question's label, and their encoded values. Raises InputError unless all can be read."""
        read = {name: control.read(annotation) for name, control in self._controls.items()}
        return {name: label for name, (label, _) in read.items()}, [value for _, value in read.values()]


def _plain(cell: object) -> str:
    return _UNWRITABLE.sub("\ufffd", text(f"{cell:.15g}" if isinstance(cell, float) else str(cell)))


def _literal(name: object) -> str:
    """In a config, $word stands for a task's data and has no escape. An invisible joiner breaks it up."""
    return wording(_plain(name)).replace("$", "$\u2060")


def _tag(column: pd.Series) -> str:
    """Image or Audio if every cell is a link to one."""
    kinds = set(map(linked_kind, column))
    return (kinds.pop() or "text").capitalize() if len(kinds) == 1 else "Text"
