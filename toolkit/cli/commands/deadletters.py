from typing import Annotated

import typer

from toolkit.cli.options import ConfigOption, EntitiesOption, JsonOption, open_deployment
from toolkit.cli.output import print_json, print_table, say
from toolkit.errors import ConfigError
from toolkit.terminal import counted


def command(
    entity: EntitiesOption = None,
    row_ids: Annotated[
        list[int] | None, typer.Option("--id", help="Only this outbox row; repeatable.")
    ] = None,
    retry: Annotated[bool, typer.Option("--retry", help="Queue them again, with fresh attempts.")] = False,
    discard: Annotated[bool, typer.Option("--discard", help="Drop them. Needs a filter or --all.")] = False,
    every: Annotated[bool, typer.Option("--all", help="Let --discard drop every parked row.")] = False,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """List, retry or drop parked outbox rows."""
    from toolkit.config.durations import format_duration
    from toolkit.outbox import deadletters

    if retry and discard:
        raise ConfigError("Choose one of --retry and --discard.")
    if discard and not (entity or row_ids or every):
        raise ConfigError(
            "--discard loses those changes for good. Narrow it with --entity or --id, or add --all."
        )
    deployment = open_deployment(config)
    with deployment.database.connect() as session:
        pages = deadletters.dead_letter_pages(
            session, deployment.config.entity_names(entity) if entity else [], row_ids or []
        )
        if retry or discard:
            act, verb = (deadletters.requeue, "retried") if retry else (deadletters.discard, "discarded")
            count = sum(act(session, [letter.row.id for letter in page]) for page in pages)
            print_json({verb: count}) if as_json else say(f"{verb.capitalize()} {counted(count, 'row')}.")
            return
        letters = [letter for page in pages for letter in page]
    if as_json:
        print_json(
            {
                "dead_letters": [
                    {**letter.row._asdict(), "age_seconds": letter.age_seconds} for letter in letters
                ]
            }
        )
    elif letters:
        print_table(
            ["row", "entity", "ids", "age", "reason"],
            (
                (row.id, row.entity_type, row.entity_ids[:60], format_duration(letter.age_seconds), row.error)
                for letter in letters
                for row in [letter.row]
            ),
        )
    else:
        say("No dead letters.")
