"""Learn from noisy crowd labels, and choose what to label next and who should label it.

The names in `__all__` are the public interface. Everything in the subpackages is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from crowdwise.errors import CrowdwiseError, InputError

if TYPE_CHECKING:
    from crowdwise.campaign.campaign import Campaign as Campaign
    from crowdwise.campaign.judges.run import Run as Run
    from crowdwise.campaign.money.statements import Payout as Payout
    from crowdwise.campaign.progress import Progress as Progress
    from crowdwise.campaign.requests import Request as Request
    from crowdwise.campaign.status import Status as Status
    from crowdwise.estimators.classifier import CrowdClassifier as CrowdClassifier
    from crowdwise.estimators.questions import QuestionsModel as QuestionsModel
    from crowdwise.estimators.ranker import CrowdRanker as CrowdRanker
    from crowdwise.estimators.regressor import CrowdRegressor as CrowdRegressor
    from crowdwise.estimators.scale import ScaleClassifier as ScaleClassifier
    from crowdwise.estimators.target import SharedBiasClassifier as SharedBiasClassifier
    from crowdwise.estimators.ticks import TicksClassifier as TicksClassifier
    from crowdwise.formats.saved_models import load as load
    from crowdwise.formats.saved_models import save as save
    from crowdwise.models.published.prior import RegressionPrior as RegressionPrior
    from crowdwise.pools.pool import Pool as Pool
    from crowdwise.workflows.inputs import read_gold as read_gold
    from crowdwise.workflows.inputs import read_items as read_items
    from crowdwise.workflows.inputs import read_labels as read_labels
    from crowdwise.workflows.inputs import read_questions as read_questions
    from crowdwise.workflows.reliability import agreement as agreement
    from crowdwise.workflows.results import write_results as write_results

# Imported on first use, so that `crowdwise --help` does not wait for scikit-learn.
_HOMES = {
    "Campaign": "campaign.campaign",
    "CrowdClassifier": "estimators.classifier",
    "CrowdRanker": "estimators.ranker",
    "CrowdRegressor": "estimators.regressor",
    "Payout": "campaign.money.statements",
    "Pool": "pools.pool",
    "Progress": "campaign.progress",
    "QuestionsModel": "estimators.questions",
    "RegressionPrior": "models.published.prior",
    "Request": "campaign.requests",
    "ScaleClassifier": "estimators.scale",
    "SharedBiasClassifier": "estimators.target",
    "Run": "campaign.judges.run",
    "Status": "campaign.status",
    "TicksClassifier": "estimators.ticks",
    "agreement": "workflows.reliability",
    "load": "formats.saved_models",
    "read_gold": "workflows.inputs",
    "read_items": "workflows.inputs",
    "read_labels": "workflows.inputs",
    "read_questions": "workflows.inputs",
    "save": "formats.saved_models",
    "write_results": "workflows.results",
}
__all__ = ["CrowdwiseError", "InputError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'crowdwise' has no attribute {name!r}")
    return getattr(import_module(f"crowdwise.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
