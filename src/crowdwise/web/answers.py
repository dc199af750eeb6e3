"""From the fields of the labelling page to an answer."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from crowdwise.campaign.state import QuestionState
from crowdwise.errors import InputError
from crowdwise.tasks.task import Task
from crowdwise.web.controls import control_of
from crowdwise.web.search import class_named, is_searched

POINT_LANGUAGES = ("en", "ja", "zh", "ko", "he", "th", "hi", "bn", "ta", "ms", "fil", "sw", "*", "")
"""Those that write decimals with a point. In the others, 12.500 may mean twelve thousand five hundred."""
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")


def check_points(task: Task, typed: str, accepted: str) -> None:
    """`accepted` is the browser's list of languages."""
    language = re.split(r"[-,;]", accepted.strip().casefold())[0]
    if (
        control_of(task).typed == "digits"
        and language not in POINT_LANGUAGES
        and _GROUPED.fullmatch(text := typed.strip())
    ):
        raise InputError(f"{text} can be read in two ways. Type {text.replace('.', '')} or {text}0.")


def check_one_way(task: Task, choice: str, typed: str) -> None:
    """A search box sends the name of what was chosen as well."""
    if choice and typed.strip() and not is_searched(control_of(task)):
        raise InputError("Either choose an answer, or type one.")


def read_answer(task: Task, choice: str, typed: str, ticked: Sequence[str] = ()) -> object:
    """A button sends its position, because a browser may alter the text of a class."""
    control = control_of(task)
    if not choice and is_searched(control):
        return class_named(task, control, typed.strip())
    if not choice and control.typed is not None:
        return task.typed(typed.strip())
    places = _places(len(control.choices))
    if control.none_key is not None:
        # The script joins the ticks by commas. The only button with a choice is the one for none.
        ticks = [place for field in ticked for place in field.split(",") if place]
        if places >= set(ticks):
            chosen = [control.choices[int(place)] for place in ticks]
            return task.from_ticked([*chosen, *([task.none] if choice else [])])
    elif choice in places:
        return control.choices[int(choice)]
    raise InputError("Choose one of the answers.")


@lru_cache(64)
def _places(choices: int) -> frozenset[str]:
    return frozenset(map(str, range(choices)))


def read_answers(
    questions: Sequence[QuestionState], fields: Mapping[str, object], languages: str
) -> dict[str, object]:
    """Question k has a chosen place in `qk`, or text in `tk`, or a field `qk-place` for each tick."""
    found = {}
    for k, one in enumerate(questions):
        choice, typed = (str(fields.get(f"{kind}{k}", "")) for kind in "qt")
        ticked = [name.partition("-")[2] for name in fields if name.startswith(f"q{k}-")]
        try:
            check_one_way(one.task, choice, typed)
            check_points(one.task, typed, languages)
            found[one.name] = read_answer(one.task, choice, typed, ticked)
        except InputError as error:
            raise InputError(f"{one.text or one.name}: {error}") from None
    return found
