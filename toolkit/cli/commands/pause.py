from toolkit.cli.options import ConfigOption, EntitiesOption, JsonOption, TimeoutOption, open_deployment
from toolkit.cli.output import print_json, say


def command(
    entity: EntitiesOption = None,
    timeout: TimeoutOption = "30s",
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Stop all writes to an index, and let its rows wait.

    It returns once the writes that had begun have landed. The pause outlasts a restart.
    """
    from toolkit.config import parse_duration
    from toolkit.operations.queue.pausing import pause

    deployment = open_deployment(config)
    names = deployment.config.entity_names(entity)
    pause(deployment, names, parse_duration(timeout))
    if as_json:
        print_json({"paused": names})
    else:
        say(f"Paused {', '.join(names)}. Changes wait in the outbox until `toolkit resume`.")
