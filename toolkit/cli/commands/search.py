from typing import Annotated

import typer

from toolkit.cli.options import ConfigOption, EntityOption, JsonOption, open_deployment
from toolkit.cli.output import print_json, print_table, say
from toolkit.terminal import counted, one_line

_SUMMARY_LENGTH = 110


def command(
    query: Annotated[str, typer.Argument(help='Words, "a phrase", field:value, AND, OR; * for everything.')],
    entity: EntityOption = None,
    limit: Annotated[int, typer.Option(min=0, max=10_000, help="How many documents to show.")] = 10,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Search through an entity's read alias, as an application would."""
    from toolkit.documents.model.values import encode_json
    from toolkit.search.query import search_text

    deployment = open_deployment(config)
    aliases = map(deployment.config.read_alias, deployment.config.entities_meant(entity))
    results = [search_text(deployment.search, alias, query, limit) for alias in aliases]
    if as_json:
        print_json(results[0] if len(results) == 1 else results)
        return
    for found in results:
        if found.hits:
            summaries = ((hit.id, hit.matches or encode_json(hit.document).decode()) for hit in found.hits)
            print_table(["id", "match"], ((key, one_line(text)[:_SUMMARY_LENGTH]) for key, text in summaries))
        say(f"{counted(found.total, 'document')} found in {found.index}.")
