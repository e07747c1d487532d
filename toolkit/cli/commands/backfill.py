from functools import partial

import typer

from toolkit.cli.logs import start_logging
from toolkit.cli.options import ConfigOption, EntitiesOption, JsonOption, WorkersOption, open_deployment
from toolkit.cli.output import print_failures, print_json, progress_bar, say
from toolkit.terminal import counted


def command(
    entity: EntitiesOption = None,
    workers: WorkersOption = 1,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Index every row, with or without a running poller."""
    from toolkit.operations.fill.backfill import backfill

    start_logging()
    deployment = open_deployment(config, waits_out_outages=True)
    names = deployment.config.entity_names(entity)
    reports = {}
    with deployment.connect() as session:
        for each in deployment.registry.entities(session, names):
            with progress_bar(each.name, partial(each.keys.count, session)) as advance:
                report = reports[each.name] = backfill(
                    deployment, session, each, workers=workers, advance=advance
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
