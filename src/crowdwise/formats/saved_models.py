"""Saved models: JSON and plain arrays, never a pickle. docs/reference/storage.md describes the format.

The arrays' file is named after its content and written first. Replacing `model.json` is then the one step
that switches from an older model to the new one, so a failure at any moment leaves one of them whole.
"""

import hashlib
import io
import json
import os
import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from crowdwise.assurance.error import Error
from crowdwise.errors import InputError
from crowdwise.estimators.base import CrowdEstimator, Fitted
from crowdwise.estimators.classifier import CrowdClassifier
from crowdwise.estimators.generic import CrowdModel
from crowdwise.estimators.questions import QuestionsModel
from crowdwise.estimators.ranker import CrowdRanker
from crowdwise.estimators.regressor import CrowdRegressor
from crowdwise.estimators.scale import ScaleClassifier
from crowdwise.estimators.target import SharedBiasClassifier
from crowdwise.estimators.ticks import TicksClassifier
from crowdwise.formats.feature_kinds import FEATURE_KINDS
from crowdwise.formats.files import write_file
from crowdwise.formats.likeliest import ALL_LISTED, Likeliest, spread
from crowdwise.formats.plain import flatten, rebuild
from crowdwise.models.classes.regression import SoftmaxPredictor
from crowdwise.models.linear import LinearPredictor
from crowdwise.models.posterior import Report
from crowdwise.models.published.prior import RegressionPrior
from crowdwise.models.target.samples import BiasPredictor
from crowdwise.tasks import stored_kinds
from crowdwise.tasks.questions import as_table, questions_of

FORMAT = "crowdwise-model"
VERSION = 2
MANIFEST = "model.json"

# These names, and the names of the records' fields, are in users' files. A class may move or be renamed,
# but its stored name stays, and a field added later needs a default.
ESTIMATORS: dict[str, type] = {
    "CrowdClassifier": CrowdClassifier,
    "CrowdModel": CrowdModel,
    "CrowdRanker": CrowdRanker,
    "CrowdRegressor": CrowdRegressor,
    "ScaleClassifier": ScaleClassifier,
    "QuestionsModel": QuestionsModel,
    "SharedBiasClassifier": SharedBiasClassifier,
    "TicksClassifier": TicksClassifier,
}
RECORDS: dict[str, type] = {
    **FEATURE_KINDS,
    "bias-predictor": BiasPredictor,
    "error": Error,
    "fitted": Fitted,
    "likeliest": Likeliest,
    "linear-predictor": LinearPredictor,
    "regression-prior": RegressionPrior,
    "report": Report,
    "softmax-predictor": SoftmaxPredictor,
}

_ARRAYS = re.compile(r"model-[0-9a-f]{16}\.npz")


def save(model: CrowdEstimator | QuestionsModel, folder: str | os.PathLike[str]) -> None:
    """Save a fitted estimator in `folder`. It replaces a model saved there before, and nothing else."""
    folder = Path(folder)
    name = next((name for name, kind in ESTIMATORS.items() if type(model) is kind), None)
    if name is None:
        raise InputError(f"A {type(model).__name__} cannot be saved. Pass one of: {', '.join(ESTIMATORS)}.")
    if getattr(model, "_fitted", None) is None:
        raise InputError(f"This {name} is not fitted. Call fit before saving it.")
    earlier = _manifest(folder) if os.path.exists(folder / MANIFEST) else {}
    params, arrays = model.get_params(deep=False), io.BytesIO()
    if isinstance(params["embeddings"], os.PathLike):
        params["embeddings"] = os.fspath(params["embeddings"])
    if isinstance(params["ignore"], set | frozenset):
        params["ignore"] = sorted(params["ignore"], key=str)
    if isinstance(model, CrowdEstimator) and params.get("classes") is not None:
        params["classes"] = list(model._fitted.task.classes or ())
    if params.get("questions") is not None:  # Each fitted question has its own task.
        params["questions"] = as_table(questions_of(params["questions"], None))
    (params, fitted), named = flatten([params, _shortened(model._fitted)], {**RECORDS, **stored_kinds()})
    np.savez(arrays, **named)  # type: ignore[arg-type]
    content = {"estimator": name, "params": params, "fitted": fitted}
    checksum = _checksum(content, arrays.getvalue())
    file = f"model-{checksum[:16]}.npz"
    manifest = {"format": FORMAT, "version": VERSION, "arrays": file, "sha256": checksum, "model": content}
    write_file(folder / file, arrays.getvalue())
    write_file(folder / MANIFEST, json.dumps(manifest, indent=1, allow_nan=False).encode() + b"\n")
    if (stale := str(earlier.get("arrays"))) != file and _ARRAYS.fullmatch(stale):
        (folder / stale).unlink(missing_ok=True)


def _shortened(fitted: Any) -> Any:
    """Of one question or several."""
    if isinstance(fitted, dict):
        return {name: _shortened(one) for name, one in fitted.items()}
    many = fitted.beliefs is not None and fitted.task.n_classes > ALL_LISTED
    return replace(fitted, beliefs=Likeliest.of(fitted.beliefs)) if many else fitted


def load(folder: str | os.PathLike[str]) -> Any:
    """The estimator that `save` or `crowdwise fit` left in `folder`. No code in the files is ever run."""
    folder = Path(folder)
    if not os.path.exists(folder / MANIFEST):
        raise InputError(
            f"{folder} holds no saved model: there is no {MANIFEST} in it. "
            "Give the folder that `crowdwise fit` or `crowdwise.save` wrote."
        )
    manifest = _manifest(folder)
    file, content = str(manifest.get("arrays")), manifest.get("model", {})
    if not _ARRAYS.fullmatch(file) or not (folder / file).is_file():
        raise _damaged(folder, "its file of arrays is missing")
    packed = _read(folder / file)
    if _checksum(content, packed) != manifest.get("sha256"):
        raise _damaged(folder, "its files have changed since it was saved")
    try:
        with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
            params, fitted = rebuild(
                [content["params"], content["fitted"]],
                dict(arrays),
                {**RECORDS, **stored_kinds(), "likeliest": spread},
            )
        model = ESTIMATORS[content["estimator"]](**params)
    except (LookupError, TypeError, ValueError, EOFError, RecursionError, zipfile.BadZipFile) as error:
        raise InputError(
            f"The model in {folder} holds something that this release does not know ({error}). "
            "Upgrade crowdwise, or fit the model again."
        ) from error
    model._fitted = fitted
    return model


def saved_version(folder: Path) -> int:
    """The format of the model in `folder`, or 0. Raises InputError if it is one that must not be replaced."""
    return _manifest(folder)["version"] if os.path.exists(folder / MANIFEST) else 0


def _checksum(content: Any, arrays: bytes) -> str:
    """Of the meaning of the JSON, not its bytes, which a checkout on another system may change."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode() + arrays).hexdigest()


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def _manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    text = _read(path)
    try:
        manifest = json.loads(text)
    except (ValueError, RecursionError):
        manifest = None
    if not (isinstance(manifest, dict) and manifest.get("format") == FORMAT):
        raise InputError(
            f"{path} is damaged or is not a crowdwise model. Move it away or use another folder."
        )
    version = manifest.get("version")
    if type(version) is not int or version < 1:
        raise _damaged(folder, "it has no valid format version")
    if version > VERSION:
        raise InputError(
            f"The model in {folder} was saved by a newer release (format version {version}; this one "
            f"reads up to {VERSION}). Upgrade crowdwise."
        )
    return manifest


def _damaged(folder: Path, cause: str) -> InputError:
    return InputError(f"The model in {folder} is damaged: {cause}. Restore it from a copy, or fit it again.")
