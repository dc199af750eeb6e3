"""`fit` and `predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crowdwise.cli.inputs import GUESSED, chosen_task, items_and_gold, label_files, title_of
from crowdwise.cli.options import (
    AnnotatorColumns,
    Basis,
    Embeddings,
    GoldFile,
    Ignore,
    ItemColumn,
    LabelColumn,
    LabelsFiles,
    OptionalItems,
    Out,
    Seed,
    Target,
    TaskName,
)
from crowdwise.cli.terminal import print_table, progress_bar, say
from crowdwise.errors import InputError

_RESULTS = ("consensus.csv", "annotators.csv", "predictions.csv", "annotators.png", "report.html")


def fit(
    labels: LabelsFiles,
    out: Out,
    items: OptionalItems = None,
    gold: GoldFile = None,
    task: TaskName = None,
    model: Annotated[
        str,
        Option("--model", metavar="NAME", help="default; published or mean (numbers); majority (classes)."),
    ] = "default",
    target: Target = None,
    basis: Basis = "linear",
    ignore: Ignore = None,
    embeddings: Embeddings = None,
    seed: Seed = 0,
    item_column: ItemColumn = None,
    annotator_column: AnnotatorColumns = None,
    label_column: LabelColumn = None,
) -> None:
    """Estimate items and annotators, and save the model."""
    from crowdwise.campaign.methods import GOLD, estimator_for
    from crowdwise.formats.files import check_folder, write_file
    from crowdwise.formats.saved import save
    from crowdwise.formats.tables import write_table
    from crowdwise.report.page import report_page
    from crowdwise.report.plots import quality_plot
    from crowdwise.report.results import Results

    check_folder(out, _RESULTS, inputs=[*labels, items, gold])
    _spare_other_files(out)
    with progress_bar("Fitting"):
        chosen = chosen_task(task, target)
        files = label_files(labels, chosen, item_column, annotator_column, label_column)
        given, kind, how = files.labels, files.task, "" if chosen else GUESSED
        features, trusted = items_and_gold(files, items, gold, item_column, label_column)
        aim: dict[str, str | None] = {"target": target} if target is not None else {}
        if target == GOLD and trusted is not None and not given["annotator"].eq(GOLD).any():
            aim = {"target": None}
        estimator = estimator_for(kind.name, model, basis, seed, ignore, embeddings, **aim)
        estimator.fit(features, given, gold=trusted)
        tables = {"consensus.csv": estimator.consensus_, "annotators.csv": estimator.annotators_}
        if features is not None:
            tables["predictions.csv"] = estimator.predict_table(features)
        plot = quality_plot(estimator.annotators_, f"Annotators of {title_of(labels)}")
        page = report_page(Results.of_fit(title_of(labels), kind.name, estimator, given, features, trusted))
        save(estimator, out)
        if features is None:
            (out / "predictions.csv").unlink(missing_ok=True)  # It would pass for this model's.
        for name, table in tables.items():
            write_table(table, out / name)
        write_file(out / "annotators.png", plot)
        write_file(out / "report.html", page)
    whose = "" if target is None else f" for the target {target}"
    say(
        f"Task: {kind.name}{how}.",
        f"Fitted the {model} model{whose} to {len(given):,} labels of "
        f"{given['item'].nunique():,} items by {given['annotator'].nunique():,} annotators.",
        *(f"Note: {note}" for note in estimator.notes_),
        f"Wrote report.html, {', '.join(tables)}, annotators.png and the model to {out}",
    )


def _spare_other_files(out: Path) -> None:
    """Results replace only those of an earlier fit: `annotators.csv` could well be the user's own list."""
    from crowdwise.formats.saved import holds_model

    taken = [name for name in _RESULTS if (out / name).exists()]
    if not holds_model(out) and taken:
        raise InputError(
            f"{out / taken[0]} exists and is not from an earlier fit. Move it or choose another folder."
        )


def predict(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder that fit wrote.")],
    items: Annotated[Path, Argument(metavar="ITEMS", help="Table with item and the features that fit saw.")],
    item_column: ItemColumn = None,
) -> None:
    """Print a saved model's predictions for items."""
    from crowdwise.formats.saved import load
    from crowdwise.formats.tables import read_items

    predictions = load(folder).predict_table(read_items(items, item_column))
    print_table(predictions)
    if len(predictions) > 1 and predictions["estimate"].nunique() == 1:
        say("Note: Every item got the same estimate. The model has no feature that tells them apart.")
