"""Everything in a campaign as files, with its report."""

import hashlib
import os
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from crowdwise.campaign.answers import current
from crowdwise.campaign.figures import progress
from crowdwise.campaign.findings import findings
from crowdwise.campaign.items import visible_columns
from crowdwise.campaign.journal import Journal
from crowdwise.campaign.money.amounts import in_currency
from crowdwise.campaign.money.worth import tolerance_of
from crowdwise.campaign.status import status
from crowdwise.campaign.tables import common_tables, question_tables
from crowdwise.errors import InputError
from crowdwise.formats.csv_output import as_csv
from crowdwise.formats.files import check_folder, write_file
from crowdwise.models.target.posterior import BiasPosterior
from crowdwise.models.target.weights import weights_table
from crowdwise.report.files import TO_AUDIT, all_findings, findings_files, joined_tables
from crowdwise.report.results import ByQuestion, Results

CHECKSUMS = ".crowdwise-export"
"""Of the files that exports wrote in this folder. No other file is ever replaced."""


def tables_of(journal: Journal) -> dict[str, pd.DataFrame]:
    with current(journal) as state:
        each = {name: _plain_results(one, "") for name, one in journal.each().items()}
        tables = joined_tables({name: own for name, (_, own) in each.items()})
        return common_tables(state) | tables | all_findings({name: one for name, (one, _) in each.items()})


def _plain_results(journal: Journal, name: str) -> tuple[Results, dict[str, pd.DataFrame]]:
    with journal.reading() as state:
        tables, found, shown = question_tables(journal), findings(journal), visible_columns(journal).shown
        parts = (
            tables["labels"][~np.isin(state.labels().item, list(state.withdrawn))],
            tables["annotators"],
            tables["consensus"].query("source != 'withdrawn'") if state.withdrawn else tables["consensus"],
        )
        return Results(name, state.task, *parts, found, state.items, shown), tables


def results_of(journal: Journal, name: str) -> tuple[ByQuestion, dict[str, pd.DataFrame]]:
    """All that the report shows, and the questions' tables, of the same moment."""
    results, tables = {}, {}
    with current(journal) as whole:
        for question, one in journal.each().items():
            state = whole.of(one.index)
            now, (plain, own) = progress(one, state), _plain_results(one, name)
            figures = (
                vars(status(state))
                | vars(now)
                | {"judges": own.get("judges"), "tolerance": tolerance_of(one, state)}
                | {"cash": partial(in_currency, currency=state.currency)}
            )
            summary = {"guarantee": now.guarantee and vars(now.guarantee)}
            results[question] = replace(
                plain, weights=_group_weights(one), notes=now.notes, campaign=figures, summary=summary
            )
            tables[question] = own | {"history": now.history}
    return results, joined_tables(tables)


def export(journal: Journal, out: Path) -> list[str]:
    from crowdwise.report.page import report_page
    from crowdwise.report.plots import history_plot, quality_plot

    check_folder(out, [CHECKSUMS])
    with current(journal) as state:
        results, tables = results_of(journal, state.title or journal.store.title)
        tables = common_tables(state) | tables
    first, people = next(iter(results.values())).campaign, tables["annotators"]
    files = {f"{name}.csv": as_csv(_money_in_full(table)) for name, table in tables.items()}
    files["annotators.png"] = quality_plot(people[people["labels"] > 0], "Annotators with labels")
    files["history.png"] = history_plot(first["history"], first["wanted_error"])
    files["report.html"] = report_page(results)
    _write(files := files | findings_files(results, out), out)
    return list(files)


def _group_weights(journal: Journal) -> pd.DataFrame | None:
    """As `SharedBiasClassifier.weights_`. None with another model, or until two classes have been given."""
    with journal.reading() as state:
        posterior, names = journal.model.posterior(state), state.task.classes or ()
        if not isinstance(posterior, BiasPosterior) or len(names) < 2 or not state.n_labels:
            return None
        mapping, columns, standard = state.settings.feature_map, state.settings.columns, state.features
        if mapping.basis != "linear":
            standard = replace(mapping, basis="linear")(columns.matrix(state.items))
    return weights_table(posterior, columns, mapping, standard, names)


def _money_in_full(table: pd.DataFrame) -> pd.DataFrame:
    """A Decimal as small as 0.0000001 would be written as 1E-7."""
    money = [name for name in table if len(table) and isinstance(table[name].iloc[0], Decimal)]
    return table.assign(**{str(name): table[name].map("{:f}".format) for name in money})


def _write(files: dict[str, bytes], out: Path) -> None:
    earlier = set((_content(out / CHECKSUMS) or b"").splitlines())
    coming = {_checksum(name, content) for name, content in files.items()}
    for name in [name for name in files if name != TO_AUDIT]:  # It is meant to be edited.
        content = _content(out / name)
        if os.path.lexists(out / name) and (content is None or _checksum(name, content) not in earlier):
            raise InputError(
                f"{out / name} is not from an earlier export, or has been edited since. Nothing was "
                "written. Move it or choose another folder."
            )
    # Both lists hold until the last file is written, so that an export that fails half way can be run again.
    write_file(out / CHECKSUMS, b"\n".join(sorted(earlier | coming)) + b"\n")
    for name, content in files.items():
        write_file(out / name, content)
    write_file(out / CHECKSUMS, b"\n".join(sorted(coming)) + b"\n")


def _content(path: Path) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes() if path.is_file() else None
    return None


def _checksum(name: str, content: bytes) -> bytes:
    return f"{hashlib.sha256(content).hexdigest()}  {name}".encode()
