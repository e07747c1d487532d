"""Seeded random migrations of the schemas that random_world.py makes."""

from typing import NamedTuple

from tests.capture.random_world import ACTIONS


class Migration(NamedTuple):
    statements: list[str]
    undo: list[str]
    """What makes the config fit again, for a migration that it cannot live with."""


def random_migration(random, project, tables):
    table = random.choice(tables)
    kind = random.choice([_rename, _retype, _retype_key, _convert, _add, _drop, _add_key, _drop_key, _swap])
    return kind(random, project, table)


def _rename(random, project, table):
    column = random.choice(["label", "shown", *table.links, *([] if table.is_junction else ["id"])])
    old, new = (
        f"ALTER TABLE {table.name} RENAME COLUMN {names}"
        for names in (f"{column} TO gone", f"gone TO {column}")
    )
    if random.random() < 0.2:
        old, new = (
            f"RENAME TABLE {table.name} TO {table.name}_gone",
            f"RENAME TABLE {table.name}_gone TO {table.name}",
        )
    return Migration([old], [new])


def _retype(random, project, table):
    change = random.choice(
        ["place VARCHAR(8)", "place BIGINT", "place DOUBLE", "label TEXT", "shown CHAR(1)"]
    )
    modify, undo = f"ALTER TABLE {table.name} MODIFY", []
    # No join takes a float, and PostgreSQL does no arithmetic on text.
    is_joined = 'place = "slot"' in project.config_path.read_text()
    if (is_joined and change == "place DOUBLE") or (project.is_postgresql and "CHAR" in change):
        undo = [f"{modify} {change.split()[0]} INT"]
    return Migration([f"{modify} {change}"], undo)


def _retype_key(random, project, table):
    column, target = random.choice([*table.links.items(), *([] if table.is_junction else [("id", table)])])
    other = random.choice(["VARBINARY(8)", "VARCHAR(20) CHARACTER SET latin1", "BIGINT", "DECIMAL(9, 1)"])
    if (target.has_text_key or project.is_postgresql) and other == "VARBINARY(8)":
        # There would be no way back: keys that differ only in case could be written, and bytea is no number.
        other = "CHAR(8)"
    modify = f"ALTER TABLE {table.name} MODIFY {column}"
    return Migration([*_dropping_keys(project, table), f"{modify} {other}"], [f"{modify} {target.key_type}"])


def _convert(random, project, table):
    target = random.choice(
        ["latin1", "utf8mb3", "utf8mb4 COLLATE utf8mb4_bin", "utf8mb4 COLLATE utf8mb4_unicode_ci"]
    )
    convert = f"ALTER TABLE {table.name} CONVERT TO CHARACTER SET {target}"
    if project.is_postgresql:
        convert = f'ALTER TABLE {table.name} ALTER label TYPE text collate "{random.choice(["C", "POSIX"])}"'
    return Migration(
        [f"UPDATE {table.name} SET label = 'a'", *_dropping_keys(project, table, "varchar"), convert], []
    )


def _add(random, project, table):
    return Migration([f"ALTER TABLE {table.name} ADD extra{random.randrange(99)} INT FIRST"], [])


def _drop(random, project, table):
    column, kind = random.choice([("label", "VARCHAR(8)"), ("place", "INT"), ("shown", "BOOL DEFAULT 1")])
    return Migration(
        [f"ALTER TABLE {table.name} DROP {column}"], [f"ALTER TABLE {table.name} ADD {column} {kind}"]
    )


def _add_key(random, project, table):
    column, target = random.choice(list(table.links.items()))
    rules = f"ON DELETE {random.choice(ACTIONS)} ON UPDATE {random.choice(ACTIONS)}"
    add = f"ALTER TABLE {table.name} ADD FOREIGN KEY ({column}) REFERENCES {target.name} (id) {rules}"
    return Migration(["SET foreign_key_checks = 0", add, "SET foreign_key_checks = 1"], [])


def _drop_key(random, project, table):
    return Migration(_dropping_keys(project, table)[:1], [])


def _swap(random, project, table):
    """As an online schema change does it. The copy has no triggers and no foreign keys."""
    name = table.name
    copy = [f"CREATE TABLE {name}_new LIKE {name}", f"INSERT INTO {name}_new SELECT * FROM {name}"]
    swap = [f"RENAME TABLE {name} TO {name}_old, {name}_new TO {name}", f"DROP TABLE {name}_old"]
    return Migration([*_dropping_keys(project, table), *copy, *swap], [])


def _dropping_keys(project, table, of_type=""):
    """Statements that drop the foreign keys from and to a table."""
    if project.is_postgresql:
        keys = project.sql(
            "SELECT conrelid::regclass, conname FROM pg_constraint "
            "WHERE contype = 'f' AND to_regclass(%s) IN (conrelid, confrelid) ORDER BY 2",
            [table.name],
        )
        return [f"ALTER TABLE {name} DROP FOREIGN KEY {key}" for name, key in keys]
    keys = project.sql(
        "SELECT k.TABLE_NAME, CONSTRAINT_NAME FROM information_schema.KEY_COLUMN_USAGE AS k "
        "JOIN information_schema.COLUMNS AS c USING (TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME) "
        "WHERE k.TABLE_SCHEMA = %s AND c.TABLE_SCHEMA = %s AND REFERENCED_TABLE_NAME IS NOT NULL "
        "AND %s IN (k.TABLE_NAME, REFERENCED_TABLE_NAME) AND DATA_TYPE LIKE %s ORDER BY 1, 2",
        [project.name, project.name, table.name, f"{of_type}%"],
    )
    return [f"ALTER TABLE {name} DROP FOREIGN KEY {key}" for name, key in keys]
