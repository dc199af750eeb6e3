"""What a task must say of its kind of answer. docs/reference/architecture.md shows how to write one."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np
import pandas as pd

from crowdwise.assurance.agreement import Agreement, nominal_agreement
from crowdwise.assurance.error import Error, share_wrong
from crowdwise.assurance.review import Review
from crowdwise.assurance.shares import Shares
from crowdwise.data.phrases import percent, short
from crowdwise.data.table import Array, Beliefs, Bools, Evidence, Floats, Gold, Ints, Labels
from crowdwise.errors import InputError, choose
from crowdwise.features.feature_map import Targets
from crowdwise.models.posterior import Fit, Posterior
from crowdwise.planning.market import Pairs
from crowdwise.planning.policy import Method, Situation
from crowdwise.planning.shortlist import BY_LOT

if TYPE_CHECKING:
    from crowdwise.pay.rules import Assessment, Band, Rule

Class = str | int | float | bool
T = TypeVar("T")


@dataclass(frozen=True)
class Control:
    """How a page asks. `choices` get a button, and `keys` are what to type for each. `typed` adds a field.

    Choices that are `ordered` stand in one row or one column. With a `none_key` they are boxes to tick,
    and that key says that none applies.
    """

    prompt: str
    choices: tuple[Class, ...] = ()
    keys: tuple[str, ...] = ()
    typed: Literal["text", "digits"] | None = None
    signed: bool = True
    ordered: bool = False
    none_key: str | None = None

    @property
    def scale(self) -> bool:
        """Whether the choices are their own keys."""
        return self.keys == tuple(map(str, self.choices))


@dataclass(frozen=True)
class Words:
    """What users read. `loss` names the error, and `verdict` is the report's sentence around its {error}.

    `quality` follows the report's definition of quality, which is of the doubt about the `subject`. `pay`
    follows the rule that annotators are told. `doubtful` heads the list of items that need another look.
    """

    loss: str
    verdict: str
    quality: str = ""
    pay: str = ""
    subject: str = "an item"
    answer: str = ""
    """What an answer is, for an owner who is choosing a task."""
    unit: str = "item"
    """What the error is measured on."""
    doubtful: str = (
        "Here the labels are few or weak, or conflict with each other or with the item’s features."
    )


class deferred(Generic[T]):
    """A class's attribute that is made when it is first read.

    Models, policies and pay rules need SciPy, which takes longer to import than an answer takes to store.
    """

    def __init__(self, make: Callable[[Any], T]) -> None:
        self._make = cache(make)

    def __get__(self, instance: object, owner: type) -> T:
        return self._make(owner)


class Task(ABC):
    """A subclass is a frozen dataclass, which is saved with a model under the name `stored_as`.

    An answer is coded as floats of the given `shape`: one number, or say one for each option.
    """

    name: ClassVar[str]
    stored_as: ClassVar[str]
    words: ClassVar[Words]
    methods: ClassVar[deferred[Mapping[str, Method]]]
    """By the name of the policy."""
    models: ClassVar[deferred[Mapping[str, Fit]]]
    predictors: ClassVar[deferred[Mapping[str, type]]] = deferred(lambda _: {})
    """Any kinds of predictor that are its models' own, by the names that they are saved under."""
    pay_rules: ClassVar[deferred[Mapping[str, Rule]]]
    band: ClassVar[Band]
    """The quality at which the bonus starts and is whole, unless the owner says otherwise."""
    needs_tolerance: ClassVar[bool] = False
    """Whether a guarantee must say how far an answer may be off."""
    compares: ClassVar[bool] = False
    """Whether an answer is about two items."""
    lacks: ClassVar[Mapping[str, str]] = {}
    """Why it has no "guarantee", "expert", "gold", "pool" or "simulation", for any that it has not."""

    def require(self, *features: str) -> None:
        for feature in features:
            if feature in self.lacks:
                raise InputError(self.lacks[feature])

    none: ClassVar[str | None] = None
    """Where an answer ticks any number of options: the word for ticking none."""

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    # What answers are allowed

    @abstractmethod
    def declaring(self, classes: Iterable[Class] | None, ends: Iterable[float] | None) -> Self:
        """This task with the classes or the range that the owner gave. It refuses what does not apply."""

    @property
    def classes(self) -> tuple[Class, ...] | None:
        """Those known so far, or None if the task has no such thing."""
        return None

    @property
    def choices(self) -> tuple[Class, ...] | None:
        """The words that an answer is made of, or None if it is a number."""
        return self.classes

    @property
    def n_classes(self) -> int:
        return len(self.classes or ())

    @property
    def ends(self) -> tuple[float, float] | None:
        return None

    @property
    def is_open(self) -> bool:
        """Whether a new answer becomes a new class."""
        return False

    def admitting(self, answers: pd.Series, where: str) -> Self:
        """This task, with any classes that are new in `answers` added at the end."""
        return self

    def sorted(self) -> Self:
        """This task with the classes in an order that does not depend on which came first."""
        return self

    def unlimited(self) -> Self:
        """This task without its declared range or list, which a truth need not keep to."""
        return self

    def of_truth(self) -> Task:
        """The task that reads an item's truth."""
        return self

    def closed(self) -> Self:
        """This task, admitting no class beyond those that it has."""
        return self

    def fixed(self) -> Self:
        """This task as a campaign stores it. One whose list cannot grow later must have it by now."""
        return self

    @property
    def grows(self) -> bool:
        """Whether a list that was not declared can grow without changing the codes of earlier answers."""
        return self.classes is None or self.is_open

    def with_target(self) -> Task:
        raise InputError("A target is for classes. Leave it out, or choose the task 'class'.")

    def without_target(self) -> Task:
        return self

    # Reading and storing

    def recognises(self, answers: pd.Series) -> bool:
        """Whether a file with this text in its labels means this task, when nobody has said."""
        return False

    def check_labels(self, items: pd.Series, labels: pd.Series, where: str) -> None:  # noqa: B027
        """Raises InputError if, taken together, these cannot be the answers that were meant."""

    def spelt_out(self, column: pd.Series, where: str, commas: bool | None = False) -> pd.Series:
        """The text of one file's answers in plain form, and empty where there is none.

        `commas` says whether the file has decimal commas, and is None if many people typed it.
        """
        return column

    def one_spelling(self, column: pd.Series, where: str) -> pd.Series:
        """The text of all files' answers, with one spelling for each."""
        return column

    @abstractmethod
    def encode(self, answers: pd.Series, where: str) -> Floats:
        """Answers as `Labels` holds them. Raises InputError for one that does not fit the task."""

    def plain_code(self, answer: object) -> float | list[float] | None:
        """What `encode` gives for one answer that is plainly valid, without pandas. None leaves it to
        that."""
        return None

    @abstractmethod
    def decode(self, values: Floats) -> Array:
        """The reverse of `encode`."""

    # Asking

    @abstractmethod
    def control(self) -> Control: ...

    def typed(self, text: str) -> object:
        """The answer that someone typed on the page. Raises InputError with words for them."""
        return text

    def sent(self, label: object) -> object:
        """What a script sent as JSON, held to the page's rules."""
        return label

    def for_judges(self) -> tuple[str, dict[str, object]]:
        """What a language model's answer must be: in words that follow "The answer is", and as a JSON
        schema."""
        if self.classes is None:
            span = "" if self.ends is None else " from {:.15g} to {:.15g}".format(*self.ends)
            return f"a number{span}", {"type": "number"}
        names = list(map(str, self.classes))
        return f"exactly one of {json.dumps(names, ensure_ascii=False)}", {"type": "string", "enum": names}

    def from_judge(self, answer: object) -> object:
        """What a program gave, as text or JSON. Raises InputError if it could mean two things."""
        if not isinstance(answer, str | int | float):
            raise InputError("It is not one answer.")
        if not isinstance(answer, str):
            return self.sent(answer)
        names, text = list(map(str, self.classes or ())), answer.strip()
        if text not in names and sum(name.strip().casefold() == text.casefold() for name in names) > 1:
            raise InputError("It fits several classes.")
        return self.typed(text)

    @abstractmethod
    def studio_control(self) -> tuple[str, dict[str, str]]:
        """Label Studio's tag and attributes. `Choices` gets the classes, and `typed` reads a `TextArea`."""

    def from_ticked(self, given: list[object]) -> object:
        """The answer, from what was chosen on a page or in Label Studio."""
        if len(given) != 1:
            raise InputError("it does not hold exactly one answer")
        return given[0]

    # Estimates, plans and pay

    @abstractmethod
    def describe(self, beliefs: Beliefs) -> dict[str, Array]:
        """The columns that users see: `estimate`, then one that says how sure it is."""

    @abstractmethod
    def errors(self, beliefs: Beliefs, truth: Floats) -> dict[str, float]:
        """Scores against encoded truths, `error` first."""

    @abstractmethod
    def expected_error(self, beliefs: Beliefs) -> float:
        """What `error` would be if the beliefs were right."""

    def differs(self, values: Floats, others: Floats, tolerance: float | None = None) -> Bools:
        return (values != others).any(axis=tuple(range(1, values.ndim)))

    def best(self, beliefs: Beliefs) -> Floats:
        """The estimates, coded."""
        return self.encode(pd.Series(self.describe(beliefs)["estimate"]), "estimates")

    def certain(self, values: Floats, width: int) -> Beliefs:
        """Beliefs, of so many columns, whose estimates are these values."""
        return values

    def check_tolerance(self, tolerance: float | None) -> None:
        if tolerance is not None:
            raise InputError(f"A tolerance is for numbers. With the task {self.name!r}, leave it out.")

    def usual_tolerance(self, beliefs: Beliefs) -> float | None:
        """What counts as right in a report, where the owner has set no tolerance."""
        return None

    def cautious(self, posterior: Posterior) -> Beliefs:
        """The consensus, as a plan should believe it."""
        return posterior.consensus()

    def doubts(self, beliefs: Beliefs, tolerance: float | None) -> Floats:
        """The chance that each estimate `differs` from the truth."""
        return self.label_doubt(beliefs, self.best(beliefs))

    def doubts_after(
        self, posterior: Posterior, items: Ints, annotators: Ints, tolerance: float | None
    ) -> list[tuple[Floats, Floats]]:
        """For each annotator, answers x items: each answer's chance, and the doubt that it would leave.

        As it stands here no label is expected to help, so beside an expert none is bought.
        """
        now = self.doubts(posterior.consensus()[items], tolerance)[None]
        return [(np.ones_like(now), now)] * len(annotators)

    def measured_error(self, beliefs: Beliefs, truth: Floats, unknown: int, total: int) -> Error:
        """Of `total` items, `unknown` of which have no trusted answer, from beliefs about a sample."""
        return share_wrong(self.differs(self.best(beliefs), truth), unknown, total)

    @abstractmethod
    def label_doubt(self, beliefs: Beliefs, values: Floats) -> Floats:
        """From 0 to 1: how likely each value is to be wrong, given the beliefs about its item."""

    def agreement(self, labels: Labels) -> Agreement:
        codes = (
            np.unique(labels.value, axis=0, return_inverse=True)[1].ravel() if self.shape else labels.value
        )
        return nominal_agreement(replace(labels, value=codes.astype(np.float64)))

    @property
    def share_names(self) -> tuple[object, ...]:
        """The rows of shares.csv. A task that has some gives their `shares`."""
        return ()

    def shares(self, beliefs: Beliefs, trusted: Gold) -> Shares:
        raise NotImplementedError

    def error_after(
        self, now: float, situation: Situation, coming: Pairs, rng: np.random.Generator
    ) -> float | None:
        """The estimated error once the `coming` labels are in. None leaves it to the learning curve."""
        return None

    def basis_targets(self, labels: Labels) -> Targets | None:
        """What a non-linear basis is tuned to predict. With None it keeps its default width."""
        return None

    def method(self, policy: str, model: str | None) -> tuple[Method, Fit]:
        method = choose(self.methods, policy, f"{self.name} policy")
        fit = choose(self.models, model or method.models[0], "model")
        if method.draw is not BY_LOT and model not in (None, *method.models):
            raise InputError(f"The policy {policy!r} needs the model {method.models[0]!r}, not {model!r}.")
        return method, fit

    def assess(
        self, rule: str, evidence: Evidence, band: Band, unpaid: Bools, rng: np.random.Generator
    ) -> Assessment:
        return self.pay_rules[rule](evidence, band, unpaid, rng)

    # The report

    def error_figure(self, error: float) -> str:
        return f"{error:.1%}"

    def share_figure(self, share: float, review: Review) -> str:
        return f"{share:.1%}"

    def error_tick(self, error: float) -> str:
        return f"{100 * error:.3g}%"

    def shown(self, answer: object, review: Review) -> str:
        return short(answer)

    def one_each(self, labels: pd.DataFrame) -> pd.DataFrame:
        """A person's several labels for an item count once, as their commonest."""
        times = labels.groupby(["item", "annotator", "label"], sort=False, observed=True).size()
        table = times.sort_values(ascending=False, kind="stable").index.to_frame(index=False)
        return table.drop_duplicates(["item", "annotator"])

    def doubt(self, review: Review) -> pd.Series:
        """Of each estimated item. The most doubtful are listed."""
        return 1 - review.estimated["probability"]

    def sureness(self, sure: float, review: Review) -> str:
        """The second column of `describe`, in words."""
        return percent(sure) + (" sure" if review.judged else " of the votes")

    def habits(self, review: Review) -> dict[object, list[str]]:
        """Phrases such as "rates 0.9 too low", for the annotators of whom there is something to say."""
        return {}

    @abstractmethod
    def in_scale(self, error: float, review: Review) -> str:
        """A sentence that tells how much this error is."""

    def estimates(self, beliefs: Beliefs, ids: pd.Index) -> pd.DataFrame:
        return pd.DataFrame(self.describe(beliefs), index=ids.to_flat_index().rename("item"))
