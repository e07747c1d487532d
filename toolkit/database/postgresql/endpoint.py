"""How to open a connection to PostgreSQL."""

import ssl
from contextlib import closing
from typing import Any

from toolkit.config import DatabaseConfig
from toolkit.config.credentials import password
from toolkit.database.dialects import postgresql_for
from toolkit.database.endpoint import Endpoint
from toolkit.database.failures import Cause, DatabaseOutage
from toolkit.database.postgresql.dialect import SCHEMES
from toolkit.errors import ConfigError, ToolkitError, needs_extra

with needs_extra("postgresql", "A postgresql:// URL"):
    import psycopg

    from toolkit.database.postgresql.connection import TimedConnection
    from toolkit.database.postgresql.translation import translate

# It is the first with idle_session_timeout, which frees the lock of a poller that has fallen silent.
_OLDEST = 14
_PASSED_ON = {"host", "sslmode", "sslrootcert", "sslcert", "sslkey", "channel_binding"}
# Values and generated SQL must not depend on how the server or the role happens to be configured.
_SETTINGS = {
    "TimeZone": "UTC",
    "DateStyle": "ISO, YMD",
    "IntervalStyle": "postgres",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "standard_conforming_strings": "on",
    "default_transaction_isolation": "read committed",
    "statement_timeout": "0",
    "idle_session_timeout": "0",
    "idle_in_transaction_session_timeout": "8h",
    "tcp_keepalives_idle": "60",
    "jit": "off",
    # A policy then raises an error, and does not quietly hide rows.
    "row_security": "off",
}
# An extension's operators, such as citext's, are used only if its schema is on the path.
_PATH = """concat_ws(', ', quote_ident({}),
    (SELECT string_agg(DISTINCT extnamespace::regnamespace::text, ', ') FROM pg_extension
        WHERE extname <> 'plpgsql'))"""


class OwnEndpoint(Endpoint):
    def __init__(self, config: DatabaseConfig) -> None:
        super().__init__(config, SCHEMES)
        options = self._url.options
        if options.keys() - _PASSED_ON - {"schema", "pooler"}:
            raise ConfigError(
                f"database.url takes only the options schema, pooler, {', '.join(sorted(_PASSED_ON))}."
            )
        self._host = options.get("host", self._host)
        self._port = self._url.port or 5432
        self.address = f"{self._host}:{self._port}"

    def dial(self, seconds: int, table_wait: int | None) -> TimedConnection:
        try:
            driver = TimedConnection.connect(**self._options(seconds))
            driver.reply_seconds = seconds
            try:
                self._prepare(driver, table_wait)
            except BaseException:
                with closing(driver):
                    raise
        except psycopg.Error as error:
            raise translate(error, self.address) from None
        return driver

    def _options(self, seconds: int) -> dict[str, Any]:
        config, url = self._config, self._url
        options = {name: value for name, value in url.options.items() if name in _PASSED_ON}
        if config.tls or config.ca_file:
            authorities = config.ca_file or ssl.get_default_verify_paths().cafile or "system"
            options |= {"sslmode": "verify-full", "sslrootcert": str(authorities)}
        return options | {
            "host": self._host,
            "port": self._port,
            "user": url.user or None,
            "password": password(config, url.password) or None,
            "dbname": self.database,
            "client_encoding": "UTF8",
            "application_name": "toolkit",
            "connect_timeout": min(seconds, 10),
            "autocommit": True,
            "prepare_threshold": None,
        }

    def _prepare(self, driver: TimedConnection, table_wait: int | None) -> None:
        """The checks come first, so that no setting is left on a connection that a pooler shares."""
        version = driver.info.server_version // 10_000
        if version < _OLDEST:
            raise ToolkitError(f"PostgreSQL {version} is too old. Upgrade to {_OLDEST} or later.")
        ((process, is_standby),) = driver.execute("SELECT pg_backend_pid(), pg_is_in_recovery()").fetchall()
        if process != driver.info.backend_pid and self._url.options.get("pooler") != "session":
            raise ConfigError(
                f"{self.address} is a connection pooler. The toolkit's locks need a session of their own, so connect "
                "to the server itself. If the pooler is in session mode, add ?pooler=session to database.url."
            )
        if is_standby:
            raise DatabaseOutage(
                f"The database at {self.address} is a standby. Point database.url at the primary.",
                Cause.READ_ONLY,
            )
        dialect = postgresql_for(self._config.url)
        settings = _SETTINGS | {"lock_timeout": f"{table_wait or 0}s"}
        values = {name: dialect.literal(value) for name, value in settings.items()}
        values["search_path"] = _PATH.format(dialect.literal(dialect.schema))
        driver.execute(
            f"SELECT {', '.join(f"set_config('{name}', {value}, false)" for name, value in values.items())}"
        )
