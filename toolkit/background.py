"""Do something on another thread."""

import threading
from collections.abc import Callable
from concurrent.futures import Future


def in_background[**Arguments, Result](
    action: Callable[Arguments, Result], *arguments: Arguments.args, **options: Arguments.kwargs
) -> Future[Result]:
    """Unlike an executor's, this thread does not keep the process alive while a request hangs."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(action(*arguments, **options))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
