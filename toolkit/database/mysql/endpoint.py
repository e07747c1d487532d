"""How to open a connection to MariaDB or MySQL."""

from typing import Any

import pymysql
from pymysql.constants import CLIENT

from toolkit.config import DatabaseConfig
from toolkit.config.credentials import password, verifying_context
from toolkit.database.dialect import MOST_PACKED_BYTES
from toolkit.database.endpoint import Endpoint
from toolkit.database.mysql.sql import NO_LIMIT, SQL_MODE
from toolkit.database.mysql.translation import translate
from toolkit.database.text import CODEC
from toolkit.errors import ConfigError

# Values and generated SQL must not depend on how the server happens to be configured.
_SESSION_SETTINGS = f"""
    SET time_zone = '+00:00',
        sql_mode = '{SQL_MODE}',
        sql_select_limit = {NO_LIMIT},
        sql_safe_updates = 0,
        sql_big_selects = 1,
        completion_type = 0,
        group_concat_max_len = {MOST_PACKED_BYTES},
        wait_timeout = 28800,
        net_write_timeout = 600
        /*M! , in_predicate_conversion_threshold = 0 */
        /*!80000 , sort_buffer_size = 67108864, information_schema_stats_expiry = 0 */
"""


class OwnEndpoint(Endpoint):
    def __init__(self, config: DatabaseConfig) -> None:
        super().__init__(config, ("mysql", "mariadb"))
        # Applications' URLs often name a charset. It does not change what is read.
        if self._url.options.keys() - {"unix_socket", "charset"}:
            raise ConfigError(
                "database.url takes no option but unix_socket. For TLS, set database.tls or database.ca_file."
            )
        self._socket = self._url.options.get("unix_socket")
        self.address = self._socket or f"{self._host}:{self._url.port or 3306}"
        if self._socket:
            self._host = "localhost"

    def dial(self, seconds: int, table_wait: int | None) -> pymysql.Connection[Any]:
        config, url = self._config, self._url
        try:
            driver = pymysql.connect(
                host=url.host,
                port=url.port or 0,
                unix_socket=self._socket,
                user=url.user,
                # PyMySQL would send a str password as latin1.
                password=password(config, url.password).encode(),
                database=self.database,
                charset="utf8mb4",
                ssl=verifying_context(config) if config.tls or config.ca_file else None,
                connect_timeout=min(seconds, 10),
                read_timeout=seconds,
                write_timeout=seconds,
                init_command=_SESSION_SETTINGS
                + (f", lock_wait_timeout = {table_wait}" if table_wait else ""),
                autocommit=True,
                client_flag=CLIENT.FOUND_ROWS,
            )
            driver.query("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
        except pymysql.MySQLError as error:
            raise translate(error, self.address) from None
        driver.encoding = CODEC
        return driver
