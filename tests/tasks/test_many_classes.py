import pandas as pd
import pytest

from crowdwise import InputError
from crowdwise.tasks import task_named


def test_two_thousand_classes_are_admitted_and_no_more():
    task = task_named("class").admitting(pd.Series(range(2000)), "labels")
    assert task.n_classes == 2000
    with pytest.raises(InputError, match="2,001 different answers, and at most 2,000 classes"):
        task.admitting(pd.Series([2000]), "labels")
