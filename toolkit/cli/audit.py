"""The process that a poller starts for its audit."""

import os

from toolkit.cli.logs import LogFormat, start_logging
from toolkit.deployment import Deployment
from toolkit.operations.audit.schedule import Audit
from toolkit.poller.helper import take_orders
from toolkit.runtime import relax_garbage_collection

_NICENESS = 10

if __name__ == "__main__":
    config, log_format = take_orders()
    os.nice(_NICENESS)
    start_logging(LogFormat(log_format))
    relax_garbage_collection()
    Audit(Deployment(config)).run()
