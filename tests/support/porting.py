"""The tests write MySQL's SQL. This gives the same statement for PostgreSQL, so that one suite serves both."""

import re

from toolkit.harness.flavours.postgresql.porting import creating, respelled

_STATEMENT = re.compile(r"(?:\$\$.*?\$\$|'[^']*'|[^;])+", re.DOTALL)
_WORDS = {
    r"^RENAME TABLE (\w+) TO (\w+), ": r"ALTER TABLE \1 RENAME TO \2; RENAME TABLE ",
    r"RENAME TABLE (\w+) TO": r"ALTER TABLE \1 RENAME TO",
    r"^CREATE TABLE (\w+) LIKE (\w+)": r"CREATE TABLE \1 (LIKE \2 INCLUDING ALL)",
    r"^INSERT IGNORE (.*)": r"INSERT \1 ON CONFLICT DO NOTHING",
    r"^ALTER TABLE (\w+)(.*?),\s+ADD (?:INDEX|KEY) (\(\w+\))": r"ALTER TABLE \1\2; CREATE INDEX ON \1 \3",
    r"ON (\w+) (\(\w+\)),\s+ADD (?:INDEX|KEY)": r"ON \1 \2; CREATE INDEX ON \1",
    r"^ALTER TABLE (\w+) ADD (?:INDEX|KEY) ": r"CREATE INDEX ON \1 ",
    r"^TRUNCATE (.*)": r"TRUNCATE \1 CASCADE",
    r"^ANALYZE TABLE": "ANALYZE",
    r"^SHOW TABLES": "SELECT tablename FROM pg_tables WHERE schemaname = 'public' ORDER BY 1",
    r"^(ALTER TABLE .* ADD FOREIGN KEY .*)": r"\1 NOT VALID",
    r"DROP FOREIGN KEY": "DROP CONSTRAINT",
    r" FIRST$": "",
    r"^DO ": "SELECT ",
    r"^SET GLOBAL time_zone = ('.*?'),.*": r"SET TIME ZONE INTERVAL \1",
    r"^SET GLOBAL time_zone = DEFAULT": "RESET timezone",
    r"^ALTER TABLE \w+ DROP KEY": "DROP INDEX",
    r"^SET foreign_key_checks = (\d)": r"SELECT check_foreign_keys(\1)",
    r"\b[xX]'(\w*)'": r"'\\x\1'",
    r", (\de\d)\)": r", \1::int)",
    r"= NOT (\w+)": r"= 1 - \1",
    r"^(UPDATE .*) ORDER BY \w+$": r"\1",
    r"^DELETE FROM (\w+) (.* LIMIT \d+)$": r"DELETE FROM \1 WHERE ctid IN (SELECT ctid FROM \1 \2)",
    r"^SET time_zone = (.*)": r"SET TIME ZONE INTERVAL \1",
    r"^SHOW TRIGGERS$": "SELECT tgname, tgtype, tgrelid::regclass FROM pg_trigger WHERE tgname ~ '^reindex' ORDER BY 1",
    r"^(SELECT tablename .*) ORDER BY 1 LIKE": r"\1 AND tablename LIKE",
    r"@'%+'": "",
    r"\bCONNECTION_ID\(\)": "pg_backend_pid()",
    r"\bRAND\(\)": "random()",
    r"\bIF\((.+?), (\S+), (\S+?)\)": r"CASE WHEN \1 THEN \2 ELSE \3 END",
    r"INTERVAL (-?\d+|%s|CASE .*? END) (SECOND|MINUTE|HOUR|DAY|MONTH|YEAR)": r"\1 * INTERVAL '1 \2'",
    r"\bUTC_TIMESTAMP\(\d?\)": "timezone('UTC', NOW())",
    r"\bUNIX_TIMESTAMP\(\)": "extract(epoch FROM NOW())::bigint",
    r"\bNOW\(\d\)": "NOW()",
    r"\bJSON_(ARRAY|OBJECT)\(": r"json_build_\1(",
    r"^SHOW COLUMNS FROM (\w+)": r"SELECT column_name FROM information_schema.columns WHERE table_name = '\1'",
    r"^SHOW TRIGGERS LIKE (.*)": r"SELECT tgname FROM pg_trigger WHERE tgrelid = \1::regclass AND NOT tgisinternal",
    r"^DROP TRIGGER (\w+)$": r"DROP FUNCTION \1 CASCADE",
    r"\bDATABASE\(\)": "current_database()",
    r" REGEXP ": " ~ ",
    r"\bJSON_LENGTH\(": "json_array_length(",
    r"\bKILL (\S+)": r"SELECT pg_terminate_backend(\1, 10000)",
    r"^LOCK TABLES (\w+) WRITE": r"BEGIN; LOCK TABLE \1",
    r"^UNLOCK TABLES": "COMMIT",
    r"\bseq_(\d+)_to_(\d+)": r"generate_series(\1, \2) AS seq",
    r"^SELECT SLEEP": "SELECT pg_sleep",
    r"(FROM (\w+), .*)LOCK IN SHARE MODE": r"\1FOR SHARE OF \2",
    r"LOCK IN SHARE MODE": "FOR SHARE",
    r"\bUUID\(\)": "gen_random_uuid()",
    r"\bIS_USED_LOCK\((.*?)\)": r"(SELECT min(pid) FROM pg_locks WHERE locktype = 'advisory' AND granted "
    r"AND classid::bigint << 32 | objid::bigint = hashtextextended(\1, 0))",
}
SWITCH_FOREIGN_KEYS = """CREATE OR REPLACE FUNCTION public.check_foreign_keys(is_on int)
    RETURNS void LANGUAGE plpgsql SECURITY DEFINER AS $$
    DECLARE each_one record; BEGIN
        FOR each_one IN SELECT tgrelid::regclass AS owner, tgname FROM pg_trigger WHERE tgisinternal LOOP
            EXECUTE format('ALTER TABLE %s %sABLE TRIGGER %I', each_one.owner,
                (ARRAY['DIS', 'EN'])[is_on + 1], each_one.tgname);
        END LOOP;
    END $$"""
"""A superuser must make it."""


def ported_script(script):
    """Its statements. The keys of its tables come after the last of them, as they may refer to each other."""
    statements, finishing = [], []
    script = re.sub(r"\bSET\('[^)]*\)", "TEXT", script)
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


def _ported(statement):
    statement = re.sub(r"'[^']*'", lambda text: "E" * ("\\" in text[0]) + text[0], statement)
    statement = re.sub("`(\\w+)`", r'"\1"', statement)
    if statement.startswith("ALTER TABLE"):
        statement = re.sub(r"MODIFY (\w+) (.*) NOT NULL", r"ALTER \1 SET NOT NULL, MODIFY \1 \2", statement)
        statement = re.sub(
            r"MODIFY (\w+) (\w+( PRECISION)?(\(.*?\))?).*",
            r"ALTER \1 TYPE \2 USING \1::text::\2",
            respelled(statement),
        )
    for word, replacement in _WORDS.items():
        statement = re.sub(word, replacement, statement, flags=re.DOTALL)
    return statement
