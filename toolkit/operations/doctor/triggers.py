"""Whether the triggers capture what the config reads, and can run."""

from collections.abc import Iterator

from toolkit.capture.gaps import Gaps, find_gaps
from toolkit.capture.triggers import generator_for
from toolkit.config import Config
from toolkit.database.session import Session
from toolkit.operations.doctor.check import Check, as_check
from toolkit.terminal import counted


def triggers(config: Config, session: Session) -> Iterator[Check]:
    gaps = find_gaps(session, config)
    if not gaps.visible:
        yield _by_the_record(config, gaps)
        return
    faults = [as_check("triggers", finding) for finding in generator_for(session).findings(gaps.visible)]
    for adjective, found in (("missing", gaps.missing), ("outdated", gaps.outdated)):
        if found:
            on = ", ".join(sorted({trigger.table or "no table" for trigger in found}))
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
