from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from toolkit.cli.options import ConfigOption, EntityOption, JsonOption, open_deployment
from toolkit.cli.output import print_json, say
from toolkit.errors import ConfigError
from toolkit.terminal import counted


class Op(StrEnum):
    insert = "insert"
    update = "update"
    delete = "delete"


def command(
    ids: Annotated[list[str] | None, typer.Argument(metavar="ID...", help="Document ids.")] = None,
    entity: EntityOption = None,
    cascade: Annotated[
        str | None,
        typer.Option(
            metavar="TABLE", help="The ids are rows of this table: queue every document that holds them."
        ),
    ] = None,
    op: Annotated[
        Op, typer.Option(metavar="insert|update|delete", help="With --cascade: what happens to the rows.")
    ] = Op.update,
    file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Read ids from this file, one a line; - is stdin.")
    ] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Queue documents by hand."""
    from toolkit.operations.queue.enqueue import enqueue_cascades, enqueue_documents, read_id_list

    given = [*(ids or []), *(read_id_list(file) if file else [])]
    if not given and not file:
        raise ConfigError("Give at least one id, or --file.")
    deployment = open_deployment(config)
    if cascade:
        rows = enqueue_cascades(deployment, cascade, given, op.value, entity)
    else:
        rows = enqueue_documents(deployment, given, entity)
    if as_json:
        print_json({"ids": len(set(given)), "rows": rows})
    elif cascade and not rows:
        say(f"Queued nothing: no document holds that part of {cascade}.")
    else:
        say(f"Queued {counted(len(set(given)), 'id')} in {counted(rows, 'outbox row')}.")
