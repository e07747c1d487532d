"""The threads that work for the poller.

An entity type waits for no other's job. It has two at most, so that edits go on beside a cascade, and a backlog's
next batch is claimed while the engine works on the last.
"""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Collection
from dataclasses import dataclass

from toolkit.database.session import Database, Session

# Each running job has a connection, and the application needs the server's too.
_MOST_RUNNING = 4
_MOST_FOR_AN_ENTITY_TYPE = 2
_STALLED_AFTER = 0.5
# Waiting for one table keeps hold of the others, and so of anyone who wants to alter them.
_TABLE_WAIT_SECONDS = 2

Reader = Callable[[], Session]
"""Gives a job its connection for building and resolving."""


@dataclass(eq=False)
class Job:
    entity_type: str
    work: Callable[[Reader], None]
    row_ids: Collection[int] = ()
    made_headway: Callable[[], bool] = lambda: False
    has_cascades: bool = False
    is_alone: bool = True
    """No other job of its entity type may begin beside it."""
    started_at: float = 0
    error: BaseException | None = None


class Crew:
    """Only the poller's own thread calls these methods."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.jobs: list[Job] = []
        """Whether running or waiting to."""
        self._waiting: deque[Job] = deque()
        self._ended: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self._spare_sessions: list[Session] = []
        self._spare_lock = threading.Lock()
        self._is_closed = False

    @property
    def busy_since(self) -> float:
        """When the oldest running job began; now, if there is none. Any thread may ask."""
        now = time.monotonic()
        return min((job.started_at or now for job in self.jobs.copy()), default=now)

    def is_free(self, entity_type: str) -> bool:
        return all(job.entity_type != entity_type for job in self.jobs)

    def has_room(self, entity_type: str, *, for_cascades: bool = False) -> bool:
        """Only one job has cascades, so that an edit never waits behind two."""
        own = [job for job in self.jobs if job.entity_type == entity_type]
        is_blocked = any(job.is_alone or (for_cascades and job.has_cascades) for job in own)
        return len(own) < _MOST_FOR_AN_ENTITY_TYPE and not is_blocked

    def give(self, job: Job) -> None:
        self.jobs.append(job)
        self._waiting.append(job)
        self._start_jobs()

    def collect(self, wait: float) -> list[Job]:
        """The jobs that have ended, waiting at most that long for the first."""
        ended = []
        try:
            ended.append(self._ended.get(timeout=min(wait, _STALLED_AFTER / 4) if self._waiting else wait))
            while True:
                ended.append(self._ended.get_nowait())
        except queue.Empty:
            pass
        for job in ended:
            self.jobs.remove(job)
        self._start_jobs()
        return ended

    def close(self) -> None:
        """A job that is still running can settle nothing once the lock's connection is closed."""
        with self._spare_lock:
            self._is_closed = True
            while self._spare_sessions:
                self._spare_sessions.pop().close()

    def _start_jobs(self) -> None:
        """A stalled job gives up its place, so that any number of them leave room for the rest."""
        recently = time.monotonic() - _STALLED_AFTER
        while self._waiting and sum(job.started_at > max(recently, 0) for job in self.jobs) < _MOST_RUNNING:
            job = self._waiting.popleft()
            job.started_at = time.monotonic()
            threading.Thread(target=self._run, args=(job,), name=job.entity_type, daemon=True).start()

    def _run(self, job: Job) -> None:
        with self._spare_lock:
            session = self._spare_sessions.pop() if self._spare_sessions else None

        def reader() -> Session:
            nonlocal session
            if session is None or not session.is_open:
                session = self._database.connect(table_wait=_TABLE_WAIT_SECONDS)
                session.relax_durability()
            return session

        try:
            job.work(reader)
        except BaseException as error:
            job.error = error
        finally:
            if session:
                self._put_back(session)
            self._ended.put(job)

    def _put_back(self, session: Session) -> None:
        with self._spare_lock:
            if not session.is_open:
                # The spare ones have very likely been cut off too.
                while self._spare_sessions:
                    self._spare_sessions.pop().close()
            elif self._is_closed or len(self._spare_sessions) >= _MOST_RUNNING:
                session.close()
            else:
                self._spare_sessions.append(session)
