"""`convert`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from crowdwise.cli.inputs import label_files
from crowdwise.cli.options import AnnotatorColumns, ItemColumn, LabelColumn
from crowdwise.cli.terminal import counted, print_table, say


def convert(
    paths: Annotated[
        list[Path], Argument(metavar="FILE...", help="Tables of labels, or a platform's exports.")
    ],
    label_column: LabelColumn = None,
    item_column: ItemColumn = None,
    annotator_column: AnnotatorColumns = None,
) -> None:
    """Print labels as the table item, annotator, label."""
    files = label_files(paths, None, item_column, annotator_column, label_column)
    labels = files.labels
    print_table(labels)
    say(
        f"Read {counted(len(labels), 'label')} of {counted(labels['item'].nunique(), 'item')} by "
        f"{counted(labels['annotator'].nunique(), 'annotator')}."
    )
    if files.gold is not None:
        say(f"Note: The gold of {counted(len(files.gold), 'item')} is not printed. `fit` uses it.")
