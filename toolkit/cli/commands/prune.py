from typing import Annotated

import typer

from toolkit.cli.options import ConfigOption, JsonOption, open_deployment
from toolkit.cli.output import print_json, say
from toolkit.terminal import counted


def command(
    older_than: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Keep rows finished more recently. Default: poller.retention."),
    ] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Delete old done rows, as a running poller does by itself."""
    from toolkit.config.durations import parse_duration
    from toolkit.outbox.queue.prune import prune

    deployment = open_deployment(config)
    retention = deployment.config.poller.retention if older_than is None else parse_duration(older_than)
    with deployment.connect() as session:
        pruned = sum(prune(session, retention))
    print_json({"pruned": pruned}) if as_json else say(f"Pruned {counted(pruned, 'done row')}.")
