from itertools import chain
from typing import TYPE_CHECKING, Annotated

import typer

from toolkit.cli.options import ConfigOption, EntitiesOption, JsonOption, open_deployment
from toolkit.cli.output import print_json, print_table, say
from toolkit.errors import ConfigError
from toolkit.terminal import counted, one_line

if TYPE_CHECKING:
    from toolkit.operations.queue.deadletters import Listing


def command(
    entity: EntitiesOption = None,
    row_ids: Annotated[
        list[int] | None,
        typer.Option("--id", metavar="ID", help="Only this outbox row, in full; repeatable."),
    ] = None,
    matching: Annotated[
        str, typer.Option(metavar="TEXT", help="Only rows whose error holds this text.")
    ] = "",
    each_row: Annotated[bool, typer.Option("--rows", help="List each row instead of each cause.")] = False,
    limit: Annotated[
        int, typer.Option(metavar="N", min=1, help="List at most this many rows or causes.")
    ] = 1000,
    retry: Annotated[bool, typer.Option("--retry", help="Queue them again, with fresh attempts.")] = False,
    discard: Annotated[bool, typer.Option("--discard", help="Drop them. Needs a filter or --all.")] = False,
    every: Annotated[bool, typer.Option("--all", help="Let --discard drop every parked row.")] = False,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """List parked outbox rows by cause, or retry or drop them."""
    from toolkit.operations.queue.deadletters import (
        discard_unknown_types,
        entity_filter,
        list_dead_letters,
        require_parked,
    )
    from toolkit.outbox.queue import deadletters

    is_filtered = bool(entity or row_ids or matching)
    if retry and discard:
        raise ConfigError("Choose one of --retry and --discard.")
    if discard and not (is_filtered or every):
        raise ConfigError(
            "--discard loses those changes for good. Narrow it with --entity, --id or --matching, or add --all."
        )
    deployment = open_deployment(config)
    with deployment.connect() as session:
        entity_types = entity_filter(deployment, session, entity or [])
        require_parked(session, row_ids or [], may_be_waiting=discard and bool(entity))
        pages = deadletters.dead_letter_pages(session, entity_types, row_ids or [], matching)
        if retry or discard:
            act, verb = (deadletters.requeue, "retried") if retry else (deadletters.discard, "discarded")
            count = sum(act(session, [letter.row.id for letter in page]) for page in pages)
            if discard and not matching:
                count += discard_unknown_types(deployment, session, entity_types, row_ids or [])
            print_json({verb: count}) if as_json else say(f"{verb.capitalize()} {counted(count, 'row')}.")
            return
        listing = list_dead_letters(chain.from_iterable(pages), limit)
    if as_json:
        print_json(listing)
    elif not listing.total:
        say("No dead letters match." if is_filtered else "No dead letters.")
    else:
        _render_rows(listing) if each_row or row_ids else _render_causes(listing)


def _render_causes(listing: Listing) -> None:
    from toolkit.config.durations import format_duration

    print_table(
        ["rows", "entity", "oldest", "row ids", "for example"],
        (
            (
                f"{cause.rows:,}",
                one_line(cause.entity_type),
                format_duration(cause.oldest_seconds),
                ", ".join(map(str, cause.row_ids)) + (", ..." if cause.rows > len(cause.row_ids) else ""),
                cause.reason[:500],
            )
            for cause in listing.causes
        ),
    )
    say(
        f"\n{counted(listing.total, 'dead letter')}. See one with --id; once its cause is mended, use --retry."
    )


def _render_rows(listing: Listing) -> None:
    from toolkit.config.durations import format_duration
    from toolkit.outbox.reports.display import describe_row

    print_table(
        ["row", "entity", "age", "signal", "reason"],
        (
            (
                row["id"],
                one_line(row["entity_type"]),
                format_duration(row["age_seconds"]),
                describe_row(row),
                row["error"],
            )
            for row in listing.dead_letters
        ),
    )
    unlisted = listing.total - len(listing.dead_letters)
    if unlisted:
        say(f"and {unlisted:,} more; raise --limit")
