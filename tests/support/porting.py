"""The tests write MySQL's SQL. This gives the same statement for PostgreSQL, so that one suite serves both."""

import re

from toolkit.harness.flavours.postgresql.porting import creating, respelled

_STATEMENT = re.compile(r"(?:\$\$.*?\$\$|'[^']*'|[^;])+", re.DOTALL)
_IF = re.compile(
    r"\bIF\(((?:[^(),]|\((?:[^()]|\([^()]*\))*\))+),((?:[^(),]|\((?:[^()]|\([^()]*\))*\))+),([^;]+?)\)(?= WHERE|$)"
)
_WORDS = {
    r"^RENAME TABLE (\w+) TO (\w+), ": r"ALTER TABLE \1 RENAME TO \2; RENAME TABLE ",
    r"RENAME TABLE (\w+) TO": r"ALTER TABLE \1 RENAME TO",
    r"^CREATE TABLE (\w+) LIKE (\w+)": r"CREATE TABLE \1 (LIKE \2 INCLUDING ALL)",
    r"^INSERT IGNORE (.*)": r"INSERT \1 ON CONFLICT DO NOTHING",
    r"^ALTER TABLE (\w+) ADD (?:INDEX|KEY) ": r"CREATE INDEX ON \1 ",
    r"^TRUNCATE (.*)": r"TRUNCATE \1 CASCADE",
    r"^ANALYZE TABLE": "ANALYZE",
    r"^SHOW TABLES": "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1",
    r"^(ALTER TABLE .* ADD FOREIGN KEY .*)": r"\1 NOT VALID",
    r"DROP FOREIGN KEY": "DROP CONSTRAINT",
    r" FIRST$": "",
    r"INTERVAL (-?\d+|%s) (SECOND|MINUTE|HOUR|DAY|MONTH|YEAR)": r"\1 * INTERVAL '1 \2'",
    r"\b(NOW|UTC_TIMESTAMP)\(6?\)": "NOW()",
    r"\bDATABASE\(\)": "current_database()",
    r" REGEXP ": " ~ ",
    r"\bJSON_LENGTH\(": "json_array_length(",
    r"\bKILL (\S+)": r"SELECT pg_terminate_backend(\1, 10000)",
    r"^LOCK TABLES (\w+) WRITE": r"BEGIN; LOCK TABLE \1",
    r"^UNLOCK TABLES": "COMMIT",
    r"\bseq_(\d+)_to_(\d+)": r"generate_series(\1, \2) AS seq",
    r"^SELECT SLEEP": "SELECT pg_sleep",
    r"LOCK IN SHARE MODE": "FOR SHARE",
    r"\bUUID\(\)": "gen_random_uuid()",
    r"\bIS_USED_LOCK\((.*?)\)": r"(SELECT min(pid) FROM pg_locks WHERE locktype = 'advisory' AND granted "
    r"AND classid::bigint << 32 | objid::bigint = hashtextextended(\1, 0))",
}
_CHECKS = """DO $$ DECLARE found record; BEGIN
    FOR found IN SELECT tgrelid::regclass AS owner, tgname FROM pg_trigger WHERE tgisinternal LOOP
        EXECUTE format('ALTER TABLE %s {} TRIGGER %I', found.owner, found.tgname);
    END LOOP; END $$"""


def ported_script(script):
    """Its statements. The keys of its tables come after the last of them, as they may refer to each other."""
    statements, finishing = [], []
    for statement in filter(None, map(str.strip, _STATEMENT.findall(script))):
        if re.match(r"CREATE TABLE \S+\s*\(", statement):
            beginning, later = creating([statement])
            statements += beginning
            finishing += later
        else:
            statements += [*finishing, _ported(statement)]
            finishing = []
    return statements + finishing


def ported_config(text):
    return re.sub(r"INTERVAL (\d+) (\w+)", r"INTERVAL '\1 \2'", text)


def switching_foreign_keys(statement):
    """What a superuser must run in place of this statement, if it is MySQL's switch."""
    switch = re.fullmatch(r"SET foreign_key_checks = (\d)", statement)
    return switch and _CHECKS.format("ENABLE" if switch[1] == "1" else "DISABLE")


def _ported(statement):
    if statement.startswith("ALTER TABLE"):
        statement = re.sub(
            r"MODIFY (\w+) (\w+( PRECISION)?(\(.*?\))?).*",
            r"ALTER \1 TYPE \2 USING \1::text::\2",
            respelled(statement),
        )
    for word, replacement in _WORDS.items():
        statement = re.sub(word, replacement, statement, flags=re.DOTALL)
    return _IF.sub(r"CASE WHEN \1 THEN \2 ELSE \3 END", statement)
