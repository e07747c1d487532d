"""What a run puts to the test: a config, and data to fill its tables."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolkit.config.loading import config_from, read_toml
from toolkit.errors import ConfigError
from toolkit.harness.sample import bundled_sample
from toolkit.harness.sql import phrases, query, quoted
from toolkit.harness.stack import DatabaseServer
from toolkit.harness.subject.dumps import Dump
from toolkit.outbox.migrations import table_names

_SAMPLE_SIZE = 200


@dataclass(frozen=True)
class Subject:
    description: str
    config_path: Path
    load: Callable[[DatabaseServer, str, int], object]
    """Fills the named database, given a seed."""
    database: str | None = None
    """The name that it must be loaded under, if its SQL uses one."""
    flavour: str = "auto"
    """The kind of server that it must be loaded into."""
    is_bundled: bool = False


def sample_subject() -> Subject:
    sample = bundled_sample()
    return Subject(
        "the bundled sample",
        sample.config_path,
        lambda server, database, seed: sample.load(server, database, _SAMPLE_SIZE, seed),
        is_bundled=True,
    )


def own_subject(config_path: Path, dump_paths: Sequence[Path]) -> Subject:
    """Both are read now, so that a mistake in either shows before any server starts."""
    config_from(without_servers(config_path), config_path)
    dumps = read_dumps(dump_paths)
    tables = {table for dump in dumps for table in dump.tables}
    named = sorted({name for dump in dumps for name in dump.databases_named(tables)})
    if len(named) > 1:
        raise ConfigError(f"The dumps name several databases ({', '.join(named)}). Load just one.")

    return Subject(
        f"{config_path} on {', '.join(map(str, dump_paths))}",
        config_path.absolute(),
        lambda server, database, seed: load_dumps(dumps, server, database),
        next(iter(named), None),
        next((dump.flavour for dump in dumps if dump.flavour != "auto"), "auto"),
    )


def read_dumps(paths: Sequence[Path]) -> list[Dump]:
    return [Dump(path) for path in paths]


def load_dumps(dumps: Sequence[Dump], server: DatabaseServer, database: str) -> None:
    for dump in dumps:
        dump.load(server, database)
    _forget_dumped_queue(server, database)


def without_servers(config_path: Path) -> dict[str, Any]:
    """The config as TOML. Its servers are never used, so the variables that name them need not be set."""
    raw = read_toml(config_path)
    raw.pop("database", None)
    if isinstance(raw.get("search"), dict):
        raw["search"] = {
            key: value for key, value in raw["search"].items() if not isinstance(value, str | list)
        }
    return raw


def _forget_dumped_queue(server: DatabaseServer, database: str) -> None:
    """Its rows speak of another index. The outbox keeps the shape that the user gave it."""
    with server.connect(database) as connection:
        for (table,) in query(connection, phrases(connection).tables):
            if table in table_names():
                query(
                    connection, f"{'TRUNCATE' if table == 'reindex_outbox' else 'DROP'} TABLE {quoted(table)}"
                )
