"""The ways in which a statement can fail."""

from toolkit.errors import Outage, ToolkitError

LOCK_WAIT_TIMEOUT = 1205
STATEMENT_TIMEOUT = 1969
NO_SUCH_TABLE = 1146
NO_SUCH_COLUMN = 1054
NO_SUCH_INDEX = 1176
NO_SUCH_TRIGGER = 1360
PACKET_TOO_LARGE = 1153
PRIVILEGE_CODES = {1142, 1143, 1227, 1370, 1419}
NO_ROOM_CODES = (1021, 1030, 1114, 1467)
READ_ONLY_CODES = {1290, 1792, 1836}

_SCHEMA_CODES = {NO_SUCH_TABLE, NO_SUCH_COLUMN, NO_SUCH_INDEX, 1064, 1267, 1271, 1305, 1582, *PRIVILEGE_CODES}


class QueryError(ToolkitError):
    """The server is there and refused the statement."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(f"The database refused a statement: {message} ({code}).")
        self.code = code
        self.server_message = message

    @property
    def is_about_schema(self) -> bool:
        """As opposed to being about one row's data."""
        return self.code in _SCHEMA_CODES


class DatabaseOutage(Outage):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code
