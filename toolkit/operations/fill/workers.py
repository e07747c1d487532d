"""Run a job over batches of ids, in this process or spread over several."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

from toolkit.config import Config
from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.documents.model.ids import Id, chunked
from toolkit.errors import ConfigError, Outage, ToolkitError
from toolkit.runtime import relax_garbage_collection

_Result = TypeVar("_Result")
Job = Callable[[Deployment, Session, Entity, Iterable[Sequence[Id]]], Iterator[_Result]]
"""A module-level function, or a partial of one, so that it can be sent to another process."""

_BATCHES_PER_TASK = 3

_deployment: Deployment


def run_job(
    job: Job[_Result],
    deployment: Deployment,
    session: Session,
    entity: Entity,
    batches: Iterable[Sequence[Id]],
    workers: int,
) -> Iterator[_Result]:
    if workers == 1:
        yield from job(deployment, session, entity, batches)
        return
    # Not forked: a child would share this process's connections, and with them its locks.
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(workers, context, _start_worker, (deployment.config,))
    running: deque[Future[list[_Result]]] = deque()
    try:
        for task in chunked(batches, _BATCHES_PER_TASK):
            running.append(pool.submit(_work, job, entity.name, entity.definition.hash, task))
            if len(running) > 2 * workers:
                yield from running.popleft().result()
        for future in running:
            yield from future.result()
    except BrokenProcessPool:
        raise Outage("A worker process died, perhaps for lack of memory. Run this again.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(config: Config) -> None:
    global _deployment
    _deployment = Deployment(config, waits_out_outages=True)
    relax_garbage_collection()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    if parent:
        parent.join()
        os._exit(1)


def _work(job: Job[_Result], entity_name: str, definition: str, batches: list[Sequence[Id]]) -> list[_Result]:
    try:
        with _deployment.database.connect() as session:
            entity = _deployment.registry.entity(entity_name, session)
            if entity.definition.hash != definition:
                raise ToolkitError(
                    f"The Python of {entity_name} changed while this was starting. Run it again."
                )
            return list(job(_deployment, session, entity, batches))
    except ToolkitError as error:
        # The subclasses take arguments that pickling would not pass.
        kind = next((kind for kind in (Outage, ConfigError) if isinstance(error, kind)), ToolkitError)
        raise kind(str(error)) from None
