import json
from typing import Annotated

import typer

from toolkit.cli.options import ConfigOption
from toolkit.errors import ConfigError


def command(
    tables: Annotated[
        list[str] | None, typer.Argument(metavar="TABLE...", help="One document type for each.")
    ] = None,
    include: Annotated[
        list[str] | None,
        typer.Option(
            metavar="TABLE", help="Keep this table, even if it holds people or history; repeatable."
        ),
    ] = None,
    as_schema: Annotated[
        bool, typer.Option("--schema", help="Print the config's JSON Schema, for an editor.")
    ] = False,
    config: ConfigOption = None,
) -> None:
    """Print a starting toolkit.toml from the foreign keys.

    The database is $TOOLKIT_DATABASE_URL, or the one in an existing config.
    """
    from toolkit.config import load_config
    from toolkit.config.json_schema import json_schema
    from toolkit.database.session import Database
    from toolkit.operations.scaffold.draft import draft_entities
    from toolkit.operations.scaffold.text import scaffold_text

    if as_schema:
        print(json.dumps(json_schema(), indent=2))
        return
    if not tables:
        raise ConfigError("Name a table, as in `toolkit scaffold products`.")
    servers = load_config(config, servers_only=True)
    with Database(servers.database).connect() as session:
        print(scaffold_text(servers, draft_entities(session, tables, include or ())))
