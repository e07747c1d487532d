"""Work that goes on beside the scenario."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Self


class Repeating:
    """Calls a function on a thread of its own until the block ends. Its failure is the scenario's."""

    def __init__(self, step: Callable[[], object], interval: float) -> None:
        self._step, self._interval = step, interval
        self._stop = threading.Event()
        self._thread = ThreadPoolExecutor(1)

    def raise_if_failed(self) -> None:
        if self._outcome.done():
            self._outcome.result()

    def _run(self) -> None:
        while not self._stop.wait(self._interval):
            self._step()

    def __enter__(self) -> Self:
        self._outcome = self._thread.submit(self._run)
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        self._stop.set()
        self._thread.shutdown()
        if error_type is None:
            self.raise_if_failed()
