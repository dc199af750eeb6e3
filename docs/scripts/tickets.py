"""The simulated support tickets and annotators that the manual's screenshots and quoted output show."""

import numpy as np
import pandas as pd

SENTENCES = {
    "billing": ["I was charged twice for the {}.", "The invoice for my {} shows the wrong amount."],
    "delivery": ["My {} has still not arrived.", "The courier left the {} at the wrong door."],
    "returns": ["I would like to send the {} back.", "The {} is too small, and I want to exchange it."],
}
TOPICS = list(SENTENCES)
GOODS = ["kettle", "lamp", "chair", "radio", "blanket", "toaster", "rug", "backpack"]
CARE = {"ana": 0.95, "ben": 0.85, "cy": 0.7, "dee": 0.5, "eli": 0.0, "eva": 1.0}
"""How often each knows the answer. Otherwise they guess."""


def tickets(count=2000):
    """Each ticket's text and its true topic."""
    rng = np.random.default_rng(0)
    topics = rng.choice(TOPICS, count, p=[0.5, 0.3, 0.2])
    text = [
        f"{rng.choice(SENTENCES[topic]).format(rng.choice(GOODS))} Could you look into it, please?"
        for topic in topics
    ]
    ids = pd.Index([f"t{n}" for n in range(1, count + 1)], name="item")
    return pd.DataFrame({"text": text}, ids), pd.Series(topics, ids)


def answer(annotator, truth, rng):
    return truth if rng.random() < CARE[annotator] else rng.choice(TOPICS)


def crowd_labels(truth, rng):
    """Three labels for each ticket, from anyone but the expert."""
    crowd = [name for name in CARE if name != "eva"]
    rows = [
        (item, name, answer(name, topic, rng))
        for item, topic in truth.items()
        for name in rng.choice(crowd, 3, replace=False)
    ]
    return pd.DataFrame(rows, columns=["item", "annotator", "label"])


def model_labels(truth, rng):
    """A model that is about 90% right, and whose confidence is its chance of knowing the answer."""
    confidence = rng.beta(1.7, 0.3, len(truth))
    labels = np.where(rng.random(len(truth)) < confidence, truth, rng.choice(TOPICS, len(truth)))
    return pd.DataFrame({"item": truth.index, "label": labels, "confidence": confidence.round(2)})
