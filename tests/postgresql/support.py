from toolkit.harness.stack.postgresql import run_program

NOTES = '[entity.note]\ntable = "notes"\nindex = "$notes"\nfields = ["body"]'
PARTITIONED = """CREATE TABLE notes (id int PRIMARY KEY, body text) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF notes FOR VALUES FROM (0) TO (10);
    CREATE TABLE middle PARTITION OF notes FOR VALUES FROM (10) TO (20);
    INSERT INTO notes VALUES (1, 'one'), (2, 'two'), (11, 'eleven')"""


def follow(project, tables, config):
    """Tables, a config, triggers and a filled index."""
    project.native(tables)
    project.configure(config)
    project.init(triggers=True)
    project.backfill()
    project.assert_in_step()


def arrives(project, statement, index, **options):
    """The write changes the index, and leaves it right."""
    before = project.documents(index)
    project.native(statement, **options)
    project.drain()
    assert not project.outbox("status <> 'done' OR event_type = 'capture_missed'")
    assert project.documents(index) != before, statement
    project.assert_in_step()


def dump(project, *options):
    url = project.stack.database.url(project.name).replace("+psycopg", "")
    return run_program("pg_dump", [*options, url])
