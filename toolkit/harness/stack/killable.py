"""A local server that can be killed, and started again on the same files and port."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Self

from toolkit.harness.stack.local_process import LocalProcess
from toolkit.harness.stack.startup import wait_until_ready


class Killable[Ready]:
    """Entering it starts the server and does not wait, so that the caller can work meanwhile."""

    def __init__(
        self, launch: Callable[[], AbstractContextManager[LocalProcess]], probe: Callable[[], Ready | None]
    ) -> None:
        self._launch = launch
        self._probe = probe
        self._running = ExitStack()

    def start(self) -> None:
        self._process = self._running.enter_context(self._launch())

    def ready(self) -> Ready:
        return wait_until_ready(self._process, self._probe)

    def kill(self) -> None:
        """With SIGKILL."""
        self._running.close()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
