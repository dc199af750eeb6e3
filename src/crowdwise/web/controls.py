"""How a task is asked on a page, worked out once: with many classes it takes longer than all the rest."""

from functools import lru_cache

from crowdwise.tasks.task import Control, Task


def control_of(task: Task) -> Control:
    return _control(task, id(task))


@lru_cache(64)
def _control(task: Task, identity: int) -> Control:
    """Tasks that are equal may still show their classes differently, as 1 and 1.0."""
    return task.control()
