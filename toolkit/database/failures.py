"""The ways in which a statement can fail."""

from enum import Enum, auto

from toolkit.errors import Outage, ToolkitError


class Cause(Enum):
    """Those that some caller acts on."""

    LOCK_WAIT = auto()
    READ_ONLY = auto()
    NO_SUCH_TABLE = auto()
    PRIVILEGE = auto()
    SCHEMA = auto()
    OTHER = auto()


class QueryError(ToolkitError):
    """The server is there and refused the statement."""

    def __init__(self, code: int | str, message: str, cause: Cause = Cause.OTHER) -> None:
        super().__init__(f"The database refused a statement: {message} ({code}).")
        self.code = code
        self.server_message = message
        self.cause = cause

    @property
    def is_about_schema(self) -> bool:
        """As opposed to being about one row's data."""
        return self.cause in (Cause.NO_SUCH_TABLE, Cause.PRIVILEGE, Cause.SCHEMA)


class DatabaseOutage(Outage):
    def __init__(self, message: str, cause: Cause = Cause.OTHER) -> None:
        super().__init__(message)
        self.cause = cause


def refused_login(address: str, reason: str) -> DatabaseOutage:
    advice = "Check the user, password and database name in database.url."
    return DatabaseOutage(f"The database at {address} refused the login: {reason}. {advice}")


def failed_tls(address: str, reason: str) -> DatabaseOutage:
    advice = "Check database.url, database.tls and database.ca_file."
    return DatabaseOutage(f"TLS to the database at {address} failed: {reason}. {advice}")


def unreachable(address: str, reason: str) -> DatabaseOutage:
    advice = "Check that it is running, and database.url."
    return DatabaseOutage(
        f"Cannot reach the database at {address}: {reason or 'the connection is closed'}. {advice}"
    )


def not_now(address: str, reason: str, cause: Cause = Cause.OTHER) -> DatabaseOutage:
    return DatabaseOutage(f"The database at {address} cannot take the work now: {reason}.", cause)


def not_set_up(reason: str) -> DatabaseOutage:
    return DatabaseOutage(f"{reason}. Run `toolkit init`.", Cause.NO_SUCH_TABLE)
