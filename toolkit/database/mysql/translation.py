"""What one of PyMySQL's errors means for the work in hand."""

import ssl

import pymysql

from toolkit.database.failures import NO_SUCH_TABLE, READ_ONLY_CODES, DatabaseOutage, QueryError
from toolkit.errors import ToolkitError

_LOGIN_CODES = {1044, 1045, 1049, 1129, 1130, 1524, 1698, 1820, 1862, 3118, 3159, 3955, 4150, 4151}
_NO_TLS = 2026
_CLIENT_CODES = range(2000, 3000)
_PASSING_CODES = {
    *(1020, 1205, 1213, 1412, 3101),  # lost a race with another transaction or with DDL
    *(3, 1004, 1021, 1026, 1030, 1114, 1180, 3675),  # out of disk
    *(1037, 1040, 1041, 1135, 1203, 1206, 1226, 1637),  # out of memory, connections or transactions
    *(1047, 1184, 3032, 3100, *READ_ONLY_CODES),  # not ready or read-only, as during a failover
    *(1028, 1053, 1152, 1158, 1159, 1160, 1161, 1317, 1927, 1969, 3024, 4031),  # stopped or timed out
    *(1034, 1194, 1195, 1712, 1812, 1814, 1877, 1932),  # a whole table awaits its repair or its import
}


def translate(error: pymysql.MySQLError, address: str) -> ToolkitError:
    has_code = len(error.args) == 2 and isinstance(error.args[0], int)
    code, message = error.args if has_code else (0, str(error))
    if code in _LOGIN_CODES:
        advice = "Check the user, password and database name in database.url."
        return DatabaseOutage(code, f"The database at {address} refused the login: {message}. {advice}")
    cause = getattr(error, "original_exception", None)
    if code == _NO_TLS or isinstance(cause, ssl.SSLCertVerificationError):
        reason = getattr(cause, "verify_message", message).rstrip(".")
        advice = "Check database.url, database.tls and database.ca_file."
        return DatabaseOutage(code, f"TLS to the database at {address} failed: {reason}. {advice}")
    if not code or code in _CLIENT_CODES:
        reason = message or "the connection is closed"
        advice = "Check that it is running, and database.url."
        return DatabaseOutage(code, f"Cannot reach the database at {address}: {reason}. {advice}")
    if code in _PASSING_CODES:
        return DatabaseOutage(code, f"The database at {address} cannot take the work now: {message}.")
    if code == NO_SUCH_TABLE and ".reindex_" in message:
        return DatabaseOutage(code, f"{message}. Run `toolkit init`.")
    return QueryError(code, message)
