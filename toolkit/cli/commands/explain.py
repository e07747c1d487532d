from typing import TYPE_CHECKING, Annotated, Any

import typer

from toolkit.cli.options import ConfigOption, EntityOption, JsonOption, open_deployment
from toolkit.cli.output import print_json, print_table, say
from toolkit.terminal import one_line

if TYPE_CHECKING:
    from toolkit.operations.reconcile.explain import Explanation

_LONGEST_VALUE = 2000
_ADVICE = {
    "in_flight": "A waiting outbox row accounts for it. If it stays, see `toolkit status`.",
    "dead_lettered": "Its outbox row is parked. Mend the cause, then run `toolkit deadletters --retry`.",
    "uncovered": "No outbox row accounts for it: capture missed a write. `toolkit reconcile --repair` fixes it.",
}


def command(
    document_id: Annotated[str, typer.Argument(metavar="ID", help="The document's id.")],
    entity: EntityOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show how one document differs, and which rows concern it."""
    from toolkit.operations.reconcile.explain import explain

    deployment = open_deployment(config)
    name = deployment.config.entity_name(entity)
    with deployment.connect() as session:
        story = explain(deployment, session, deployment.registry.entity(name, session), document_id)
    print_json(story) if as_json else _render(story)
    if story.coverage not in (None, "in_flight"):
        raise typer.Exit(1)


def _render(story: Explanation) -> None:
    from toolkit.config.durations import format_duration
    from toolkit.outbox.reports.display import describe_row

    subject = f"{story.entity_type} {one_line(story.id)}"
    if story.cannot_be_built:
        say(
            f"{subject} is {story.state} in {story.index}, because it cannot be built. Mend its row or the Python."
        )
    elif story.coverage and story.is_due:
        say(
            f"{subject} is {story.state} in {story.index}. Its scheduled moment has passed, and a poller will queue it."
        )
    elif story.coverage:
        say(f"{subject} is {story.state} in {story.index}. {_ADVICE[story.coverage]}")
    else:
        say(
            f"{subject} is {'right in' if story.indexed is not None else 'rightly absent from'} {story.index}."
        )
    if story.why_not_built:
        say(f"No document is built: {one_line(story.why_not_built)}.")
    if story.differences:
        say("")
        print_table(
            ["field", "built", "indexed"],
            (
                (one_line(each["field"]), _value(each, "built"), _value(each, "indexed"))
                for each in story.differences
            ),
        )
    elif story.built is not None or story.indexed is not None:
        side = "indexed" if story.built is None else "built"
        say(f"\n{side.capitalize()}: {_value(vars(story), side)}")
    say("")
    if not story.outbox:
        say("No unfinished or recent outbox row concerns it.")
        return
    print_table(
        ["row", "status", "age", "signal", "error"],
        (
            (
                row["id"],
                row["status"],
                format_duration(row["age_seconds"]),
                describe_row(row),
                one_line(row["error"] or "")[:500],
            )
            for row in story.outbox
        ),
    )


def _value(values: dict[str, Any], side: str) -> str:
    import msgspec

    from toolkit.documents.model.values import encode_json

    # With spaces, so that a long value can wrap.
    text = msgspec.json.format(encode_json(values[side]), indent=0).decode() if side in values else "(absent)"
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}... (--json shows it all)"
