"""Create, find and order the triggers on MariaDB and MySQL."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from toolkit.capture.mysql.trigger_body import TriggerBody
from toolkit.capture.plan import CapturePlan
from toolkit.capture.triggers import Generator, Installed, Step, Trigger
from toolkit.database.failures import QueryError
from toolkit.database.mysql.session import OwnSession
from toolkit.database.mysql.sql import SQL_MODE, quote
from toolkit.database.mysql.translation import NO_SUCH_TRIGGER
from toolkit.database.session import Finding
from toolkit.outbox.signals import trial_insert

_BEFORE_UPDATE = "BEFORE UPDATE"
_NEEDS_SUPER_WITH_BINLOG = 1419
# To a user without the TRIGGER privilege, MySQL shows no triggers and MariaDB may show them with no body.
_VISIBLE = "information_schema.TRIGGERS WHERE TRIGGER_SCHEMA = DATABASE() AND ACTION_STATEMENT IS NOT NULL"


class OwnGenerator(Generator):
    _session: OwnSession

    def generate(self, plan: CapturePlan) -> Iterator[Trigger]:
        for name, table in sorted(plan.tables.items()):
            for event, write in (
                ("AFTER INSERT", TriggerBody.after_insert),
                (_BEFORE_UPDATE, TriggerBody.before_update),
                ("AFTER UPDATE", TriggerBody.after_update),
                ("BEFORE DELETE", TriggerBody.before_delete),
            ):
                body = TriggerBody(plan, table)
                statements = write(body)
                if statements:
                    yield Trigger(name, event, body.wrap(statements))

    def sql(self, step: Step) -> str:
        if isinstance(step, Installed):
            return f"DROP TRIGGER IF EXISTS {quote(step.name)}"
        return f"CREATE TRIGGER IF NOT EXISTS {step.name} {step.event} ON {quote(step.table)} FOR EACH ROW\n{step.body}"

    def preamble(self) -> list[str]:
        """A trigger keeps the sql_mode under which it was created, and must read a `where` as the poller does."""
        return [f"SET sql_mode = '{SQL_MODE}'"]

    def visible(self) -> list[tuple[str, str, str]]:
        return list(
            self._session.rows(
                f"SELECT TRIGGER_NAME, EVENT_OBJECT_TABLE, ACTION_STATEMENT FROM {_VISIBLE} ORDER BY 2, 1"
            )
        )

    def exists_unseen(self, name: str) -> bool:
        """Both servers say that there is no such trigger before they ask for the privilege to show it."""
        try:
            self._session.rows(f"SHOW CREATE TRIGGER {quote(name)}")
        except QueryError as error:
            return error.code != NO_SUCH_TRIGGER
        return True

    def in_firing_order(self, wanted: list[Trigger], installed: Sequence[Installed]) -> list[Trigger]:
        fired_last: dict[str, str] = dict(
            self._session.rows(
                f"SELECT EVENT_OBJECT_TABLE, TRIGGER_NAME FROM {_VISIBLE} "
                f"AND CONCAT(ACTION_TIMING, ' ', EVENT_MANIPULATION) = '{_BEFORE_UPDATE}' ORDER BY ACTION_ORDER"
            )
        )

        def in_last_place(trigger: Trigger) -> Trigger:
            """A user's trigger that fires after ours could change a key that ours has seen unchanged."""
            is_installed = (trigger.name, trigger.table) in installed
            is_overtaken = is_installed and fired_last[trigger.table] != trigger.name
            twin = replace(trigger, is_twin=True)
            return twin if is_overtaken or fired_last.get(trigger.table) == twin.name else trigger

        return [in_last_place(each) if each.event == _BEFORE_UPDATE else each for each in wanted]

    def rehearse(self, plan: CapturePlan) -> None:
        self._session.execute(trial_insert(self._session.dialect))
        for table in plan.tables.values():
            self._session.execute(f"SELECT * FROM {table.sql} WHERE FALSE LOCK IN SHARE MODE")

    @contextmanager
    def as_creator(self) -> Iterator[None]:
        """On MariaDB a trigger does not get what its creator holds through a role."""
        session = self._session
        role = session.value("SELECT CURRENT_ROLE()") if session.is_mariadb else None
        if not role:
            yield
            return
        session.execute("SET ROLE NONE")
        try:
            yield
        finally:
            session.execute(f"SET ROLE {quote(role)}")

    def grant_sql(self, refusal: QueryError) -> str:
        if refusal.code != _NEEDS_SUPER_WITH_BINLOG:
            return self._session.grant_sql("SELECT, INSERT, UPDATE, TRIGGER")
        return (
            f"SET GLOBAL log_bin_trust_function_creators = 1; or GRANT SUPER ON *.* TO {self._session.account};\n"
            "On a managed server such as RDS, set log_bin_trust_function_creators in its parameter group."
        )

    def findings(self, installed: Sequence[Installed]) -> Iterator[Finding]:
        others = self._session.rows(
            "SELECT DISTINCT DEFINER FROM information_schema.TRIGGERS "
            "WHERE TRIGGER_SCHEMA = DATABASE() AND TRIGGER_NAME IN %s AND DEFINER <> CURRENT_USER()",
            ([trigger.name for trigger in installed],),
        )
        for (definer,) in others:
            user, _, host = definer.rpartition("@")
            try:
                exists = self._session.rows(
                    "SELECT 1 FROM mysql.user WHERE User = %s AND Host = %s", (user, host)
                )
            except QueryError:
                detail = (
                    f"The triggers run as {definer}, and this user cannot see whether that account exists."
                )
                yield Finding(False, detail, "Run `toolkit doctor` as that user or an administrator.")
                continue
            if not exists:
                detail = f"The triggers run as {definer}, an account that is gone, so the application's writes fail."
                fix = (
                    "Create that account again; or toolkit init --drop-triggers, then toolkit init --triggers"
                )
                yield Finding(True, detail, fix)
