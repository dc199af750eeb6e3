"""A simulated table with every kind of column, and a simulated crowd that labels it."""

import numpy as np
import pandas as pd

GOOD, BAD = ["great", "lovely", "superb", "fine"], ["awful", "dull", "poor", "broken"]
THINGS = ["film", "meal", "hotel", "phone", "book", "train"]


def reviews(size=60, seed=0):
    """The items, their labels, and the truth, to which the text, colour, price and date all add."""
    rng = np.random.default_rng(seed)
    good, colour, price = rng.random(size) < 0.5, rng.integers(3, size=size), rng.normal(size=size).round(2)
    days = rng.integers(900, size=size)
    text = [
        f"the {rng.choice(THINGS)} was {' and '.join(rng.choice(GOOD if one else BAD, 2))}" for one in good
    ]
    items = pd.DataFrame(
        {
            "text": text,
            "colour": np.array(["red", "green", "blue"])[colour],
            "price": np.where(np.arange(size) % 10, price, np.nan),
            "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(days, unit="D"),
            "weight": rng.normal(size=size).round(2),
            "photo": [f"https://example.org/{seed}/{k}.png" for k in range(size)],
        },
        index=pd.Index([f"s{seed}-{k}" for k in range(size)], name="item"),
    )
    truth = pd.Series(2.0 * good + 2 * (colour == 0) + price + days / 300, items.index)
    rows = [(item, who, value + rng.normal(0, 0.3)) for item, value in truth.items() for who in "abc"]
    return items, pd.DataFrame(rows, columns=["item", "annotator", "label"]), truth
