from toolkit.cli.options import ConfigOption, EntitiesOption, JsonOption, TimeoutOption
from toolkit.cli.output import print_json, say
from toolkit.errors import Parked, TimedOut


def command(
    entity: EntitiesOption = None,
    timeout: TimeoutOption = "30s",
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Wait until every committed change can be searched.

    It exits 1 if one of them is parked, and 3 if the time runs out.
    """
    from toolkit.capture.waiting import Wait
    from toolkit.config import load_config, parse_duration

    loaded = load_config(config)
    try:
        Wait(loaded, loaded.entity_names(entity), parse_duration(timeout)).run()
    except (Parked, TimedOut) as error:
        if as_json:
            print_json({"is_searchable": False, "reason": str(error)})
        raise
    print_json({"is_searchable": True, "reason": None}) if as_json else say("Everything is searchable.")
