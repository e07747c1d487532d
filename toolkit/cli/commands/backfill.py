from functools import partial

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
from toolkit.cli.output import print_failures, print_json, progress_bar, say
from toolkit.terminal import counted


def command(
    entity: EntitiesOption = None,
    resume: ResumeOption = False,
    workers: WorkersOption = 1,
    cluster: ClusterOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Index every row, with or without a running poller."""
    from toolkit.operations.fill.backfill import backfill
    from toolkit.operations.ranges.command import resumable

    start_logging()
    deployment = open_deployment(config, waits_out_outages=True)
    names = deployment.config.entity_names(entity)
    reports = {}
    with (
        resumable(deployment, "backfill", names, resume=resume),
        open_workers(workers, cluster) as pool,
        deployment.connect() as session,
    ):
        for each in deployment.registry.entities(session, names):
            with progress_bar(each.name, partial(each.keys.estimate, session)) as advance:
                report = reports[each.name] = backfill(
                    deployment, session, each, workers=pool, advance=advance, resume=resume
                )
            if not as_json:
                failed = f" {report.failed:,} could not be indexed:" if report.failed else ""
                say(
                    f"{each.name}: indexed {counted(report.indexed, 'document')} in {report.seconds:.1f}s.{failed}"
                )
                print_failures(report.failures, report.failed)
    if as_json:
        print_json({"entities": reports})
    if any(report.failed for report in reports.values()):
        raise typer.Exit(1)
