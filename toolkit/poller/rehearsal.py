"""Find out whether a row kills the process that builds it, or was only in hand when pollers were killed."""

import os
import signal
from collections.abc import Sequence
from contextlib import suppress

from toolkit.config import Config
from toolkit.deployment import Deployment
from toolkit.documents.ids import Id
from toolkit.errors import ToolkitError
from toolkit.poller.helper import helper_process, take_orders

# Not 0, which the user's code could exit with too.
_SURVIVED = 86


def kills_its_process(config: Config, entity_type: str, ids: Sequence[Id]) -> bool:
    with helper_process("toolkit.poller.rehearsal", (config, entity_type, ids)) as process:
        # A service manager sends SIGTERM to every process of a poller that it stops.
        return process.wait() not in (_SURVIVED, -signal.SIGTERM)


def _rehearse(config: Config, entity_type: str, ids: Sequence[Id]) -> None:
    deployment = Deployment(config)
    with deployment.database.connect() as session, session.snapshot():
        for _ in deployment.registry.entity(entity_type, session).build_all(session, [ids]):
            pass


if __name__ == "__main__":
    # The poller will meet the same error, and knows what to do about it.
    with suppress(ToolkitError):
        _rehearse(*take_orders())
    os._exit(_SURVIVED)
