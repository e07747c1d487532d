"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolkit.errors import ConfigError, needs_extra

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from toolkit.deployment import Deployment
    from toolkit.operations.ranges.workers import Workers

ConfigOption = Annotated[
    Path | None,
    typer.Option(
        "--config", "-c", metavar="FILE", help="The config file. Default: $TOOLKIT_CONFIG, or ./toolkit.toml."
    ),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as one JSON value.")]
EntityOption = Annotated[
    str | None,
    typer.Option(
        "--entity", "-e", metavar="NAME", help="The entity type. Default: default_entity, or the only one."
    ),
]
EntitiesOption = Annotated[
    list[str] | None,
    typer.Option("--entity", "-e", metavar="NAME", help="Only this entity type; repeatable. Default: all."),
]
WorkersOption = Annotated[
    int, typer.Option(metavar="N", min=1, max=64, help="Processes that build documents.")
]
ClusterOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Build on the Dask cluster with this scheduler.")
]
TimeoutOption = Annotated[str, typer.Option(metavar="TIME", help="Give up waiting after this long.")]
ResumeOption = Annotated[bool, typer.Option("--resume", help="Carry on where an interrupted run stopped.")]


def open_workers(count: int, cluster: str | None) -> AbstractContextManager[Workers]:
    from toolkit.operations.ranges.workers import local_workers

    if cluster is None:
        return local_workers(count)
    if count > 1:
        raise ConfigError("Choose one of --workers and --cluster.")
    with needs_extra("cluster", "--cluster"):
        from toolkit.operations.ranges.cluster import cluster_workers
    return cluster_workers(cluster)


def open_deployment(config: Path | None, *, waits_out_outages: bool = False) -> Deployment:
    from toolkit.config import load_config
    from toolkit.deployment import Deployment

    return Deployment(load_config(config), waits_out_outages=waits_out_outages)
