"""Run several scenarios at once. Most of a scenario is waiting."""

import queue
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress

from toolkit.background import in_background


def side_by_side[Result](tasks: Sequence[Callable[[], Result]], jobs: int) -> Iterator[tuple[int, Result]]:
    """Each task's place in the list and its result, as it ends. After an error, no other is begun."""
    if jobs == 1:
        yield from enumerate(task() for task in tasks)
        return
    waiting = deque(enumerate(tasks))
    ended: queue.SimpleQueue[tuple[int, Future[Result]]] = queue.SimpleQueue()

    def begin_next() -> None:
        with suppress(IndexError):
            place, task = waiting.popleft()
            in_background(task).add_done_callback(lambda future: ended.put((place, future)))

    for _ in range(jobs):
        begin_next()
    for _ in tasks:
        place, future = ended.get()
        result = future.result()
        begin_next()
        yield place, result
