"""The bundled profile as sample data."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolkit.bundled import SCHEMA_DIR
from toolkit.config import DatabaseConfig
from toolkit.database.session import Database, Session
from toolkit.database.sql import quote
from toolkit.errors import ConfigError
from toolkit.harness.subject.usercode import load_file

if TYPE_CHECKING:
    from toolkit.harness.stack import DatabaseServer

Rows = Mapping[str, Sequence[Mapping[str, Any]]]
"""Rows by table. Those of one table have the same columns, in the same order."""


@dataclass(frozen=True)
class Sample:
    """A directory with toolkit.toml, tables.sql, demo.toml and a package `sample` that generates rows."""

    directory: Path

    @property
    def config_path(self) -> Path:
        return self.directory / "toolkit.toml"

    def load(self, server: DatabaseServer, database: str, size: int, seed: int) -> None:
        """Create the tables in an empty database, and fill them with `size` rows of the default entity."""
        self.load_url(server.url(database), size, seed)

    def load_url(self, url: str, size: int, seed: int) -> None:
        with Database(DatabaseConfig(url=url)).connect() as session:
            self.create_tables(session)
            session.execute("SET foreign_key_checks = 0")
            # The server stores one batch while the next is generated.
            with ThreadPoolExecutor(1) as writer:
                stored: Future[None] | None = None
                for rows in self.generate(size, seed):
                    if stored:
                        stored.result()
                    stored = writer.submit(insert_rows, session, rows)
                if stored:
                    stored.result()
            tables = ", ".join(quote(name) for (name,) in session.rows("SHOW TABLES"))
            # Statistics lag behind a bulk load, and the first queries would be planned for empty tables.
            session.rows(f"ANALYZE TABLE {tables}")

    def create_tables(self, session: Session) -> None:
        if session.rows("SHOW TABLES"):
            raise ConfigError("The database already has tables. Load the sample into an empty one.")
        for statement in (self.directory / "tables.sql").read_text(encoding="utf-8").split(";\n")[:-1]:
            session.execute(statement)

    def generate(self, size: int, seed: int) -> Iterable[Rows]:
        # By path, because the directory is inside the package in a wheel and beside it in a checkout.
        module = load_file(self.directory / "sample" / "__init__.py", f"{self.directory.name}_sample")
        generate: Callable[[int, int], Iterable[Rows]] = module.generate
        return generate(size, seed)


def bundled_sample() -> Sample:
    return Sample(SCHEMA_DIR / "cdli")


def insert_rows(session: Session, rows_by_table: Rows) -> None:
    with session.transaction(), session.translated_errors():
        for table, rows in rows_by_table.items():
            columns, slots = ", ".join(map(quote, rows[0])), ", ".join(["%s"] * len(rows[0]))
            session.connection.exec_driver_sql(
                f"INSERT INTO {quote(table)} ({columns}) VALUES ({slots})",
                [tuple(row.values()) for row in rows],
            )
