"""Arguments and options that mean the same in every command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

# Never a Path, which would mangle a URL. It may hold a password, so no message repeats it.
Location = Annotated[str, Argument(metavar="CAMPAIGN", help="A SQLite file, or a postgresql:// URL.")]
LabelsFile = Annotated[Path, Argument(metavar="LABELS", help="CSV with the columns item, annotator, label.")]
Out = Annotated[Path, Option("--out", metavar="DIR", help="Folder for the results.")]
ItemsFile = Annotated[
    Path, Option("--items", metavar="FILE", help="CSV with the column item, then features.")
]
GoldFile = Annotated[
    Path | None, Option("--gold", metavar="FILE", help="CSV with item and one column of trusted answers.")
]
TaskName = Annotated[
    str | None,
    Option("--task", metavar="number|class", help="Without it, text or two distinct values mean classes."),
]
Target = Annotated[
    str | None,
    Option("--target", metavar="ANNOTATOR", help="For classes: predict this person's answers, or 'gold'."),
]
Goal = Annotated[
    str | None,
    Option(
        "--goal",
        metavar="model|labels",
        help="Spend on predictions for new items (the default with features) or on the pool's own items.",
    ),
]
Basis = Annotated[
    str, Option("--basis", metavar="NAME", help="linear, or nystrom or sigmoid for a curved relation.")
]
Seed = Annotated[
    int, Option("--seed", metavar="N", min=0, max=2**32 - 1, help="The same seed gives the same result.")
]
LabelCount = Annotated[int, Option("--labels", metavar="N", min=1, help="How many labels each run buys.")]
Repeats = Annotated[int, Option("--repeats", metavar="R", min=1, help="How often to repeat, with new draws.")]
Policies = Annotated[
    list[str] | None,
    Option(
        "--policy",
        metavar="NAME",
        help="default, random or usual; for numbers also instance, greedy or robust-ucb; with a target also "
        "perturbed-chain or reweighting. Repeat it to compare several; without it, the first three run.",
    ),
]
