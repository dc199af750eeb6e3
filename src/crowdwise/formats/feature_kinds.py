"""What turns items into features, by the names that it has in saved models and in campaigns."""

from crowdwise.features.columns import Columns
from crowdwise.features.embeddings import SentenceModel
from crowdwise.features.encoders import Categories, Dates, Gaps
from crowdwise.features.feature_map import FeatureMap
from crowdwise.features.framing import Framing
from crowdwise.features.picture_model import PictureModel
from crowdwise.features.pictures import Pictures
from crowdwise.features.text import Sentences, Words

# A class may move or be renamed, but its stored name stays, and a field added later needs a default.
FEATURE_KINDS: dict[str, type] = {
    "categories": Categories,
    "columns": Columns,
    "dates": Dates,
    "feature-map": FeatureMap,
    "framing": Framing,
    "gaps": Gaps,
    "picture-model": PictureModel,
    "pictures": Pictures,
    "sentence-model": SentenceModel,
    "sentences": Sentences,
    "words": Words,
}
