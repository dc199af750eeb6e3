"""The files of findings that `fit` and `export` both write."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from crowdwise.assurance.findings import Findings, to_audit
from crowdwise.assurance.sample import audit_order
from crowdwise.data.questions import stacked
from crowdwise.errors import InputError, note, notes_to
from crowdwise.features.visibility import text_columns
from crowdwise.formats.cells import expecting, read_cells
from crowdwise.formats.csv_output import as_csv
from crowdwise.formats.likeliest import ALL_LISTED, Likeliest
from crowdwise.formats.questions import Wanted
from crowdwise.formats.tables import read_audit
from crowdwise.report import ranking
from crowdwise.report.results import ByQuestion, Results

TO_AUDIT = "to_audit.csv"
FILES = (TO_AUDIT, "summary.json", "shares.csv", "probabilities.csv", "suspects.csv")


def findings_tables(results: Results) -> dict[str, pd.DataFrame]:
    found, classes = results.findings, results.task.classes
    tables = {
        "to_audit": (ranking.to_audit if results.task.compares else _to_audit)(results),
        "shares": found.shares,
        "suspects": found.suspects(),
    }
    if classes:
        tables["probabilities"] = _probabilities(found, classes)
    return tables


def _probabilities(found: Findings, classes: Sequence[object]) -> pd.DataFrame:
    items, size = found.labelled, len(classes)
    if size <= ALL_LISTED:
        columns = np.tile(np.arange(size), (len(items), 1))
    else:
        columns = Likeliest.of(found.beliefs).classes[items]
    return pd.DataFrame(
        {
            "item": found.ids[items].repeat(columns.shape[1]),
            "class": np.array(classes, object)[columns.ravel()],
            "probability": found.beliefs[items[:, None], columns].ravel(),
        }
    )


def joined_tables(each: Mapping[str, Mapping[str, pd.DataFrame]]) -> dict[str, pd.DataFrame]:
    """From each question's tables by name. One question's stay as they are."""
    if len(each) == 1:
        return dict(next(iter(each.values())))
    names = dict.fromkeys(name for tables in each.values() for name in tables)
    return {
        name: stacked({q: tables[name] for q, tables in each.items() if name in tables}) for name in names
    }


def all_findings(results: ByQuestion) -> dict[str, pd.DataFrame]:
    """An item's questions stand together in to_audit.csv, so that any top part is a sample for each."""
    tables = joined_tables({name: findings_tables(one) for name, one in results.items()})
    if len(results) > 1:
        rows, seed = tables["to_audit"], next(iter(results.values())).findings.seed
        ids = pd.Index(rows["item"].unique())
        place = ids[audit_order(ids, seed)].get_indexer(pd.Index(rows["item"]))
        tables["to_audit"] = rows.iloc[np.argsort(place, kind="stable")].reset_index(drop=True)
    return tables


def findings_files(results: ByQuestion, folder: Path) -> dict[str, bytes]:
    """Without to_audit.csv if the one in `folder` holds work that would be lost."""
    tables, every = all_findings(results), list(results)
    if any(
        _holds_work(folder / TO_AUDIT, one, tables["to_audit"], Wanted(name, every) if every[1:] else None)
        for name, one in results.items()
    ):
        del tables["to_audit"]
        note(f"{folder / TO_AUDIT} has answers or columns that these results lack, and is left as it is.")
    each = {name: {**one.findings.summary(), **one.summary} for name, one in results.items()}
    summary = (
        {"questions": {name: {"task": results[name].task.name} | each[name] for name in every}}
        if every[1:]
        else each[every[0]]
    )
    files = {f"{name}.csv": as_csv(table) for name, table in tables.items()}
    return files | {"summary.json": json.dumps(summary, indent=2, allow_nan=False).encode() + b"\n"}


def _to_audit(results: Results) -> pd.DataFrame:
    """Rows that are audited keep their answers, so that one file serves as the audit grows."""
    found = results.findings
    ids = found.ids[to_audit(found.ids, found.labels, found.trusted, found.seed)]
    answers = pd.Series(results.task.decode(found.trusted.value), found.ids[found.trusted.item], object)
    cells = (
        {}
        if results.items is None
        else text_columns(results.items.loc[ids], results.shown, ["item", "question", "label"])
    )
    return pd.DataFrame({"item": ids, **cells, "label": answers.reindex(ids).to_numpy()})


def _holds_work(path: Path, results: Results, fresh: pd.DataFrame, wanted: Wanted | None) -> bool:
    if not path.exists():
        return False
    if results.task.compares:
        return ranking.holds_work(path, results, fresh)
    fresh = fresh if wanted is None else fresh[fresh["question"] == wanted.name]
    with suppress(InputError), notes_to(lambda _: None):
        cells, known = (
            read_cells(path, expecting(sheet=True)),
            fresh.set_index(fresh["item"].astype(str))["label"],
        )
        if set(cells) - set(fresh) and (results.items is None or not set(cells) <= {*fresh, *results.items}):
            return True
        given = read_audit(path, results.task, None, wanted=wanted)
        return not (given.astype(object) == known.reindex(given.index)).all()
    return True
