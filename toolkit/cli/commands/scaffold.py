from typing import Annotated

import typer

from toolkit.cli.options import ConfigOption


def command(
    tables: Annotated[list[str], typer.Argument(metavar="TABLE...", help="One document type for each.")],
    config: ConfigOption = None,
) -> None:
    """Print a starting toolkit.toml from the database's foreign keys.

    The database is $TOOLKIT_DATABASE_URL, or the one in an existing config.
    """
    from toolkit.config import load_config
    from toolkit.database.catalog import Catalog
    from toolkit.database.session import Database
    from toolkit.operations.scaffold.draft import draft_entities
    from toolkit.operations.scaffold.text import scaffold_text

    servers = load_config(config, servers_only=True)
    with Database(servers.database).connect() as session:
        print(scaffold_text(servers, draft_entities(Catalog(session), tables)))
