"""Which columns of an items table are features, and their values as one matrix."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from crowdwise.data.codes import check_ids
from crowdwise.data.places import source
from crowdwise.data.table import Floats
from crowdwise.errors import InputError
from crowdwise.features import cells
from crowdwise.features.embeddings import SentenceModel
from crowdwise.features.encoders import Categories, Dates, Encoder, Gaps
from crowdwise.features.picture_model import PictureModel
from crowdwise.features.pictures import Pictures
from crowdwise.features.survey import Ignored, Kind, Survey
from crowdwise.features.text import FOR_REFITS, Sentences, Words
from crowdwise.features.vectors import gathered, spread


def as_items(items: object) -> pd.DataFrame:
    """A frame indexed by id. A column named `item` holds the ids; an array's ids are its row positions."""
    from scipy.sparse import issparse
    from sklearn.utils import check_array

    if isinstance(items, pd.DataFrame):
        return spread(items.set_index("item") if "item" in items.columns else items)
    try:
        array = check_array(items, accept_sparse=True, ensure_all_finite=False)
    except ValueError as error:
        raise InputError(f"items: {error}") from error
    return pd.DataFrame(array.toarray() if issparse(array) else array, copy=False)


def known_items(items: object) -> pd.DataFrame:
    """As `as_items`, for items that labels will refer to."""
    table = as_items(items)
    check_ids(table.index, source(table, "items"))
    if not len(table):
        raise InputError(f"{source(table, 'items')} has no items.")
    return table


def check_names(items: pd.DataFrame) -> bool:
    """Whether the columns have names. Refuses a repeated one."""
    named = all(isinstance(name, str) for name in items.columns)
    if named and items.columns.has_duplicates:
        name = items.columns[items.columns.duplicated()][0]
        raise InputError(f"{source(items, 'items')} has two columns named {name!r}. Rename one.")
    return named


@dataclass(frozen=True)
class Columns:
    """A table's columns as numbers, by position among `names`. Names are None for unnamed columns.

    The matrix has the `used` columns as they are, then what the `encoders` make, with text and pictures last.
    """

    names: tuple[str, ...] | None
    width: int
    used: tuple[int, ...]
    encoders: tuple[Encoder, ...] = ()
    notes: tuple[str, ...] = ()

    @staticmethod
    def of(
        items: pd.DataFrame, ignore: Ignored = None, embeddings: object = None, components: int = FOR_REFITS
    ) -> "Columns":
        """Text and pictures share the `components`. `embeddings` is for the text, if there is any."""
        names = tuple(items.columns) if check_names(items) else None
        survey = Survey.of(items, ignore, embeddings)
        encoders: list[Encoder] = [
            *(Gaps.of(k, items.iloc[:, k]) for k in survey.where(Kind.GAPS)),
            *(Dates.of(k, items.iloc[:, k]) for k in survey.where(Kind.DATE)),
            *(Categories.of(k, items.iloc[:, k]) for k in survey.where(Kind.CATEGORY)),
        ]
        texts, pictures = survey.where(Kind.TEXT), survey.where(Kind.PICTURE)
        model = None if embeddings is None or not texts else SentenceModel.named(embeddings)
        most = max(components // (len(texts + pictures) or 1), 2)
        for k in texts:
            column = items.iloc[:, k]
            encoders.append(
                Words.of(k, column, most) if model is None else Sentences.of(k, column, most, model)
            )
        for k in pictures:
            encoders.append(
                Pictures.of(k, items.iloc[:, k], most, PictureModel.named(None if texts else embeddings))
            )
        return Columns(names, items.shape[1], tuple(survey.where(Kind.NUMBER)), tuple(encoders), survey.notes)

    def needed(self) -> list[int]:
        """The positions of the columns that features are made of."""
        return [*self.used, *(encoder.column for encoder in self.encoders)]

    def features(self) -> list[Hashable]:
        """A name for each column of the matrix."""
        names = self.names or range(self.width)
        made = [name for encoder in self.encoders for name in encoder.names(str(names[encoder.column]))]
        return [*(names[k] for k in self.used), *made]

    def matrix(self, items: pd.DataFrame, owner: str = "the model", text: Floats | None = None) -> Floats:
        """NaN is a gap in a column that had none. `text` is these items' `text_part`, if it is known."""
        if not self.needed():
            return np.empty((len(items), 0))
        items = gathered(items, [self.names[one.column] for one in self.encoders] if self.names else ())
        place = self._places(items, owner)
        at = [place[k] for k in self.used]
        chosen = items if at == list(range(items.shape[1])) else items.iloc[:, at]
        numeric = all(dtype.kind in "biuf" for dtype in chosen.dtypes)
        numbers = chosen.to_numpy(np.float64, na_value=np.nan) if numeric else None
        if numbers is None or np.isinf(numbers).any():
            numbers = np.column_stack([cells.numbers(column) for _, column in chosen.items()])
        needed = [one for one in self.encoders if text is None or not one.slow]
        parts = [one(items.iloc[:, place[one.column]]) for one in needed] + ([] if text is None else [text])
        return np.hstack([numbers, *parts]) if parts else numbers

    def text_part(self, matrix: Floats) -> Floats | None:
        """The part that is slow to make, in the single precision that it was made in."""
        width = sum(len(one.names("")) for one in self.encoders if one.slow)
        return matrix[:, -width:].astype(np.float32) if width else None

    def emphasis(self, matrix: Floats) -> Floats | None:
        """The relative sd that each column of the matrix should be given, or None if all are equal.

        Standardised one by one, hundreds of components of text would drown a few columns of numbers, and the
        faintest component or rarest category would count as much as the strongest.
        """
        if not any(encoder.worth for encoder in self.encoders):
            return None
        emphasis, start = np.ones(matrix.shape[1]), len(self.used)
        for encoder in self.encoders:
            block = slice(start, start := start + len(encoder.names("")))
            if encoder.worth and (variance := np.sort(matrix[:, block], axis=0).var(axis=0)).any():
                emphasis[block] = np.sqrt(variance / variance.sum() * min(encoder.worth, len(variance)))
        return emphasis

    def _places(self, items: pd.DataFrame, owner: str) -> dict[int, int]:
        """Where each column that is needed stands among those of `items`."""
        needed = self.needed()
        if self.names is not None and check_names(items):
            found = {name: k for k, name in enumerate(items.columns)}
            if missing := [self.names[k] for k in needed if self.names[k] not in found]:
                raise InputError(
                    f"{source(items, 'items')} lacks columns that {owner} uses: {', '.join(missing[:10])}."
                )
            return {k: found[self.names[k]] for k in needed}
        if items.shape[1] != self.width:
            raise InputError(
                f"X has {items.shape[1]} features, but {owner} is expecting {self.width} features as input."
            )
        return {k: k for k in needed}
