"""What one of PyMySQL's errors means for the work in hand."""

import ssl

import pymysql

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

NO_SUCH_INDEX = 1176
NO_SUCH_TRIGGER = 1360
PACKET_TOO_LARGE = 1153
NO_ROOM_CODES = (1021, 1030, 1114, 1467)

_READ_ONLY_CODES = (1290, 1792, 1836)
_CAUSES = {
    1146: Cause.NO_SUCH_TABLE,
    **dict.fromkeys((1205, 1969), Cause.LOCK_WAIT),
    **dict.fromkeys(_READ_ONLY_CODES, Cause.READ_ONLY),
    **dict.fromkeys((1142, 1143, 1227, 1370, 1419), Cause.PRIVILEGE),
    **dict.fromkeys((1054, NO_SUCH_INDEX, 1064, 1267, 1271, 1305, 1582), Cause.SCHEMA),
}
_LOGIN_CODES = {1044, 1045, 1049, 1129, 1130, 1524, 1698, 1820, 1862, 3118, 3159, 3955, 4150, 4151}
_NO_TLS = 2026
_CLIENT_CODES = range(2000, 3000)
_PASSING_CODES = {
    *(1020, 1205, 1213, 1412, 3101),  # lost a race with another transaction or with DDL
    *(3, 1004, 1021, 1026, 1030, 1114, 1180, 3675),  # out of disk
    *(1037, 1040, 1041, 1135, 1203, 1206, 1226, 1637),  # out of memory, connections or transactions
    *(1047, 1184, 3032, 3100, *_READ_ONLY_CODES),  # not ready or read-only, as during a failover
    *(1028, 1053, 1152, 1158, 1159, 1160, 1161, 1317, 1927, 1969, 3024, 4031),  # stopped or timed out
    *(1034, 1194, 1195, 1712, 1812, 1814, 1877, 1932),  # a whole table awaits its repair or its import
}


def translate(error: pymysql.MySQLError, address: str) -> ToolkitError:
    has_code = len(error.args) == 2 and isinstance(error.args[0], int)
    code, message = error.args if has_code else (0, str(error))
    if code in _LOGIN_CODES:
        return refused_login(address, message)
    original = getattr(error, "original_exception", None)
    if code == _NO_TLS or isinstance(original, ssl.SSLCertVerificationError):
        return failed_tls(address, getattr(original, "verify_message", message).rstrip("."))
    if not code or code in _CLIENT_CODES:
        return unreachable(address, message)
    cause = _CAUSES.get(code, Cause.OTHER)
    if code in _PASSING_CODES:
        return not_now(address, message, cause)
    if cause is Cause.NO_SUCH_TABLE and ".reindex_" in message:
        return not_set_up(message)
    return QueryError(code, message, cause)
