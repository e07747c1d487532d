"""What one of psycopg's errors means for the work in hand."""

import re

import psycopg

from toolkit.database.failures import (
    Cause,
    QueryError,
    failed_tls,
    not_now,
    not_set_up,
    refused_login,
    unreachable,
)
from toolkit.errors import ToolkitError

# A failed connection has no code, only the words of libpq and of the server.
_LOGIN = re.compile(
    r"authentication failed|no password supplied|does not exist|pg_hba|not permitted|permission denied"
)
_TLS = re.compile(r"certificate|does not support SSL")
_CAUSES = {
    "55P03": Cause.LOCK_WAIT,
    "25006": Cause.READ_ONLY,
    "42P01": Cause.NO_SUCH_TABLE,
    "3F000": Cause.NO_SUCH_TABLE,
    "42501": Cause.PRIVILEGE,
}
_PASSING_CLASSES = (
    "08",  # the connection failed
    "25",  # read-only, or a transaction timed out
    "40",  # lost a race with another transaction
    "53",  # out of disk, memory or connections
    "55",  # a lock or an object is not to be had
    "57",  # stopped or timed out
    "58",  # the server's own files failed
)


def translate(error: psycopg.Error, address: str) -> ToolkitError:
    code = error.sqlstate
    if code is None:
        reason = re.sub(r".*(failed|FATAL): +(?=\S)", "", str(error).partition("\n")[0]).rstrip(".")
        if _TLS.search(str(error)):
            return failed_tls(address, reason)
        return refused_login(address, reason) if _LOGIN.search(reason) else unreachable(address, reason)
    message = error.diag.message_primary or str(error)
    cause = _CAUSES.get(code, Cause.SCHEMA if code.startswith("42") else Cause.OTHER)
    if code.startswith(_PASSING_CLASSES):
        return not_now(address, message, cause)
    if cause is Cause.NO_SUCH_TABLE and "reindex_" in message:
        return not_set_up(message)
    return QueryError(code, message, cause)
