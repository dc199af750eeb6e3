"""The cells of formats that have types, as the text that a CSV file would hold."""

import json
import math
from datetime import datetime, time
from typing import Any

import numpy as np
import pandas as pd


def as_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell
    if cell is None or cell is pd.NaT or cell is pd.NA:
        return ""
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if isinstance(cell, float | np.floating):
        # A column of whole numbers becomes one of floats as soon as a cell is missing.
        return "" if math.isnan(cell) else str(cell).removesuffix(".0")
    if isinstance(cell, datetime) and cell.tzinfo is None and cell.time() == time():
        return cell.date().isoformat()
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if isinstance(cell, np.ndarray):
        cell = cell.tolist()
    if isinstance(cell, list) and len(cell) < 2:
        return as_text(cell[0]) if cell else ""
    return json.dumps(cell, ensure_ascii=False, default=str) if isinstance(cell, list | dict) else str(cell)
