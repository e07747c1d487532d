"""Create and find the triggers on PostgreSQL. Each has a function of its own, under the same name."""

from collections.abc import Iterator, Sequence

from toolkit.capture.plan import CapturePlan, Change
from toolkit.capture.postgresql.trigger_body import EVENTS, NEW_ROWS, OLD_ROWS, trigger_body
from toolkit.capture.triggers import Generator, Installed, Step, Trigger
from toolkit.database.failures import QueryError
from toolkit.database.postgresql.session import OwnSession
from toolkit.database.session import Finding
from toolkit.outbox.migrations import table_names
from toolkit.outbox.signals import OUTBOX_TABLE, trial_insert

# A function whose trigger is gone or disabled, on any partition, is listed with no table. It is then outdated.
_OURS = """
    SELECT proname, prosrc, max(nspname) FILTER (WHERE tgparentid = 0), max(relname) FILTER (WHERE tgparentid = 0),
        bool_and(tgenabled IN ('O', 'A'))
    FROM pg_proc p LEFT JOIN pg_trigger ON tgfoid = p.oid LEFT JOIN pg_class c ON c.oid = tgrelid
        LEFT JOIN pg_namespace n ON n.oid = relnamespace
    WHERE pronamespace = (SELECT oid FROM pg_namespace WHERE nspname = %s) AND starts_with(proname, 'reindex_')
    GROUP BY 1, 2 ORDER BY 4, 1
"""
_POWERLESS_OWNERS = """
    SELECT DISTINCT proowner::regrole::text FROM pg_proc
    WHERE proname = ANY (%s) AND NOT has_table_privilege(proowner, to_regclass(%s), 'INSERT')
"""


class OwnGenerator(Generator):
    _session: OwnSession

    def generate(self, plan: CapturePlan) -> Iterator[Trigger]:
        for name, table in sorted(plan.tables.items()):
            signals = plan.signals(Change(table))
            for event in EVENTS if signals else ():
                yield Trigger(name, event, trigger_body(table, event, signals))

    def sql(self, step: Step) -> str:
        dialect = self._session.dialect
        function = f"{dialect.table(step.name)}()"
        if isinstance(step, Installed):
            # Only a table's owner may drop its trigger, but the function's owner may drop both.
            return f"DROP FUNCTION IF EXISTS {function} CASCADE"
        transitions = [
            f"{side} TABLE AS {name}"
            for side, name in (("OLD", OLD_ROWS), ("NEW", NEW_ROWS))
            if name in step.body
        ]
        if transitions:
            firing = f"REFERENCING {' '.join(transitions)} FOR EACH STATEMENT"
        else:
            firing = "FOR EACH STATEMENT" if step.event.endswith("TRUNCATE") else "FOR EACH ROW"
        # It runs as its owner, so that writers need no privilege, and so no name in it may be one of a writer's.
        return (
            f"CREATE OR REPLACE FUNCTION {function} RETURNS trigger LANGUAGE plpgsql\n"
            "SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off\n"
            f"AS ${step.name}$\n{step.body}\n${step.name}$;\n"
            f"CREATE OR REPLACE TRIGGER {step.name} {step.event} ON {dialect.table(step.table)}\n"
            f"{firing} EXECUTE FUNCTION {function}"
        )

    def visible(self) -> list[tuple[str, str, str]]:
        dialect = self._session.dialect
        return [
            (name, dialect.named(schema, table) if is_enabled else "", body)
            for name, body, schema, table, is_enabled in self._session.rows(_OURS, [dialect.schema])
        ]

    def rehearse(self, plan: CapturePlan) -> None:
        self._session.execute(trial_insert(self._session.dialect))

    def grant_sql(self, refusal: QueryError) -> str:
        if refusal.server_message.startswith("must be owner"):
            return "this command as the role that installed the triggers."
        session = self._session
        return " ".join(
            [
                session.grant_to_migrate_sql(),
                session.grant_sql("TRIGGER"),
                session.grant_sql("SELECT, INSERT, UPDATE", *table_names()),
            ]
        )

    def findings(self, installed: Sequence[Installed]) -> Iterator[Finding]:
        outbox = self._session.dialect.table(OUTBOX_TABLE)
        for (owner,) in self._session.rows(_POWERLESS_OWNERS, [[each.name for each in installed], outbox]):
            detail = (
                f"The triggers run as {owner}, who may not write to the outbox, so no change is captured."
            )
            yield Finding(True, detail, f"GRANT INSERT ON {outbox} TO {owner};")
