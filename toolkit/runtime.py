"""Interpreter settings for the toolkit's own processes. An application that imports it keeps its own."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def relax_garbage_collection() -> None:
    """A batch is tens of thousands of containers with no cycle among them; by default each is scanned often."""
    gc.set_threshold(100_000)


def share_interpreter_promptly() -> None:
    """An edit needs the interpreter some forty times. By default it would wait 5 ms each time behind a transform."""
    sys.setswitchinterval(0.0002)


@contextmanager
def exit_without_teardown() -> Iterator[None]:
    """A SystemExit from inside ends the process as soon as the exit handlers registered inside have run.

    Teardown is slow, and OpenSSL's part of it crashes the process if a background thread is connecting.
    """
    code: object = None

    def leave() -> None:
        if isinstance(code, int):
            for stream in filter(None, (sys.stdout, sys.stderr)):
                stream.flush()
            os._exit(code)

    atexit.register(leave)
    try:
        yield
    except SystemExit as exiting:
        code = exiting.code
        raise
