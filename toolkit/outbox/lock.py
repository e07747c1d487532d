"""A named database lock, held for as long as its connection lives."""

import hashlib
import math
import secrets
import threading
from contextlib import suppress
from typing import Self

from toolkit.config import PollerConfig
from toolkit.database.session import Session
from toolkit.errors import Outage, ToolkitError


def lock_name(session: Session, job: str) -> str:
    """Names are server-wide, and MySQL allows 64 characters and ignores their case."""
    digest = hashlib.sha256(f"{session.database_name}/{job}".encode()).hexdigest()[:12]
    readable = f"toolkit.{job}.{session.database_name}".encode("ascii", "replace").decode()
    return f"{readable[:50]}.{digest}"


def poller_lock_name(session: Session, config: PollerConfig) -> str:
    return config.lock_name or lock_name(session, "poll")


def rebuild_lock_name(session: Session, entity_type: str) -> str:
    return lock_name(session, f"rebuild.{entity_type}")


def repair_lock_name(session: Session, entity_type: str) -> str:
    """The audit and `reconcile --repair` hold it while they write."""
    return lock_name(session, f"repair.{entity_type}")


def member_lock_name(session: Session, poller_id: int) -> str:
    return lock_name(session, f"poller.{poller_id}")


def new_id() -> int:
    """For a poller or a run. It fits a JavaScript number, and so survives any reader of JSON."""
    return secrets.randbits(53)


def is_taken(session: Session, name: str) -> bool:
    return session.lock_holders([name]) != [None]


class NamedLock:
    """The server frees the lock when the holder dies, or has been silent for `timeout` seconds."""

    def __init__(self, session: Session, name: str, timeout: float) -> None:
        """The lock takes the session over, and closes it."""
        self.name = name
        self.session = session
        self._timeout = timeout
        self._closed = threading.Event()

    def acquire(self, wait: float) -> bool:
        # Set first, so that a connection cut off right after the grant cannot keep the lock for hours.
        self.session.drop_when_silent(math.ceil(self._timeout))
        if not self.session.take_lock(self.name, math.ceil(wait)):
            return False
        threading.Thread(target=self._keep_alive, name="keep-lock", daemon=True).start()
        return True

    def confirm(self) -> None:
        if not self.session.holds_lock(self.name):
            raise Outage(f"The lock {self.name} was lost.")

    def close(self) -> None:
        self._closed.set()
        self.session.close()

    def _keep_alive(self) -> None:
        # A failure here shows again on the holder's next statement, where it can be acted on.
        with suppress(ToolkitError):
            while not self._closed.wait(self._timeout / 4):
                self.session.rows("SELECT 1")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
