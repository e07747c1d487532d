"""Who does the parts of a job: this process, or any `concurrent.futures` executor."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from itertools import islice
from typing import NamedTuple

from toolkit.config import Config
from toolkit.database.session import Session
from toolkit.deployment import Deployment
from toolkit.documents.entity import Entity
from toolkit.errors import ConfigError, Outage, ToolkitError
from toolkit.operations.ranges.work import Advance, Job, Part, Result, do_part, do_parts
from toolkit.outbox.lock import new_id
from toolkit.patience import patiently
from toolkit.runtime import relax_garbage_collection

# An interruption wastes at most one range for each worker.
_MOST_KEYS_IN_A_RANGE = 32_000
_FEWEST_KEYS_IN_A_RANGE = 250
# With many for each worker, all of them finish at about the same time.
_RANGES_PER_WORKER = 16

_worker = threading.local()


class Task(NamedTuple):
    command: int
    """The same for all tasks of one command, so that a worker plans an entity once."""
    config: Config
    entity_name: str
    definition: str
    job: Job
    part: Part


class Workers:
    """This process alone."""

    def range_size(self, total: int) -> int:
        return _MOST_KEYS_IN_A_RANGE

    def run(
        self,
        job: Job,
        deployment: Deployment,
        session: Session,
        entity: Entity,
        parts: Iterable[Part],
        advance: Advance,
    ) -> Iterator[tuple[Part, Result]]:
        """Gives each part as it is finished, in any order."""
        return do_parts(job, deployment, session, entity, parts, advance)


THIS_PROCESS = Workers()


class Pool(Workers):
    def __init__(self, executor: Executor, size: int) -> None:
        self._executor = executor
        self._size = size
        self._command = new_id()

    @property
    def size(self) -> int:
        return self._size

    def range_size(self, total: int) -> int:
        even_share = total // (self.size * _RANGES_PER_WORKER)
        return max(_FEWEST_KEYS_IN_A_RANGE, min(even_share, _MOST_KEYS_IN_A_RANGE))

    def run(
        self,
        job: Job,
        deployment: Deployment,
        session: Session,
        entity: Entity,
        parts: Iterable[Part],
        advance: Advance,
    ) -> Iterator[tuple[Part, Result]]:
        unsent = iter(parts)
        running: dict[Future[Result], Part] = {}
        try:
            while True:
                for part in islice(unsent, max(2 * self.size - len(running), 0)):
                    task = Task(
                        self._command, deployment.config, entity.name, entity.definition.hash, job, part
                    )
                    running[self._submit(task, deployment, session)] = part
                if not running:
                    return
                part, result = self._next_finished(running)
                advance(result.documents)
                yield part, result
        except BrokenProcessPool:
            raise Outage("A worker process died, perhaps for lack of memory.") from None
        finally:
            for future in running:
                future.cancel()

    def _next_finished(self, running: dict[Future[Result], Part]) -> tuple[Part, Result]:
        """Nothing may keep the future, or Dask would do its range again when the worker that did it is lost."""
        future = wait(running, return_when=FIRST_COMPLETED).done.pop()
        return running.pop(future), self._result_of(future)

    def _submit(self, task: Task, deployment: Deployment, session: Session) -> Future[Result]:
        return self._executor.submit(do_task, task)

    def _result_of(self, future: Future[Result]) -> Result:
        return future.result()


@contextmanager
def local_workers(count: int) -> Iterator[Workers]:
    if count == 1:
        yield THIS_PROCESS
        return
    # Not forked: a child would share this process's connections, and with them its locks.
    executor = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), _start_worker)
    try:
        yield Pool(executor, count)
    except BaseException:
        # A range can take long, and one that is not finished now would not be recorded.
        for child in multiprocessing.active_children():
            child.kill()
        raise
    finally:
        executor.shutdown(cancel_futures=True)


def do_task(task: Task) -> Result:
    with working_on(task) as (deployment, session, entity):
        return do_part(task.job, deployment, session, entity, task.part)


@contextmanager
def working_on(task: Task) -> Iterator[tuple[Deployment, Session, Entity]]:
    """In a worker, which may have several threads."""
    try:
        if getattr(_worker, "command", None) != task.command:
            _worker.deployment, _worker.command = (
                Deployment(task.config, waits_out_outages=True),
                task.command,
            )
        deployment: Deployment = _worker.deployment
        with patiently(None, deployment.outage_seconds, deployment.connect) as session:
            entity = deployment.registry.entity(task.entity_name, session)
            if entity.definition.hash != task.definition:
                raise ToolkitError(
                    f"A worker has other Python for {entity.name} than this command started with."
                )
            yield deployment, session, entity
    except ToolkitError as error:
        # The subclasses take arguments that pickling would not pass.
        kind = next((kind for kind in (Outage, ConfigError) if isinstance(error, kind)), ToolkitError)
        raise kind(str(error)) from None


def _start_worker() -> None:
    relax_garbage_collection()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    if parent:
        parent.join()
        os._exit(1)
