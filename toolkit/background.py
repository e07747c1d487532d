"""Do something on another thread."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def in_background(
    action: Callable[_Arguments, _Result], *arguments: _Arguments.args, **options: _Arguments.kwargs
) -> Future[_Result]:
    """Unlike an executor's, this thread does not keep the process alive while a request hangs."""
    future: Future[_Result] = Future()

    def run() -> None:
        try:
            future.set_result(action(*arguments, **options))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
