from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

from toolkit.poller.loop import Poller, PollOptions
from toolkit.poller.stopping import StopRequest


@contextmanager
def poller_in_a_thread(project, monkeypatch):
    stop = StopRequest()
    # Only the main thread may handle signals.
    monkeypatch.setattr(stop, "listening", nullcontext)
    monkeypatch.setattr("toolkit.poller.loop.StopRequest", lambda: stop)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(Poller(project.deployment(), PollOptions()).run)
        try:
            yield
        finally:
            stop.is_made = True
            running.result()
