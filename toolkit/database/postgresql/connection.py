"""psycopg's connection, with a limit on the wait for each reply and with values in the toolkit's forms."""

from datetime import datetime
from typing import Any

import psycopg
from psycopg.abc import Buffer
from psycopg.adapt import Loader
from psycopg.errors import _WaitTimeout
from psycopg.types.string import TextLoader


class TimedConnection(psycopg.Connection[Any]):
    """A link that has fallen silent would otherwise be waited on for ever."""

    reply_seconds: float | None = None

    def wait(self, gen: Any, interval: float = 0.1, timeout: float | None = None) -> Any:
        if timeout is not None:
            return super().wait(gen, interval, timeout)
        try:
            return super().wait(gen, interval, self.reply_seconds)
        except _WaitTimeout:
            self.close()
            raise psycopg.OperationalError("it did not answer in time") from None


class _UtcLoader(Loader):
    def load(self, data: Buffer) -> datetime:
        return datetime.fromisoformat(bytes(data).decode()).replace(tzinfo=None)


def own_cursor(connection: psycopg.Connection[Any]) -> psycopg.ClientCursor[Any]:
    """It gives JSON as text and times with no zone. A user's builder, on other cursors, gets psycopg's own forms."""
    cursor = psycopg.ClientCursor(connection)
    cursor.adapters.register_loader("json", TextLoader)
    cursor.adapters.register_loader("jsonb", TextLoader)
    cursor.adapters.register_loader("timestamptz", _UtcLoader)
    return cursor
