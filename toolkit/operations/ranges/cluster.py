"""A Dask cluster as the workers. Its scheduler gives a lost worker's range to another."""

import logging
import os
import socket
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from functools import partial

from distributed import Client, KilledWorker
from msgspec.structs import replace

from toolkit.config import Config
from toolkit.config.loading import URL_VARIABLES
from toolkit.config.urls import without_passwords
from toolkit.database.server import identify
from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.errors import ConfigError, Outage, ToolkitError, describe
from toolkit.operations.ranges.work import Result, do_part
from toolkit.operations.ranges.workers import Pool, Task, Workers, working_on
from toolkit.patience import patiently

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 10
_FIRST_WORKER_SECONDS = 300
_ADVICE = "Workers need the same toolkit and Python files, and their own passwords: see docs/scaling.md."

_Site = tuple[str, str, str | None]
"""A database's name, its server, and the history of an index."""


class Cluster(Pool):
    def __init__(self, client: Client) -> None:
        super().__init__(client.get_executor(pure=False), 1)
        self._client = client

    @property
    def size(self) -> int:
        """It follows a cluster that grows."""
        try:
            return max(sum(self._client.nthreads().values()), 1)
        except OSError as error:
            raise _scheduler_lost(error) from None

    def _submit(self, task: Task, deployment: Deployment, session: Session) -> Future[Result]:
        site = patiently(
            session, deployment.outage_seconds, partial(_site, deployment, session, task.entity_name)
        )
        return self._executor.submit(
            _do_task_there, task._replace(config=_without_passwords(task.config)), site
        )

    def _result_of(self, future: Future[Result]) -> Result:
        try:
            return future.result()
        except ToolkitError:
            raise
        except KilledWorker:
            raise Outage(
                "One range has killed several workers in turn, perhaps for lack of memory."
            ) from None
        except (CancelledError, OSError) as error:
            raise _scheduler_lost(error) from None
        except Exception as error:
            raise ToolkitError(f"The cluster could not run a range: {describe(error)}. {_ADVICE}") from None


@contextmanager
def cluster_workers(address: str) -> Iterator[Workers]:
    # Dask logs a traceback for each failure that is reported properly here.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (ValueError, TypeError, AssertionError) as error:
        raise ConfigError(
            f"--cluster must be a scheduler's address, like tcp://HOST:8786: {error}."
        ) from None
    except OSError:
        raise Outage(
            f"Cannot reach a Dask scheduler at {address}. Check that it is running, and --cluster."
        ) from None
    with client:
        if not client.nthreads():
            log.warning("The cluster has no worker yet. Waiting for one.")
            try:
                client.wait_for_workers(1, timeout=_FIRST_WORKER_SECONDS)
            except TimeoutError:
                raise Outage(f"No worker has joined the cluster at {address}.") from None
        yield Cluster(client)


def _scheduler_lost(error: BaseException) -> Outage:
    return Outage(f"The Dask scheduler was lost, or dropped a range: {describe(error):.300}.")


def _do_task_there(task: Task, site: _Site) -> Result:
    try:
        with working_on(task._replace(config=_with_own_urls(task.config))) as (deployment, session, entity):
            if _site(deployment, session, entity.name) != site:
                raise ToolkitError("It reaches another database or another index than this command does.")
            return do_part(task.job, deployment, session, entity, task.part)
    except ToolkitError as error:
        raise type(error)(f"On the worker {socket.gethostname()}: {error} {_ADVICE}") from None


def _site(deployment: Deployment, session: Session, entity_name: str) -> _Site:
    """A worker whose environment names a staging copy would otherwise fill that, or call it clean."""
    identity, live = identify(session), deployment.indexes.find(deployment.config.read_alias(entity_name))
    return identity.database, identity.server, live.history if live else None


def _without_passwords(config: Config) -> Config:
    database = replace(config.database, url=without_passwords(config.database.url))
    return replace(
        config, database=database, search=replace(config.search, url=without_passwords(config.search.url))
    )


def _with_own_urls(config: Config) -> Config:
    for section, variable in URL_VARIABLES.items():
        if os.environ.get(variable):
            config = replace(config, **{section: replace(getattr(config, section), url=os.environ[variable])})
    return config
