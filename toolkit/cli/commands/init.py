from typing import Annotated

import typer

from toolkit.cli.options import ConfigOption, JsonOption, open_deployment
from toolkit.cli.output import note, print_json, say
from toolkit.errors import ConfigError


def command(
    triggers: Annotated[
        bool, typer.Option("--triggers", help="Also create or update the triggers that capture every write.")
    ] = False,
    drop_triggers: Annotated[
        bool, typer.Option("--drop-triggers", help="Remove the toolkit's triggers, and do nothing else.")
    ] = False,
    forget: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ENTITY", help="End the capture of a type that the config no longer has; repeatable."
        ),
    ] = None,
    adopt: Annotated[
        bool, typer.Option("--adopt", help="Take over indexes that another database owns.")
    ] = False,
    sql: Annotated[bool, typer.Option("--sql", help="Print the DDL and change nothing.")] = False,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Create the tables, indexes and triggers that are missing."""
    from toolkit.database.ddl import DDL_TIMEOUT
    from toolkit.operations.setup.run import Setup

    if triggers and drop_triggers:
        raise ConfigError("Choose one of --triggers and --drop-triggers.")
    if forget and not (triggers or drop_triggers):
        raise ConfigError("--forget goes with --triggers or --drop-triggers.")
    if adopt and (sql or drop_triggers):
        raise ConfigError("--adopt changes the indexes, which --sql and --drop-triggers leave alone.")
    deployment = open_deployment(config)
    with deployment.database.connect(DDL_TIMEOUT) as session:
        setup = Setup(
            deployment,
            session,
            triggers=triggers,
            drop_triggers=drop_triggers,
            forget=forget or (),
            adopt=adopt,
        )
        if sql:
            print_json({"statements": setup.statements()}) if as_json else print(setup.script())
            return
        changes = []
        for change in setup.apply():
            changes.append(change)
            if not as_json:
                say(change)
        warnings = setup.warnings()
    if as_json:
        print_json({"changes": changes, "warnings": warnings})
        return
    if not changes:
        say("Nothing was changed." if warnings else "Nothing to do.")
    for warning in warnings:
        note(warning)
