import numpy as np
import pandas as pd
import pytest

from crowdwise.tasks import task_named

ANSWERS = [
    *(
        0,
        1,
        2,
        -0.0,
        1.0,
        2.5,
        9,
        10**400,
        1e300,
        np.nan,
        np.inf,
        True,
        False,
        np.float64(2),
        np.int64(1),
        None,
    ),
    *(
        "",
        " ",
        "1",
        "1.0",
        "True",
        "a",
        " a",
        "A",
        "a|b",
        "b|a|a",
        "a|",
        "a|z",
        "none",
        "left",
        "tie",
        "Left",
    ),
    *(["a"], ("a", "b"), {"a": 1}),
]


@pytest.mark.parametrize(
    ("name", "classes", "ends"),
    [
        ("number", None, None),
        ("number", None, (0, 2.5)),
        ("class", ["a", 1, 2.0], None),
        ("class", [True, False], None),
        ("class", ["1", "A", "a"], None),
        ("scale", [0, 1, 2.5], None),
        ("ticks", ["b", "a", "1"], None),
        ("pair", None, None),
    ],
)
def test_a_plain_code_is_what_encoding_gives(name, classes, ends):
    task = task_named(name).declaring(classes, ends)
    plain = [answer for answer in ANSWERS if task.plain_code(answer) is not None]
    assert len(plain) >= 2
    for answer in plain:
        slow = task.encode(pd.Series([answer], dtype=object), "answers").tolist()[0]
        assert repr(task.plain_code(answer)) == repr(slow)
