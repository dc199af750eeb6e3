"""What the tasks share whose answer is one of a list: a class, or a grade."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from crowdwise.assurance.review import Review
from crowdwise.assurance.shares import Shares, class_shares
from crowdwise.data import spelling
from crowdwise.data.phrases import counted
from crowdwise.data.places import blank, refuse
from crowdwise.data.table import Array, Beliefs, Floats, Gold, Ints
from crowdwise.errors import InputError
from crowdwise.models.posterior import Posterior
from crowdwise.tasks.task import Class, Control, Task

LONGEST_NAME = 100
"""Of a class that an annotator types."""


@dataclass(frozen=True)
class Choices(Task):
    """If the `names` are `declared`, no other is admitted. Beliefs are each one's probability."""

    names: tuple[Class, ...] = ()
    declared: bool = False

    nouns: ClassVar[str]

    @property
    def classes(self) -> tuple[Class, ...]:
        return self.names

    def closed(self) -> Self:
        return replace(self, declared=True)

    def spelt_out(self, column: pd.Series, where: str, commas: bool | None = False) -> pd.Series:
        return spelling.plain_classes(column, list(map(str, self.names)), where)

    def one_spelling(self, column: pd.Series, where: str) -> pd.Series:
        return spelling.one_spelling(column, list(map(str, self.names)), where)

    def encode(self, answers: pd.Series, where: str) -> Floats:
        codes = self._codes(answers)
        if (codes < 0).any():
            missing = "the answer is missing. Fill it in or remove the row."
            refuse(answers, blank(answers), where, lambda _: missing)
            known = ", ".join(map(str, self.names[:20]))
            refuse(answers, codes < 0, where, lambda cell: f"{cell} is not one of the {self.nouns}: {known}.")
        return codes.astype(np.float64)

    def plain_code(self, answer: object) -> float | None:
        code = self._lookup.get(answer) if isinstance(answer, Class) else None
        return None if code is None else float(code)

    def decode(self, values: Floats) -> Array:
        mixed = len({isinstance(name, str) for name in self.names}) > 1
        return np.array(self.names, dtype=object if mixed else None)[values.astype(np.int64)]

    def control(self) -> Control:
        keys = tuple(map(str, self.names))
        if not all(re.fullmatch(r"-?\d{1,3}", key) for key in keys):
            keys = tuple(str(number) for number in range(1, len(keys) + 1))
        prompt = "Choose one" if self.names else "Type the class"
        return Control(prompt, self.names, keys, None if self.declared else "text")

    def typed(self, text: str) -> Class:
        """The known class that is spelt so, or else but for letter case."""
        alike = [self.names[self._lookup[text]]] if text in self._lookup else []
        alike = alike or [name for name in self.names if str(name).strip().casefold() == text.casefold()]
        if not (alike or (0 < len(text) <= LONGEST_NAME and text.isprintable())):
            raise InputError(f"Give the name of a class, in at most {LONGEST_NAME} characters.")
        return alike[0] if alike else text

    def sent(self, label: object) -> object:
        """In JSON, 1.0 is 1."""
        label = int(label) if isinstance(label, float) and label.is_integer() else label
        found = self.typed(str(label).strip())
        return found if isinstance(label, str) or found in self.names else label

    def describe(self, beliefs: Beliefs) -> dict[str, Array]:
        if not self.names:
            return {"estimate": np.full(len(beliefs), None), "probability": np.full(len(beliefs), np.nan)}
        best = self.best(beliefs)
        return {"estimate": self.decode(best), "probability": beliefs[np.arange(len(best)), best.astype(int)]}

    def best(self, beliefs: Beliefs) -> Floats:
        """A tie goes to the first class, whatever the rounding errors."""
        known = beliefs[:, : len(self.names)]
        return np.argmax(known >= known.max(axis=1, keepdims=True) - 1e-9, axis=1).astype(np.float64)

    def errors(self, beliefs: Beliefs, truth: Floats) -> dict[str, float]:
        """A truth of a class that the model has not met counts as a miss."""
        return {"error": float(np.mean(self.best(beliefs) != truth))}

    def expected_error(self, beliefs: Beliefs) -> float:
        return float(np.mean(1 - beliefs.max(axis=1)))

    def certain(self, values: Floats, width: int) -> Beliefs:
        return (values[:, None] == np.arange(width)).astype(np.float64)

    def cautious(self, posterior: Posterior) -> Beliefs:
        from crowdwise.planning.information import Tables
        from crowdwise.planning.next_label import cautious_beliefs

        return cautious_beliefs(posterior) if isinstance(posterior, Tables) else posterior.consensus()

    def doubts(self, beliefs: Beliefs, tolerance: float | None) -> Floats:
        return 1 - beliefs.max(axis=1)

    def doubts_after(
        self, posterior: Posterior, items: Ints, annotators: Ints, tolerance: float | None
    ) -> list[tuple[Floats, Floats]]:
        from crowdwise.planning.information import Tables
        from crowdwise.planning.next_label import class_doubts_after

        assert isinstance(posterior, Tables)
        return class_doubts_after(posterior, items, annotators)

    def label_doubt(self, beliefs: Beliefs, values: Floats) -> Floats:
        return 1 - beliefs[np.arange(len(values)), values.astype(np.int64)]

    @property
    def share_names(self) -> tuple[Class, ...]:
        return self.names

    def shares(self, beliefs: Beliefs, trusted: Gold) -> Shares:
        return class_shares(beliefs, trusted.item, trusted.value, trusted.audited)

    def in_scale(self, error: float, review: Review) -> str:
        return f"That is about {round(error * review.labelled):,} of {counted(review.labelled, 'item')}."

    @cached_property
    def _lookup(self) -> dict[object, int]:
        """An answer matches a class by value, or else as text: a sheet gives back the class 1 as "1"."""
        lookup: dict[object, int] = {str(name): code for code, name in enumerate(self.names)}
        return lookup | {name: code for code, name in enumerate(self.names)}

    def _codes(self, answers: pd.Series) -> Ints:
        lookup = self._lookup
        row, distinct = pd.factorize(answers.to_numpy(object) if len(answers) == 1 else answers)
        codes = [lookup.get(answer, lookup.get(str(answer), -1)) for answer in distinct]
        return np.array([*codes, -1], np.int64)[row]
