"""`fit` and `predict`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import crowdwise as cw
from crowdwise.cli.inputs import GUESSED, column_names
from crowdwise.cli.options import (
    AnnotatorColumns,
    AuditFile,
    Basis,
    Classes,
    Embeddings,
    GoldFile,
    Ignore,
    ItemColumn,
    LabelColumn,
    LabelsFiles,
    OptionalItems,
    Out,
    QuestionsFile,
    Scheduler,
    Seed,
    Target,
    TaskName,
)
from crowdwise.cli.status import error_lines
from crowdwise.cli.terminal import print_bytes, print_table, progress_bar, say
from crowdwise.errors import InputError


def fit(
    labels: LabelsFiles,
    out: Out,
    items: OptionalItems = None,
    gold: GoldFile = None,
    audit: AuditFile = None,
    task: TaskName = None,
    questions: QuestionsFile = None,
    classes: Classes = None,
    model: Annotated[
        str,
        Option("--model", metavar="NAME", help="default, independent; published, mean (numbers); majority."),
    ] = "default",
    target: Target = None,
    sweeps: Annotated[
        int | None,
        Option(
            "--sweeps", metavar="N", min=1, help="With --target: each chain's length, if a fit asks for more."
        ),
    ] = None,
    basis: Basis = "linear",
    ignore: Ignore = None,
    embeddings: Embeddings = None,
    seed: Seed = 0,
    item_column: ItemColumn = None,
    annotator_column: AnnotatorColumns = None,
    label_column: LabelColumn = None,
    scheduler: Scheduler = None,
) -> None:
    """Estimate items and annotators, and save the model."""
    from crowdwise.pools.cluster import sharing
    from crowdwise.workflows.inputs import Inputs
    from crowdwise.workflows.results import check_results_folder, fit_files

    if scheduler is not None and target is None:
        raise InputError("Only a fit with --target has chains to run on a cluster. Leave out --scheduler.")
    if sweeps is not None and target is None:
        raise InputError("Only a fit with --target has chains to lengthen. Leave out --sweeps.")
    length = {} if sweeps is None else {"sweeps": sweeps}
    check_results_folder(out, [*labels, items, gold], audit)
    columns = column_names(item_column, annotator_column, label_column)
    inputs = Inputs(labels, items, gold, task, target, columns, audit, classes, questions)
    with sharing(scheduler), progress_bar("Fitting"):
        fitted = fit_files(
            inputs, model, basis=basis, ignore=ignore, embeddings=embeddings, random_state=seed, **length
        )
        files = cw.write_results(fitted, out, title=inputs.title)
    guessed = {one.name: one.task is None for one in inputs.asked.questions}
    said = set[str]()
    whose = "" if target is None else f" for the target {target}"
    for name, one in (fitted.models_ if isinstance(fitted, cw.QuestionsModel) else {"": fitted}).items():
        counts, how = one.consensus_["labels"], GUESSED * (guessed.get(name, not guessed and inputs.guessed))
        say(
            f"{f'Question {name}. ' * bool(name)}Task: {one.task_}{how}.",
            f"Fitted the {model} model{whose} to {one.annotators_['labels'].sum():,} labels of "
            f"{(counts > 0).sum():,} items by {len(one.annotators_):,} annotators.",
        )
        lines = error_lines(one.task_, one.error_, target)
        for line in [
            *lines[:1],
            *(line for line in (*lines[1:], *(f"Note: {note}" for note in one.notes_)) if line not in said),
        ]:
            say(line)
            said.add(line)
    say(f"Wrote {', '.join(files)} and the model to {out}")


def predict(
    location: Annotated[
        str, Argument(metavar="DIR|CAMPAIGN", help="The folder that fit wrote, or a campaign.")
    ],
    items: Annotated[
        Path,
        Argument(metavar="ITEMS", help="Table with item and features, or a folder of pictures or Parquet."),
    ],
    out: Annotated[
        Path | None, Option("--out", metavar="DIR", help="For a pool: write Parquet here, and print nothing.")
    ] = None,
    item_column: ItemColumn = None,
    scheduler: Scheduler = None,
) -> None:
    """Print a model's predictions for items."""
    from crowdwise.formats.csv_output import as_csv
    from crowdwise.formats.flags import require_column
    from crowdwise.formats.tables import read_items
    from crowdwise.pools.cluster import connected
    from crowdwise.pools.folders import SUFFIXES, is_pool_folder

    with _model_at(location) as model:
        if not is_pool_folder(items) and out is None and scheduler is None:
            require_column([items], item_column, "--item-column")
            table = read_items(items, item_column)
            predictions = (
                model.predict(table) if isinstance(model, cw.Campaign) else model.predict_table(table)
            )
            print_table(predictions)
            if len(predictions) > 1 and predictions["estimate"].nunique() == 1:
                say("Note: Every item got the same estimate. The model has no feature that tells them apart.")
            return
        if items.exists() and not is_pool_folder(items) and items.suffix.lower() not in SUFFIXES:
            raise InputError(f"--out and --scheduler are for a pool of Parquet files, which {items} is not.")
        pool = cw.Pool(items, item_column)
        with connected(scheduler):
            if out is None:
                for number, table in enumerate(pool.predictions(model)):
                    print_bytes(as_csv(table).split(b"\n", 1)[1] if number else as_csv(table))
            else:
                with progress_bar("Predicting"):
                    pool.predict(model, out)
                say(f"Wrote the predictions for {len(pool):,} items to {out}")


@contextmanager
def _model_at(location: str) -> Iterator[Any]:
    from crowdwise.formats.saved_models import MANIFEST, load

    if "://" in location or (os.path.isfile(location) and Path(location).name != MANIFEST):
        with cw.Campaign.open(location) as campaign:
            yield campaign
    else:
        yield load(location)
