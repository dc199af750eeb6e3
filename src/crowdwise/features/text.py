"""Features from free text: the main directions of its TF-IDF, or of its sentence embeddings.

scikit-learn finds the directions. Applying them needs only what is stored here, and may never change.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from crowdwise.data.table import Floats, Ints
from crowdwise.features import cells
from crowdwise.features.embeddings import SentenceModel
from crowdwise.features.encoders import Encoder

FOR_ONE_FIT, FOR_REFITS, FOR_SAMPLING = 500, 100, 30
"""The most components of text: for an estimator, for a campaign, and for either with a target."""
TEXTS_A_COMPONENT = 4
MOST_WORDS = 20_000
MOST_TEXTS = 20_000
"""The directions are learnt from a sample of this size."""

_ADDRESS = re.compile(r"(?:https?://|\bwww\.)\S+|(?<![\w.+-])[\w.+-]+@[\w-]+\.[\w.-]+", re.IGNORECASE)
# Scripts without spaces, and emoji, go by the character. \w would split Indic words at their vowel signs.
_ALONE = r"!?\u0e00-\u0eff\u2600-\u27bf\u3040-\u30ff\u3400-\u9fff\U0001f300-\U0001faff"
_BETWEEN = r"\s\x00-/:-@\[-`{-\xbf\u060c\u061f\u0964\u2000-\u206f\u3000-\u303f"
_WORD = re.compile(f"[{_ALONE}]|[^{_ALONE}{_BETWEEN}]+")


def words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", _ADDRESS.sub(" ", text)).casefold())


def sample(texts: Iterable[str]) -> list[str]:
    """Distinct texts: the same ones in the same order, however the rows came."""
    distinct = sorted(set(texts) - {""})
    return [distinct[k] for k in np.random.default_rng(0).permutation(len(distinct))[:MOST_TEXTS]]


def share_words(texts: list[str]) -> bool:
    """Whether two words or more are in several of these distinct texts, but not in all."""
    counts = Counter(word for text in texts for word in set(words(text)))
    return sum(1 < count < len(texts) for count in counts.values()) > 1


def _distinct(column: pd.Series) -> tuple[list[str], Ints]:
    texts = cells.texts(column)
    rows = {text: row for row, text in enumerate(sorted(set(texts)))}
    return list(rows), np.array([rows[text] for text in texts], dtype=np.int64)


def _count(most: int, texts: int, dimensions: int) -> int:
    return min(most, max(texts // TEXTS_A_COMPONENT, 2), texts - 1, dimensions)


def main_directions(vectors: Floats, most: int) -> tuple[Floats, Floats]:
    """The mean of some embeddings, and their principal axes as columns."""
    from sklearn.decomposition import PCA

    pca = PCA(_count(most, *vectors.shape), svd_solver="covariance_eigh").fit(vectors)
    return pca.mean_, pca.components_.T.astype(np.float32)


class Components(Encoder):
    worth, slow = 10, True
    directions: Floats

    def names(self, name: str) -> list[str]:
        return [f"{name}: component {k + 1}" for k in range(self.directions.shape[1])]


@dataclass(frozen=True)
class Words(Components):
    """(1 + log count) × `idf` for each word of the `vocabulary`, scaled to length 1, times `directions`."""

    column: int
    vocabulary: list[str]
    idf: Floats
    directions: Floats
    """Words x components, in half precision: they are most of a saved model's size."""

    @classmethod
    def of(cls, position: int, column: pd.Series, most: int) -> Self:
        from sklearn.decomposition import TruncatedSVD
        from sklearn.feature_extraction.text import TfidfVectorizer

        texts = sample(cells.texts(column))
        tfidf = TfidfVectorizer(analyzer=words, min_df=2, max_features=MOST_WORDS, sublinear_tf=True)
        weights = tfidf.fit_transform(texts).astype(np.float32)
        svd = TruncatedSVD(_count(most, *weights.shape), n_iter=4, random_state=0).fit(weights)
        directions = svd.components_.T.astype(np.float16, order="C")
        return cls(position, tfidf.get_feature_names_out().tolist(), tfidf.idf_, directions)

    def __call__(self, column: pd.Series) -> Floats:
        from scipy.sparse import csr_array

        texts, rows = _distinct(column)
        codes = {word: code for code, word in enumerate(self.vocabulary)}
        found = [[codes[word] for word in words(text) if word in codes] for text in texts]
        row = np.repeat(np.arange(len(texts)), np.array([len(one) for one in found], np.int64))
        word = np.array([code for one in found for code in one], np.int64)
        weights = csr_array((np.ones(len(word)), (row, word)), shape=(len(texts), len(codes)))
        weights.data = (1 + np.log(weights.data)) * self.idf[weights.indices]
        weights.data /= np.repeat(np.sqrt(weights.power(2).sum(axis=1)), np.diff(weights.indptr))
        return (weights.astype(np.float32) @ self.directions.astype(np.float32))[rows]


@dataclass(frozen=True)
class Sentences(Components):
    """(embedding − `mean`) times `directions`. A missing text is at the mean."""

    column: int
    model: SentenceModel
    mean: Floats
    directions: Floats

    @classmethod
    def of(cls, position: int, column: pd.Series, most: int, model: SentenceModel) -> Self:
        return cls(position, model, *main_directions(_embedded(model, sample(cells.texts(column))), most))

    def __call__(self, column: pd.Series) -> Floats:
        texts, rows = _distinct(column)
        features: Floats = np.zeros((len(texts), self.directions.shape[1]), np.float32)
        if filled := [text for text in texts if text]:  # The empty text is sorted first.
            features[-len(filled) :] = (_embedded(self.model, filled) - self.mean) @ self.directions
        return features[rows]


def _embedded(model: SentenceModel, texts: list[str]) -> Floats:
    return model.embed([_ADDRESS.sub(" ", text) for text in texts]).astype(np.float64)
