"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from toolkit.deployment import Deployment

ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", "-c", help="The config file. Default: $TOOLKIT_CONFIG, or ./toolkit.toml."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as one JSON value.")]
EntityOption = Annotated[
    str | None,
    typer.Option("--entity", "-e", help="The entity type. Default: default_entity, or the only one."),
]
EntitiesOption = Annotated[
    list[str] | None, typer.Option("--entity", "-e", help="Only this entity type; repeatable. Default: all.")
]
WorkersOption = Annotated[int, typer.Option(min=1, max=64, help="Processes that build documents.")]


def open_deployment(config: Path | None, *, waits_out_outages: bool = False) -> "Deployment":
    from toolkit.config import load_config
    from toolkit.deployment import Deployment

    return Deployment(load_config(config), waits_out_outages=waits_out_outages)
