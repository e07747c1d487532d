"""The process that a poller starts for its audit. The poller's config arrives on standard input."""

import os
import pickle
import signal
import sys
import threading

from toolkit.cli.logs import LogFormat, start_logging
from toolkit.deployment import Deployment
from toolkit.operations.audit.schedule import Audit
from toolkit.runtime import relax_garbage_collection

_NICENESS = 10


def _exit_with_poller() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(_NICENESS)
    config = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_exit_with_poller, daemon=True).start()
    start_logging(LogFormat(sys.argv[1]))
    relax_garbage_collection()
    Audit(Deployment(config)).run()
