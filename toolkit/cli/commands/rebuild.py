from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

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
from toolkit.errors import ConfigError
from toolkit.terminal import counted

if TYPE_CHECKING:
    from toolkit.operations.rebuild.run import RebuildReport


def command(
    entity: EntitiesOption = None,
    rollback: Annotated[
        bool, typer.Option("--rollback", help="Bring the previous index up to date and return to it.")
    ] = False,
    abandon: Annotated[
        bool, typer.Option("--abandon", help="Clear up after a rebuild that was killed.")
    ] = False,
    drop_old: Annotated[
        bool, typer.Option("--drop-old", help="Delete the earlier indexes, and do nothing else.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Swap even if documents fail, or far fewer are left than before.")
    ] = False,
    resume: ResumeOption = False,
    workers: WorkersOption = 1,
    cluster: ClusterOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Fill a new index under live writes, then swap the alias."""
    from toolkit.cli.logs import start_logging
    from toolkit.operations.ranges.command import resumable
    from toolkit.operations.rebuild.run import previous_index, rebuilder

    if rollback + abandon + drop_old + resume > 1:
        raise ConfigError("Choose one of --resume, --rollback, --abandon and --drop-old.")
    start_logging()
    deployment = open_deployment(config, waits_out_outages=True)
    names = deployment.config.entity_names(entity)
    if rollback:
        # All or none: after a partial one, running this again would take some forward.
        for name in names:
            previous_index(deployment.indexes, deployment.indexes.require(deployment.config.read_alias(name)))
    results: dict[str, Any] = {}
    has_failures = False
    with ExitStack() as cleanup:
        if not (rollback or abandon or drop_old):
            cleanup.enter_context(resumable(deployment, "rebuild", names, resume=resume))
        pool = cleanup.enter_context(open_workers(workers, cluster))
        for name in names:
            report = None
            with rebuilder(deployment, name) as work:
                if abandon:
                    given_up = work.abandon()
                    results[name] = {"abandoned": given_up}
                    summary = f"gave up {given_up}." if given_up else "no rebuild is left unfinished."
                elif drop_old:
                    dropped = work.drop_old()
                    results[name] = {"dropped": dropped}
                    summary = f"deleted {', '.join(dropped)}." if dropped else "there is no earlier index."
                else:
                    with progress_bar(name, work.count) as advance:
                        run = work.roll_back if rollback else partial(work.rebuild, resume=resume)
                        results[name] = report = run(force=force, workers=pool, advance=advance)
                    summary = _summary(report)
            has_failures |= bool(report and report.failed)
            if not as_json:
                say(f"{name}: {summary}")
                if report:
                    print_failures(report.failures, report.failed)
    if as_json:
        print_json({"entities": results})
    if has_failures:
        raise typer.Exit(1)


def _summary(report: RebuildReport) -> str:
    kept = f" {report.previous} is kept for --rollback." if report.previous else ""
    documents = counted(report.documents, "document")
    return f"{report.alias} is now {report.index}, with {documents}, after {report.seconds:.1f}s.{kept}"
