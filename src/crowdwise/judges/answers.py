"""Reading a judge's answer. What could mean two things, or is not among the allowed answers, is never
guessed."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from numbers import Real
from typing import Any

import pandas as pd

from crowdwise.errors import InputError
from crowdwise.tasks.task import Task

KEYS = ("answer", "label")
SHORT = 200
MOST_OBJECTS = 50
"""An answer with more opening braces than this is not read."""
_THOUGHT = re.compile(r"</(?:think|thinking|reasoning)>|\[/THINK\]")
_THINKING = re.compile(r"<(?:think|thinking|reasoning)>|\[THINK\]")
_LINE = r"^[ \t*#>_-]{{0,8}}(?:final )?(?:{})[*_ ]{{0,4}}:(.+)$"
_PAIRS = {"**", "__", "``", '""', "''", "“”", "‘’"}
_DRESS = " \t\r\n*_`\"'“”‘’"


@dataclass(frozen=True)
class Answer:
    """`words` is the answer as it was written, and `confidence` is the judge's own statement."""

    value: float | list[float]
    words: str
    confidence: float | None


def read_answer(text: str, task: Task) -> Answer:
    """After any thinking, it is JSON, a line "Answer: ...", or the answer alone. Raises InputError."""
    objects = list(_objects(text := _after_thinking(text)))
    fields = [(key.casefold(), value, end) for pairs, end in objects for key, value in pairs]
    given = [(value, end) for key, value, end in fields if key in KEYS] + _lines(text, KEYS)
    stated = [(value, end) for key, value, end in fields if key == "confidence"] + _lines(
        text, ["confidence"]
    )
    given = given or [(re.sub(r"\A```\w*\n|\n```\Z", "", text), len(text))]
    values = [_dressed(one, task) for one, _ in given]
    rest = text[max(end for _, end in given) :]
    if any(value != values[0][0] for value, _ in values) or _names_another(rest, values[0][1], task):
        raise InputError("it gave several different answers")
    return Answer(*values[0], confidence_of(stated[-1][0]) if stated else None)


def read_answers(text: str, tasks: Mapping[str, Task]) -> list[Answer]:
    """For several questions it is one JSON object, with each one's answer, or its answer and confidence."""
    objects, found = list(_objects(text := _after_thinking(text))), []
    if len(objects) != 1 or text[objects[0][1] :].strip(_DRESS):
        raise InputError("its answer is not one JSON object")
    for name, task in tasks.items():
        parts = [value for key, value in objects[0][0] if key.strip().casefold() == name.casefold()]
        fields = [
            (key.casefold(), value)
            for part in parts
            for key, value in (part if isinstance(part, tuple) else [("answer", part)])
        ]
        if len(given := [value for key, value in fields if key in KEYS]) != 1:
            raise InputError(f"it gave {'several answers' if given else 'no answer'} to {name!r}")
        found.append(Answer(*_dressed(given[0], task), confidence_of(dict(fields).get("confidence"))))
    return found


def _after_thinking(text: str) -> str:
    text = _THOUGHT.split(text)[-1].strip()
    if not text or _THINKING.search(text):
        raise InputError("it gave only its thinking" if text else "its answer was empty")
    return text


def _names_another(rest: str, words: str, task: Task) -> bool:
    """Whether what follows the answer could take it back."""
    rest = re.sub(_LINE.format("confidence"), "", rest, flags=re.IGNORECASE | re.MULTILINE).casefold()
    named = (
        re.findall(r"\d+", rest)
        if task.choices is None
        else [
            name
            for name in (str(one).casefold() for one in task.choices)
            if rest and name in rest and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", rest)
        ]
    )
    return not set(named) <= {words.casefold()}


def coded(answer: object, task: Task) -> float | list[float]:
    """One of the answers that the task has already: no judge can make a new class."""
    return (
        _coded_text(answer, task) if isinstance(answer, str) and len(answer) < SHORT else _coded(answer, task)
    )


def _coded(answer: object, task: Task) -> float | list[float]:
    label = (closed := task.closed()).from_judge(answer)
    code = closed.plain_code(label)
    return (
        code
        if code is not None
        else closed.encode(pd.Series([label], dtype=object), "The answer").tolist()[0]
    )


_coded_text = lru_cache(1024)(_coded)


def confidence_of(stated: object) -> float | None:
    """From 0 to 1. A figure above 1 is a percentage."""
    if isinstance(stated, bool) or not isinstance(stated, str | Real):
        return None
    with suppress(ValueError, OverflowError):
        number = float((text := str(stated).strip(_DRESS)).removesuffix("%"))
        number /= 100 if text.endswith("%") or number > 1 else 1
        return number if 0 <= number <= 1 else None
    return None


def token_confidence(
    tokens: Sequence[tuple[str, float]], words: str, question: str | None = None
) -> float | None:
    """The probability of the tokens that spell the answer, or None if they cannot be found."""
    text = "".join(token for token, _ in tokens)
    start = max((found.end() for found in _THOUGHT.finditer(text)), default=0)
    if question is not None:
        if (
            key := re.compile(rf'"{re.escape(question)}"\s*:\s*\{{', re.IGNORECASE).search(text, start)
        ) is None:
            return None
        start = key.end()
    marker = re.compile(rf"(?:{'|'.join(KEYS)})\W{{0,3}}:", re.IGNORECASE).search(text, start)
    if not words or (first := text.find(words, marker.end() if marker else start)) < 0:
        return None
    place, log = 0, 0.0
    for token, logprob in tokens:
        log += logprob if place < first + len(words) and place + len(token) > first else 0
        place += len(token)
    return math.exp(log) if log <= 0 else None


def _dressed(answer: object, task: Task) -> tuple[float | list[float], str]:
    """As it stands, or else with the quotes, emphasis and full stop around it taken off, a layer at a
    time."""
    forms = [answer]
    while isinstance(text := forms[-1], str) and len(forms) < 12 and (text := text.strip()):
        if text[0] + text[-1] in _PAIRS and len(text) > 1:
            forms.append(text[1:-1])
        elif text.endswith(".") or text.startswith("** "):  # The second ends the bold of "Answer:".
            forms.append(text.removesuffix(".") if text.endswith(".") else text[2:])
        else:
            break
    for form in forms:
        with suppress(InputError):
            return coded(form, task), form.strip() if isinstance(form, str) else json.dumps(form)
    raise InputError("its answer is not one of those allowed")


def _lines(text: str, keys: Sequence[str]) -> list[tuple[str, int]]:
    found = re.finditer(_LINE.format("|".join(keys)), text, re.IGNORECASE | re.MULTILINE)
    return [(line[1], line.end()) for line in found]


def _objects(text: str) -> Iterator[tuple[list[tuple[str, Any]], int]]:
    """The outermost JSON objects, each with its end. They come as pairs, so that a key given twice shows.

    One in the middle of a sentence is a quotation or an example, and is left out.
    """
    decoder, end = json.JSONDecoder(object_pairs_hook=tuple), 0
    starts = [found.start() for found in islice(re.finditer(r"\{", text), MOST_OBJECTS + 1)]
    if len(starts) > MOST_OBJECTS:
        raise InputError("its answer is not in the form that was asked for")
    for start in starts:
        with suppress(ValueError, RecursionError):
            if start >= end:
                pairs, end = decoder.raw_decode(text, start)
                before = text[text.rfind("\n", 0, start) + 1 : start].strip()
                if not before or before.endswith((":", "`", "`json", "}")):
                    yield pairs, end
