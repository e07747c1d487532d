from typing import Annotated

import typer

from toolkit.cli.options import ConfigOption, EntityOption, JsonOption, open_deployment
from toolkit.cli.output import print_json, print_table, say
from toolkit.errors import ConfigError
from toolkit.terminal import counted, one_line, shortened

_SUMMARY_LENGTH = 110


def command(
    query: Annotated[
        str | None,
        typer.Argument(metavar="[QUERY]", help='Words, "a phrase", field:value, AND, OR; * for everything.'),
    ] = None,
    similar: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Find the nearest documents by meaning.")
    ] = None,
    vector: Annotated[
        str | None, typer.Option(metavar="NAME", help="For --similar, if there are several.")
    ] = None,
    entity: EntityOption = None,
    limit: Annotated[
        int, typer.Option(metavar="N", min=0, max=10_000, help="How many documents to show.")
    ] = 10,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Search an entity's index, as an application would."""
    import msgspec

    from toolkit.documents.model.values import encode_json
    from toolkit.operations.searching import find_similar, find_text

    if (query is None) == (similar is None):
        raise ConfigError("Give either a query or --similar TEXT.")
    deployment = open_deployment(config)
    results = [
        find_text(deployment, name, query or "", limit)
        if similar is None
        else find_similar(deployment, name, similar, vector, limit)
        for name in deployment.config.entities_meant(entity)
    ]
    if as_json:
        print_json(results[0] if len(results) == 1 else results)
        return
    for found in results:
        if found.hits:
            summaries = (
                (hit.id, hit.matches or msgspec.json.format(encode_json(hit.document), indent=0).decode())
                for hit in found.hits
            )
            print_table(
                ["id", "match"],
                ((key, shortened(one_line(text), _SUMMARY_LENGTH)) for key, text in summaries),
            )
        say(f"{counted(found.total, 'document')} found in {found.index}.")
