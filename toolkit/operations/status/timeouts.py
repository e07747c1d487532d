"""A health check must answer while a server hangs."""

from msgspec.structs import replace

from toolkit.config import Config, Duration
from toolkit.deployment import Deployment

_PROBE_TIMEOUT = Duration(5)


def deployment_with_short_timeouts(config: Config) -> Deployment:
    database = replace(config.database, timeout=min(config.database.timeout, Duration(2 * _PROBE_TIMEOUT)))
    search = replace(config.search, timeout=min(config.search.timeout, _PROBE_TIMEOUT))
    return Deployment(replace(config, database=database, search=search), runs_user_code=False)
