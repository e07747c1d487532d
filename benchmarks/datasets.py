"""The schemas that are measured. Only `shop`, `cdli` and `textkeys` were used for tuning."""

import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import batched
from pathlib import Path

from benchmarks.shop import shop_rows
from benchmarks.site import Servers, Site
from toolkit.config import DatabaseConfig, read_toml
from toolkit.database.session import Database
from toolkit.harness.flavours import flavour_named
from toolkit.harness.sample import bundled_sample
from toolkit.harness.sql import query
from toolkit.harness.stack import DatabaseServer

SCHEMAS = Path(__file__).parent / "schemas"
CHINOOK = (
    Path(os.environ.get("TOOLKIT_TEST_DATA", Path(__file__).parents[2] / "shared/data"))
    / "chinook/chinook.sql"
)

_WIDE_COLUMNS = [
    ("INT", "seq * {0}"),
    ("DECIMAL(12,2)", "seq / {0}"),
    ("VARCHAR(40)", "WORDS(2, seq + {0})"),
] * 40


def _words(count: int, seed: str) -> str:
    """SQL for text from a vocabulary of 4,096 words."""
    words = (f"CONCAT('w', LEFT(MD5(CONCAT({seed}, '/{place}')), 3), 'or')" for place in range(count))
    return f"CONCAT_WS(' ', {', '.join(words)})"


def _script(name: str, size: int) -> str:
    if name == "wide":
        columns = ", ".join(f"c{place} {kind}" for place, (kind, _) in enumerate(_WIDE_COLUMNS, start=1))
        values = ", ".join(value.format(place) for place, (_, value) in enumerate(_WIDE_COLUMNS, start=1))
        script = f"CREATE TABLE wide (id INT PRIMARY KEY, {columns});\n"
        script += f"INSERT INTO wide SELECT seq, {values} FROM ROWS;\n"
    else:
        script = (SCHEMAS / f"{name}.sql").read_text()
    if name == "chinook":
        script = CHINOOK.read_text(encoding="utf-8-sig").partition("USE `Chinook`;")[2] + script
    script = re.sub(r"WORDS\((\d+), ([^)]+)\)", lambda match: _words(int(match[1]), match[2]), script)
    return script.replace("FROM ROWS", f"FROM seq_1_to_{size}").replace("@size", str(size))


def _config(name: str, directory: Path) -> Path:
    if name != "wide":
        return SCHEMAS / f"{name}.toml"
    fields = [f"c{place}" for place in range(1, len(_WIDE_COLUMNS) + 1)]
    (path := directory / "wide.toml").write_text(
        f'[entity.wide]\ntable = "wide"\nindex = "wide"\nfields = {fields}'
    )
    return path


def _load_shop(server: DatabaseServer, size: int) -> None:
    flavour = flavour_named(server.flavour)
    beginning, finishing = flavour.creating((SCHEMAS / "shop.sql").read_text().split(";\n")[:-1])
    with server.connect("shop") as connection:
        for statement in beginning:
            query(connection, statement)
        for table, rows in shop_rows(size):
            for some in batched(rows, 2000, strict=False):
                # No value holds a quote.
                values = ", ".join(str(tuple(map(str, row))) for row in some)
                connection.cursor().execute(f"INSERT INTO {table} VALUES {values}")
        for statement in finishing:
            query(connection, statement)


@contextmanager
def loaded(servers: Servers, name: str, size: int) -> Iterator[Site]:
    servers.database.create_database(name)
    if name == "cdli":
        bundled_sample().load(servers.database, name, size, seed=1)
        config_path = bundled_sample().config_path
    elif name == "shop":
        _load_shop(servers.database, size)
        config_path = SCHEMAS / "shop.toml"
    else:
        with Database(DatabaseConfig(url=servers.database.url(name))).connect(timeout=3600) as session:
            session.execute("SET sql_log_bin = 0, foreign_key_checks = 0, sql_mode = ''")
            for statement in filter(str.strip, _script(name, size).split(";\n")):
                session.execute(statement)
            session.rows(f"ANALYZE TABLE {', '.join(table for (table,) in session.rows('SHOW TABLES'))}")
        config_path = _config(name, servers.directory)
    with closing(Site(servers, name, config_path, next(iter(read_toml(config_path)["entity"])))) as site:
        site.empty_index()
        yield site
