"""Whether the triggers capture what the config reads, and can run."""

from collections.abc import Iterator

from toolkit.capture.gaps import Gaps, find_gaps
from toolkit.capture.inventory import Installed
from toolkit.config import Config
from toolkit.database.failures import QueryError
from toolkit.database.session import Session
from toolkit.operations.doctor.check import Check
from toolkit.terminal import counted


def triggers(config: Config, session: Session) -> Iterator[Check]:
    gaps = find_gaps(session, config)
    if not gaps.visible:
        yield _by_the_record(config, gaps)
        return
    faults = list(_definers(session, gaps.visible))
    for adjective, found in (("missing", gaps.missing), ("outdated", gaps.outdated)):
        if found:
            on = ", ".join(sorted({trigger.table for trigger in found}))
            detail = f"{counted(len(found), f'{adjective} trigger')}, on {on}."
            faults.append(Check("triggers", "problem", detail, "toolkit init --triggers"))
    yield from faults or [Check("triggers", "ok", f"All {len(gaps.visible)} match the config.")]


def _by_the_record(config: Config, gaps: Gaps) -> Check:
    if not gaps.are_in_use:
        return Check("triggers", "ok", "None is installed, so the application must enqueue every change.")
    reason = next(filter(None, map(gaps.reason_for, config.entity)), None)
    if reason:
        return Check("triggers", "problem", reason, "toolkit init --triggers")
    detail = (
        "They are hidden from this user. Those last installed still exist, on tables that have not changed."
    )
    return Check(
        "triggers",
        "warning",
        detail,
        "Run `toolkit doctor` with the TRIGGER privilege to check their definer.",
    )


def _definers(session: Session, installed: list[Installed]) -> Iterator[Check]:
    others = session.rows(
        "SELECT DISTINCT DEFINER FROM information_schema.TRIGGERS "
        "WHERE TRIGGER_SCHEMA = DATABASE() AND TRIGGER_NAME IN %s AND DEFINER <> CURRENT_USER()",
        ([trigger.name for trigger in installed],),
    )
    for (definer,) in others:
        user, _, host = definer.rpartition("@")
        try:
            exists = session.rows("SELECT 1 FROM mysql.user WHERE User = %s AND Host = %s", (user, host))
        except QueryError:
            detail = f"The triggers run as {definer}, and this user cannot see whether that account exists."
            yield Check(
                "triggers", "warning", detail, "Run `toolkit doctor` as that user or an administrator."
            )
            continue
        if not exists:
            detail = (
                f"The triggers run as {definer}, an account that is gone, so the application's writes fail."
            )
            fix = "Create that account again; or toolkit init --drop-triggers, then toolkit init --triggers"
            yield Check("triggers", "problem", detail, fix)
