import signal
import sys
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from toolkit.cli.options import ConfigOption, JsonOption
from toolkit.cli.output import print_json, print_table, say
from toolkit.errors import Outage
from toolkit.terminal import counted, one_line

if TYPE_CHECKING:
    from toolkit.operations.status.pollers import PollerStatus
    from toolkit.operations.status.report import EntityStatus, Status

_WATCH_SECONDS = 2
_CLEAR_SCREEN = "\x1b[H\x1b[2J"


def command(
    max_lag: Annotated[
        str, typer.Option(metavar="TIME", help="Fail if a change has waited longer than this.")
    ] = "60s",
    watch: Annotated[
        bool, typer.Option("--watch", help="Report every two seconds until interrupted.")
    ] = False,
    serve: Annotated[
        int | None,
        typer.Option(metavar="PORT", min=0, max=65535, help="Show it as a page, until interrupted."),
    ] = None,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where --serve listens.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A name by which the page is reached; repeatable."),
    ] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show whether changes arrive, and every index is right.

    It exits 1 if not.
    """
    from toolkit.config import load_config, parse_duration
    from toolkit.operations.status.report import read_status, unreadable_status
    from toolkit.operations.status.timeouts import deployment_with_short_timeouts

    limit = parse_duration(max_lag)
    deployment = deployment_with_short_timeouts(load_config(config))
    if serve is not None:
        from toolkit.web.status_page import serving_status

        with serving_status(config, limit, host, serve, allow_host or ()) as url, suppress(KeyboardInterrupt):
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            print_json({"url": url}) if as_json else say(f"The status page is at {url}")
            while True:
                signal.pause()
        return
    clears = watch and sys.stdout.isatty() and not as_json

    def report() -> bool:
        with deployment.connect() as session:
            status = read_status(deployment, session, limit)
        print(_CLEAR_SCREEN * clears, end="")
        print_json(status) if as_json else _render(status)
        return status.healthy

    if not watch:
        raise typer.Exit(0 if report() else 1)
    with suppress(KeyboardInterrupt):
        while True:
            try:
                report()
            except Outage as outage:
                print(_CLEAR_SCREEN * clears, end="")
                print_json(unreadable_status(outage)) if as_json else say(outage)
            time.sleep(_WATCH_SECONDS)


def _render(status: Status) -> None:
    print_table(
        ["entity", "waiting", "retrying", "lag", "dead letters", "documents", "index"],
        (_row(name, entity) for name, entity in status.entities.items()),
    )
    say("")
    for poller in status.pollers or [status.poller]:
        say(one_line(_poller_line(poller)))
        if len(status.pollers) > 1:
            for name, reason in poller.troubles.items():
                say(one_line(f"  It cannot work on {name}: {reason}"))
    for name, entity in status.entities.items():
        rebuild = entity.rebuild
        for fill in entity.fills:
            if fill.job != "rebuild" or not rebuild:
                state = (
                    "is running" if fill.is_running else f"was interrupted. Run `toolkit {fill.job} --resume`"
                )
                say(f"{name}: a {fill.job} ({fill.documents:,} of {fill.total:,} documents so far) {state}.")
        if rebuild:
            so_far = (
                "" if rebuild.documents is None else f" ({counted(rebuild.documents, 'document')} so far)"
            )
            state = "is running" if rebuild.is_running else "was interrupted. Run `toolkit rebuild --resume`"
            say(f"{name}: a rebuild into {rebuild.index}{so_far} {state}.")
        if entity.repaired:
            examples = one_line(", ".join(map(str, entity.repaired_ids)))
            repaired = counted(entity.repaired, "document")
            say(
                f"{name}: the audit has repaired {repaired} that no signal covered, most recently {examples}."
            )
    if any(entity.dead_letters for entity in status.entities.values()):
        say("Some changes are parked. See `toolkit deadletters`.")
    say(status.verdict + ("." if status.healthy else ":"))
    for problem in status.problems:
        say(one_line(f"  {problem.entity}: {problem.reason}" if problem.entity else f"  {problem.reason}"))


def _row(name: str, entity: EntityStatus) -> list[str]:
    from toolkit.config.durations import format_duration
    from toolkit.outbox.reports.backlog import COUNT_LIMIT

    def rows(count: int) -> str:
        return f"{count:,}{'+' if count >= COUNT_LIMIT else ''}"

    return [
        one_line(name),
        *map(rows, (entity.pending + entity.processing, entity.retrying)),
        f"{'~' if entity.lag_is_estimate else ''}{format_duration(entity.lag_seconds)}",
        rows(entity.dead_letters),
        "-" if entity.documents is None else f"{entity.documents:,}",
        (entity.index or "-") if entity.alias else "(not in the config)",
    ]


def _poller_line(poller: PollerStatus) -> str:
    from toolkit.config.durations import format_duration

    state = "running" if poller.is_running else "not running"
    if poller.heartbeat_age_seconds is None:
        return f"Poller: {state}; no heartbeat yet."
    age = format_duration(poller.heartbeat_age_seconds)
    role = ", and the leader" if poller.is_shared and poller.is_leader else ""
    differs = f" Its config differs in {', '.join(poller.differs_in)}." if poller.differs_in else ""
    return f"Poller: {state}{role}; last heartbeat {age} ago, from process {poller.pid} on {poller.host}.{differs}"
