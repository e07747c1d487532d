"""Seeded random schemas, and writes to them."""

from dataclasses import dataclass, field

KEYS = range(1, 9)
TEXTS = ["NULL", "'a'", "'A'", "'A '", "''", "'á'", "'😀'", "'😁'"]
ZONES = ["'a'", "'A'", "'a:b'", "'%3A'"]
ACTIONS = ["CASCADE", "CASCADE", "SET NULL", "RESTRICT"]


@dataclass
class Table:
    name: str
    has_text_key: bool = False
    is_junction: bool = False
    has_binary_key: bool = False
    links: dict[str, Table] = field(default_factory=dict)
    """Each column that refers to a table. Most are real foreign keys."""

    @property
    def key_type(self):
        if self.has_binary_key:
            return "VARBINARY(8)"
        return "VARCHAR(8)" if self.has_text_key else "INT"

    def some_key(self, random):
        number = random.choice(KEYS)
        return f"'{random.choice('kkkK')}{number}'" if self.has_text_key else str(number)

    def some_values(self, random):
        values = {} if self.is_junction else {"id": self.some_key(random)}
        values |= {"label": random.choice(TEXTS), "place": str(random.randrange(3))}
        values |= {"shown": random.choice("1110"), "unread": str(random.randrange(99))}
        values["due"] = random.choice(["NULL", "'2001-01-01'", "'2001-01-01'", "'2999-01-01'"])
        if not self.is_junction:
            values |= {"zone": random.choice(ZONES), "slot": str(random.randrange(30))}
        return values | {
            column: "NULL" if random.random() < 0.15 else target.some_key(random)
            for column, target in self.links.items()
        }


def random_tables(random):
    tables = [
        Table(f"t{number}", has_text_key=random.random() < 0.25) for number in range(random.randint(3, 5))
    ]
    for table in tables:
        table.has_binary_key = table.has_text_key and random.random() < 0.4
        # Any table may refer to any other, so chains, diamonds, self-references and cycles all occur.
        table.links = {f"link{number}": random.choice(tables) for number in range(random.randint(1, 2))}
    junctions = [
        Table(
            f"j{number}",
            is_junction=True,
            links={"near": random.choice(tables), "far": random.choice(tables)},
        )
        for number in range(random.randint(1, 2))
    ]
    return tables + junctions


def schema_script(random, tables):
    """The tables, filled with rows whose links all hold."""
    statements = ["SET foreign_key_checks = 0"]
    for table in tables:
        columns = [] if table.is_junction else [f"id {table.key_type} PRIMARY KEY"]
        columns += ["label VARCHAR(8)", "place INT", "shown BOOL", "unread INT", "due DATETIME"]
        if not table.is_junction:
            columns += ["zone VARCHAR(8) NOT NULL", "slot INT NOT NULL", "UNIQUE (zone, slot)"]
        for column, target in table.links.items():
            columns += [f"{column} {target.key_type}", f"KEY ({column})"]
            if random.random() < 0.8:
                rules = f"ON DELETE {random.choice(ACTIONS)} ON UPDATE {random.choice(ACTIONS)}"
                columns.append(f"FOREIGN KEY ({column}) REFERENCES {target.name} (id) {rules}")
        statements.append(f"CREATE TABLE {table.name} ({', '.join(columns)})")
    return ";\n".join([*statements, "SET foreign_key_checks = 1"])


def refill_script(random, tables):
    """Put back every key that is absent, since cascading deletes soon empty the tables."""
    statements = []
    for table in tables:
        rows = [table.some_values(random) for _ in (range(3) if table.is_junction else KEYS)]
        for row, number in zip(rows, KEYS, strict=False):
            row |= {} if table.is_junction else {"id": f"'k{number}'" if table.has_text_key else str(number)}
        values = ", ".join(f"({', '.join(row.values())})" for row in rows)
        statements.append(f"INSERT IGNORE INTO {table.name} ({', '.join(rows[0])}) VALUES {values}")
    return ";\n".join(
        ["SET foreign_key_checks = 0", "BEGIN", *statements, "COMMIT", "SET foreign_key_checks = 1"]
    )


def random_write(random, tables, is_postgresql):
    table = random.choice(tables)
    values = table.some_values(random)
    column = random.choice(list(values))
    picked = random.choice(list(table.links) if table.is_junction else ["id", "id", "id", *table.links])
    some_rows = f"{picked} = {table.links.get(picked, table).some_key(random)}"
    row = f"{table.name} ({', '.join(values)}) VALUES ({', '.join(values.values())})"
    statements = [
        f"INSERT INTO {row}",
        *_upserts(table, row, f"{column} = {values[column]}", some_rows, is_postgresql),
        *[f"UPDATE {table.name} SET {column} = {values[column]} WHERE {some_rows}"] * 4,
        *[f"DELETE FROM {table.name} WHERE {some_rows}"] * 2,
    ]
    if not table.is_junction:
        other_text = (
            "id || 'x'" if is_postgresql else "IF(id LIKE 'k1%', UPPER(id), CONCAT(LEFT(id, 2), 'x'))"
        )
        other_key = other_text if table.has_text_key else "id + 100"
        statements.append(f"UPDATE {table.name} SET id = {other_key} WHERE id = {table.some_key(random)}")
    return random.choice(statements)


def _upserts(table, row, assignment, some_rows, is_postgresql):
    if not is_postgresql:
        return [f"REPLACE INTO {row}", f"INSERT INTO {row} ON DUPLICATE KEY UPDATE {assignment}"]
    resolution = "DO NOTHING" if table.is_junction else f"(id) DO UPDATE SET {assignment}"
    return [
        f"WITH gone AS (DELETE FROM {table.name} WHERE {some_rows}) INSERT INTO {row}",
        f"INSERT INTO {row} ON CONFLICT {resolution}",
        *[f"TRUNCATE {table.name}"] * table.is_junction,
    ]
