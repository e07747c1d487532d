from toolkit.cli.options import ConfigOption, EntitiesOption, JsonOption, open_deployment
from toolkit.cli.output import print_json, say


def command(entity: EntitiesOption = None, config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """End a pause."""
    from toolkit.operations.queue.pausing import resume

    deployment = open_deployment(config)
    names = deployment.config.entity_names(entity)
    resume(deployment, names)
    print_json({"resumed": names}) if as_json else say(f"Resumed {', '.join(names)}.")
