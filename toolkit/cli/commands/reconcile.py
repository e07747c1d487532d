from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from toolkit.cli.logs import start_logging
from toolkit.cli.options import (
    ClusterOption,
    ConfigOption,
    EntitiesOption,
    JsonOption,
    ResumeOption,
    WorkersOption,
    open_deployment,
    open_workers,
)
from toolkit.cli.output import print_failures, print_json, print_table, progress_bar, say
from toolkit.errors import ConfigError
from toolkit.terminal import counted, one_line

if TYPE_CHECKING:
    from toolkit.operations.reconcile import ReconcileReport

_FINDINGS_SHOWN = 20
_WORST_FIRST = ["uncovered", "dead_lettered", "in_flight"]


def command(
    entity: EntitiesOption = None,
    repair: Annotated[bool, typer.Option("--repair", help="Write every document that differs.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Let --repair delete much of an index.")] = False,
    max_lag: Annotated[
        str, typer.Option(metavar="TIME", help="Fail if a difference has been in flight for longer.")
    ] = "60s",
    sample: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            max=1_000_000,
            help="Check only this many documents, at random, from each side.",
        ),
    ] = None,
    from_id: Annotated[str | None, typer.Option(metavar="ID", help="Check only this id and above.")] = None,
    to_id: Annotated[str | None, typer.Option(metavar="ID", help="Check only this id and below.")] = None,
    resume: ResumeOption = False,
    workers: WorkersOption = 1,
    cluster: ClusterOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Compare the index with the database, and exit 1 on drift."""
    from toolkit.config import parse_duration
    from toolkit.operations.ranges.command import resumable
    from toolkit.operations.reconcile import LiveReconciliation, Scope, repair_together

    if force and not repair:
        raise ConfigError("--force means nothing without --repair.")
    is_whole = sample is None and from_id is None and to_id is None
    if resume and not is_whole:
        raise ConfigError("--resume is for a whole comparison, with no --sample, --from-id or --to-id.")
    limit = parse_duration(max_lag)
    start_logging()
    deployment = open_deployment(config, waits_out_outages=True)
    names = deployment.config.entity_names(entity)
    runs = {}
    with deployment.connect() as session, ExitStack() as cleanup:
        if is_whole:
            cleanup.enter_context(resumable(deployment, "reconcile", names, resume=resume))
        pool = cleanup.enter_context(open_workers(workers, cluster))
        entities = deployment.registry.entities(session, names)
        scopes = [Scope.parse(session, each, from_id, to_id, sample) for each in entities]
        for each, scope in zip(entities, scopes, strict=True):
            run = runs[each.name] = LiveReconciliation(deployment, session, each, max_lag=limit, workers=pool)
            cleanup.enter_context(closing(run))
            with progress_bar(each.name, partial(scope.count, session, each)) as advance:
                run.compare_live_index(scope, advance, resume=resume)
            if not as_json:
                _render_comparison(each.name, run.report)
        if repair:
            repair_together(list(runs.values()), force=force)
        for run in runs.values():
            run.record_result()
    reports = {name: run.report for name, run in runs.items()}
    if as_json:
        print_json({"entities": reports})
    elif repair:
        _render_repairs(reports)
    else:
        _advise(list(reports.values()))
    if not all(report.is_ok for report in reports.values()):
        raise typer.Exit(1)


def _render_comparison(name: str, report: ReconcileReport) -> None:
    checked = f"{name}: checked {counted(report.checked, 'document')} in {report.seconds:.1f}s."
    if not report.differences:
        say(f"{checked} No differences.")
        return
    overdue = f" ({report.overdue:,} overdue)" if report.overdue else ""
    say(
        f"{checked} {report.missing:,} missing, {report.stale:,} stale, {report.orphaned:,} orphaned; "
        f"{report.in_flight:,} in flight{overdue}, {report.dead_lettered:,} dead-lettered, "
        f"{report.uncovered:,} uncovered."
    )
    worst_first = sorted(report.findings, key=lambda finding: _WORST_FIRST.index(finding.coverage))
    shown = worst_first[:_FINDINGS_SHOWN]
    print_table(
        ["id", "kind", "coverage", "fields"],
        (
            (
                one_line(each.id),
                each.kind,
                each.coverage,
                one_line(each.error or ", ".join(each.fields))[:300],
            )
            for each in shown
        ),
    )
    if report.differences > len(shown):
        say(f"and {report.differences - len(shown):,} more")
    say("")


def _render_repairs(reports: dict[str, ReconcileReport]) -> None:
    for refusal in {report.refusal for report in reports.values()} - {None}:
        say(refusal)
    for name, report in reports.items():
        if report.repaired or report.unrepaired:
            left = f" {report.unrepaired:,} could not be repaired:" if report.unrepaired else ""
            say(f"{name}: repaired {counted(report.repaired, 'document')}.{left}")
            print_failures(report.failures, report.unrepaired)


def _advise(reports: list[ReconcileReport]) -> None:
    if any(report.uncovered for report in reports):
        say("Uncovered: no outbox row accounts for it, so capture missed a write. Fix it with --repair.")
    if any(report.dead_lettered for report in reports):
        say("Dead-lettered: its outbox row is parked. See `toolkit deadletters`.")
    if any(report.overdue for report in reports):
        say("Overdue: its outbox row has waited longer than --max-lag. See `toolkit status`.")
