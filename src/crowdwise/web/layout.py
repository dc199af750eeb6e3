"""What a request puts on the page: parts that stand by themselves, and parts that stand side by side."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from crowdwise.campaign.items import cells_of
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.requests import Request
from crowdwise.data.item_parts import Part, parts_of, visible
from crowdwise.data.pairing import GROUP
from crowdwise.data.twins import twins


@dataclass(frozen=True)
class Layout:
    """`sides` is empty, or has the left and the right. `sources` has the cell behind each part's `place`."""

    shared: list[Part]
    sides: tuple[list[Part], ...]
    sources: list[object]

    @property
    def parts(self) -> list[Part]:
        return [part for some in (self.shared, *self.sides) for part in some]

    @property
    def kinds(self) -> set[str]:
        return {part.kind for part in self.parts}

    @staticmethod
    def split(parts: list[Part]) -> tuple[list[Part], list[Part]]:
        """Those that get a line of their own, and the short cells."""
        return [one for one in parts if one.kind != "cell"], [one for one in parts if one.kind == "cell"]


def layout_of(journal: Journal, request: Request, shown: Sequence[Hashable], folder: Path | None) -> Layout:
    one = visible(shown, request.item, cells_of(journal, request.id))
    if request.other is None:
        return _with_twins(parts_of(request.item, one, folder), [*(cell for _, cell in one), request.item])
    other = visible(shown, request.other, cells_of(journal, request.id, other=True))
    return _of_pair((request.item, one), (request.other, other), folder)


def _with_twins(parts: list[Part], sources: list[object]) -> Layout:
    """An item that is a fixed pair, such as answer_a and answer_b. Measurements such as x1 and x2 are not."""
    named = {part.name: part for part in parts if isinstance(sources[part.place], str)}
    found = twins(named)
    left, right = [one.left for one in found], [one.right for one in found]
    sides = tuple([_as_prose(named[name]) for name in names] for names in (left, right) if found)
    rest = [part for part in parts if part.name not in left + right]
    return Layout(
        [_as_prose(part) if found and part.name in named else part for part in rest], sides, sources
    )


def _of_pair(
    left: tuple[object, list[tuple[str, object]]],
    right: tuple[object, list[tuple[str, object]]],
    folder: Path | None,
) -> Layout:
    """What the two have in common, such as the prompt that both answer, is shown once."""
    common = [cell for cell in left[1] if cell in right[1]]
    if len(common) in (len(left[1]), len(right[1])):
        common = [(name, cell) for name, cell in common if name == GROUP]
    sources = [cell for _, cell in common]
    shared, sides = parts_of(None, common, folder), []
    for item, cells in (left, right):
        own = [cell for cell in cells if cell not in common] or [("item", item)]
        sides.append([replace(part, place=part.place + len(sources)) for part in parts_of(item, own, folder)])
        sources += [*(cell for _, cell in own), item]
    return Layout(shared, tuple(sides), sources)


def _as_prose(part: Part) -> Part:
    return replace(part, kind="text") if part.kind == "cell" else part
