import logging
import os
import sys
from contextlib import ExitStack
from typing import Annotated

import typer

from toolkit.cli.logs import LogFormat, start_logging
from toolkit.cli.options import ConfigOption, JsonOption, open_deployment
from toolkit.cli.output import print_json, say
from toolkit.runtime import share_interpreter_promptly

_IS_RESTART = "TOOLKIT_POLLER_RESTARTED"


def command(
    config: ConfigOption = None,
    once: Annotated[bool, typer.Option("--once", help="Run one cycle.")] = False,
    max_cycles: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Stop after this many cycles.")
    ] = None,
    drain: Annotated[bool, typer.Option("--drain", help="Stop when no row is ready.")] = False,
    batch: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=100_000, help="Outbox rows a cycle. Default: poller.batch."),
    ] = None,
    shared: Annotated[
        bool, typer.Option("--shared", help="Work beside other pollers that have this option.")
    ] = False,
    standby: Annotated[
        bool, typer.Option("--standby", help="Wait for the lock if another poller has it.")
    ] = False,
    metrics_port: Annotated[
        int | None,
        typer.Option(metavar="PORT", min=0, max=65535, help="Serve /metrics and /healthz on this port."),
    ] = None,
    metrics_host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The address to serve them on.")
    ] = "127.0.0.1",
    log_format: Annotated[
        LogFormat, typer.Option(metavar="text|json", help="How log lines on stderr are written.")
    ] = LogFormat.text,
    as_json: JsonOption = False,
) -> None:
    """Apply queued changes to the index until stopped."""
    from toolkit.poller.loop import Poller, PollOptions
    from toolkit.poller.reloading import RestartNeeded

    start_logging(log_format)
    share_interpreter_promptly()
    is_restart = bool(os.environ.pop(_IS_RESTART, None))
    options = PollOptions(
        batch, 1 if once else max_cycles, drain, standby, is_restart, log_format.value, shared
    )
    deployment = open_deployment(config)
    poller = Poller(deployment, options)
    with ExitStack() as services:
        if metrics_port is not None:
            from toolkit.operations.status.metrics import PollerMetrics
            from toolkit.web.metrics import serving_metrics

            services.enter_context(
                serving_metrics(PollerMetrics(poller, deployment), metrics_host, metrics_port)
            )
        try:
            poller.run()
        except RestartNeeded:
            logging.getLogger("toolkit").info(
                "Restarting, to take up the edits to %s.", deployment.config.path
            )
            # The process keeps its id, so a supervisor notices nothing.
            os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {_IS_RESTART: "1"})
    print_json(poller.tally) if as_json else say(poller.tally)
    if poller.ended_with_problems:
        raise typer.Exit(1)
