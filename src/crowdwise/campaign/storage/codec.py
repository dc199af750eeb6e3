"""Records as JSON, with their arrays beside it in NumPy's own format. Never a pickle."""

import io
import json
from typing import Any

import numpy as np

from crowdwise.campaign.storage import records
from crowdwise.formats.feature_kinds import FEATURE_KINDS
from crowdwise.formats.plain import Kinds, flatten, rebuild
from crowdwise.judges.endpoint import Endpoint


def _settings_of_format_1(**fields: Any) -> records.Settings:
    question = records.Question(fields.pop("task"), fields.pop("classes"), fields.pop("range"))
    return records.Settings((question,), **fields)


# These names are in users' campaigns. A class may move or be renamed, but its stored name stays.
KINDS: Kinds = {
    **FEATURE_KINDS,
    "settings": _settings_of_format_1,
    "settings-2": records.Settings,
    "question": records.Question,
    "items": records.ItemsAdded,
    "classes": records.ClassesAdded,
    "joined": records.Joined,
    "terms": records.TermsChanged,
    "standing": records.StandingChanged,
    "link": records.LinkSet,
    "gold": records.GoldAdded,
    "labels": records.LabelsAdded,
    "asked": records.Asked,
    "answered": records.Answered,
    "closed": records.Closed,
    "top-up": records.ToppedUp,
    "error-wanted": records.ErrorWanted,
    "error-estimated": records.ErrorEstimated,
    "minimum": records.MinimumSet,
    "paid": records.Paid,
    "pay-line": records.PayLine,
    "synced": records.Synced,
    "expert": records.ExpertNamed,
    "audit-drawn": records.AuditDrawn,
    "pairs-audited": records.PairsAudited,
    "guarantee": records.GuaranteeSet,
    "walk": records.WalkBegun,
    "walked": records.Walked,
    "instructions": records.InstructionsSet,
    "judge": records.JudgeSet,
    "endpoint": Endpoint,
    "calls-begun": records.CallsBegun,
    "calls-ended": records.CallsEnded,
    "described": records.Described,
    "flagged": records.Flagged,
    "item-reviewed": records.ItemReviewed,
    "study": records.StudySet,
    "enrolled": records.Enrolled,
}


def encode(value: Any, kinds: Kinds = KINDS, mark: str | None = None) -> tuple[str, bytes | None]:
    """The columns `body` and `arrays`. A record's `mark` ends its body, and is no part of what is read."""
    plain, arrays = flatten(value, kinds)
    plain = plain if mark is None else plain | {"mark": mark}
    packed = io.BytesIO()
    if arrays:
        np.savez(packed, **arrays)  # type: ignore[arg-type]
    return json.dumps(plain, separators=(",", ":"), allow_nan=False), packed.getvalue() or None


def decode(body: str, packed: bytes | None, kinds: Kinds = KINDS) -> Any:
    if packed is None:
        return rebuild(json.loads(body), {}, kinds)
    with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
        return rebuild(json.loads(body), dict(arrays), kinds)
