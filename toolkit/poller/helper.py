"""A second process of this same toolkit, which ends with the poller."""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any


@contextmanager
def helper_process(module: str, orders: object) -> Iterator[subprocess.Popen[bytes]]:
    """It runs `module`, which gets `orders` from `take_orders`. Leaving the block kills it."""
    # It must find this very toolkit, however that was started.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", module],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        env=environment,
    )
    try:
        assert process.stdin
        # The pipe then stays open. Its end tells the helper that the poller has gone.
        pickle.dump(orders, process.stdin)
        process.stdin.flush()
        yield process
    finally:
        with suppress(OSError), process:
            process.kill()


def take_orders() -> Any:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    orders = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_poller, daemon=True).start()
    return orders


def _exit_with_poller() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)
