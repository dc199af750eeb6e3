"""Classes with a target: there is no one truth, and the answers of one annotator are predicted (BBMC)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from crowdwise.assurance.review import Review
from crowdwise.errors import InputError
from crowdwise.models.posterior import Fit
from crowdwise.planning.policy import Method
from crowdwise.tasks.classes import Classes
from crowdwise.tasks.task import Words, deferred

if TYPE_CHECKING:
    from crowdwise.pay.rules import Rule

MOST_WITH_TARGET = 200


@dataclass(frozen=True)
class Target(Classes):
    stored_as = "target"
    words = Words(
        loss="share wrong",
        verdict="The combined answer differs from what {target} would say for {error} of the items.",
        quality="A low figure can mean another point of view, and need not mean careless work.",
        pay="If you read the task unlike most, you are compared with those who read it as you do.",
        subject="the answer of {target}",
        doubtful="The features leave it most open what {target} would answer for these.",
    )

    @deferred
    def models(cls) -> Mapping[str, Fit]:
        from crowdwise.models.target.inference import fit_bias

        return {"default": fit_bias, "majority": Classes.models["majority"]}

    @deferred
    def methods(cls) -> Mapping[str, Method]:
        from crowdwise.planning import shift

        return {
            **Classes.methods,
            "default": Method(shift.default_shift),
            "perturbed-chain": Method(shift.perturbed_chain),
            "reweighting": Method(shift.reweighting),
        }

    @deferred
    def pay_rules(cls) -> Mapping[str, Rule]:
        from crowdwise.pay.rules import by_reading

        return {"default": by_reading}

    def without_target(self) -> Classes:
        return Classes(self.names, self.declared)

    def _require_room(self, count: int, where: str) -> None:
        if count > MOST_WITH_TARGET:
            raise InputError(
                f"{where} has {count:,} different answers, and at most {MOST_WITH_TARGET} classes are "
                "supported with a "
                "target, since each is sampled by itself. Leave the target out, or merge classes."
            )

    def habits(self, review: Review) -> dict[object, list[str]]:
        from crowdwise.assurance import habits

        return habits.beside_target(review)
