"""Find out whether a row kills the process that works on it, or was only in hand when pollers were killed."""

import os
import signal
from contextlib import suppress
from itertools import chain

from toolkit.config import Config
from toolkit.deployment import Deployment
from toolkit.errors import ToolkitError
from toolkit.outbox.rows import OutboxRow, interpret_all
from toolkit.poller.helper import helper_process, take_orders

# Not 0, which the user's code could exit with too.
_SURVIVED = 86


def kills_its_process(config: Config, entity_type: str, row: OutboxRow) -> bool:
    with helper_process("toolkit.poller.rehearsal", (config, entity_type, row)) as process:
        # A service manager sends SIGTERM to every process of a poller that it stops.
        return process.wait() not in (_SURVIVED, -signal.SIGTERM)


def _rehearse(config: Config, entity_type: str, row: OutboxRow) -> None:
    deployment = Deployment(config)
    with deployment.database.connect() as session, session.snapshot():
        entity = deployment.registry.entity(entity_type, session)
        named = interpret_all([row], entity)
        for _ in chain(entity.build_all(session, [named.listed]), named.ids(session, entity)):
            pass


if __name__ == "__main__":
    # The poller will meet the same error, and knows what to do about it.
    with suppress(ToolkitError):
        _rehearse(*take_orders())
    os._exit(_SURVIVED)
