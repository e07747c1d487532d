"""The bundled profile as sample data."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolkit.bundled import SCHEMA_DIR
from toolkit.config import DatabaseConfig
from toolkit.database.session import Database, Session
from toolkit.errors import ConfigError
from toolkit.harness.flavours import flavour_named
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
            finishing = self._begin_tables(session)
            # The server stores one batch while the next is generated.
            with ThreadPoolExecutor(1) as writer:
                stored: Future[None] | None = None
                for rows in self.generate(size, seed):
                    if stored:
                        stored.result()
                    stored = writer.submit(insert_rows, session, rows)
                if stored:
                    stored.result()
            for statement in finishing:
                session.rows(statement)

    def create_tables(self, session: Session) -> None:
        for statement in self._begin_tables(session):
            session.rows(statement)

    def _begin_tables(self, session: Session) -> list[str]:
        """Gives the statements that finish them, once their rows are in."""
        flavour = flavour_named(session.dialect.name)
        if session.rows(flavour.phrases.tables):
            raise ConfigError("The database already has tables. Load the sample into an empty one.")
        written = (self.directory / "tables.sql").read_text(encoding="utf-8").split(";\n")[:-1]
        beginning, finishing = flavour.creating(written)
        for statement in beginning:
            session.execute(statement)
        return finishing

    def generate(self, size: int, seed: int) -> Iterable[Rows]:
        # By path, because the directory is inside the package in a wheel and beside it in a checkout.
        module = load_file(self.directory / "sample" / "__init__.py", f"{self.directory.name}_sample")
        generate: Callable[[int, int], Iterable[Rows]] = module.generate
        return generate(size, seed)


def bundled_sample() -> Sample:
    return Sample(SCHEMA_DIR / "cdli")


def insert_rows(session: Session, rows_by_table: Rows) -> None:
    quote = session.dialect.quote
    with session.transaction(), session.translated_errors():
        for table, rows in rows_by_table.items():
            columns, slots = ", ".join(map(quote, rows[0])), ", ".join(["%s"] * len(rows[0]))
            session.connection.exec_driver_sql(
                f"INSERT INTO {quote(table)} ({columns}) VALUES ({slots})",
                [
                    tuple(int(each) if isinstance(each, bool) else each for each in row.values())
                    for row in rows
                ],
            )
