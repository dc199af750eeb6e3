"""The tasks, models and policies that users choose by name."""

from collections.abc import Mapping
from dataclasses import dataclass

from crowdwise.errors import InputError, choose
from crowdwise.labels.tasks import Numbers, Task
from crowdwise.models import regressor
from crowdwise.models.estimator import CrowdEstimator
from crowdwise.models.posterior import Model
from crowdwise.planning import published, simple
from crowdwise.planning.policy import Policy
from crowdwise.planning.variance import least_variance


@dataclass(frozen=True)
class Pairing:
    """A policy and its usual model. A `bound` policy reads that model's posterior and no other."""

    policy: Policy
    model: str
    bound: bool = True


@dataclass(frozen=True)
class Kit:
    task: Task
    estimator: type[CrowdEstimator]
    models: Mapping[str, Model]
    policies: Mapping[str, Pairing]


KITS = {
    "number": Kit(
        Numbers(),
        regressor.CrowdRegressor,
        regressor.MODELS,
        {
            "default": Pairing(least_variance, "default"),
            "random": Pairing(simple.random, "default", bound=False),
            "usual": Pairing(simple.usual, "mean", bound=False),
            "instance": Pairing(published.instance, "published"),
            "greedy": Pairing(published.greedy, "published"),
            "robust-ucb": Pairing(published.robust_ucb, "published"),
        },
    )
}


def task_named(name: str) -> Task:
    return choose(KITS, name, "task").task


def estimator_for(task: str, model: str = "default", basis: str = "linear", seed: int = 0) -> CrowdEstimator:
    return choose(KITS, task, "task").estimator(model=model, basis=basis, random_state=seed)


def method_for(task: str, policy: str, model: str | None) -> tuple[Model, Policy]:
    kit = choose(KITS, task, "task")
    pairing = choose(kit.policies, policy, "policy")
    fit = choose(kit.models, model or pairing.model, "model")
    if pairing.bound and model not in (None, pairing.model):
        raise InputError(f"The policy {policy!r} needs the model {pairing.model!r}, not {model!r}.")
    return fit, pairing.policy
