"""Real processes, signalled for real."""

import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from toolkit.errors import ConfigError
from toolkit.events import Event
from toolkit.harness.checker.history import History
from toolkit.harness.inside.listening import EVENTS_VARIABLE, heard
from toolkit.harness.stack import tethered


class Process:
    """A command that can be started again and again. Signals reach its children too, as it may be a wrapper."""

    def __init__(
        self,
        name: str,
        command: Sequence[str],
        environment: Mapping[str, str],
        directory: Path,
        history: History,
        before_start: Callable[[], object] = lambda: None,
    ) -> None:
        self.name = name
        self.may_exit = False
        """Unless this is set, a worker that ends by itself fails the scenario."""
        self._command, self._history = command, history
        self._events = directory / f"{name}.events"
        self._environment = {**environment, EVENTS_VARIABLE: str(self._events)}
        self._before_start = before_start
        self._stdout, self._stderr = (directory / f"{name}.{stream}" for stream in ("stdout", "stderr"))
        self._running = ExitStack()
        self._popen: subprocess.Popen[bytes] | None = None

    @property
    def exit_code(self) -> int | None:
        """None unless it has ended by itself."""
        return self._popen.poll() if self._popen else None

    @property
    def is_paused(self) -> bool:
        if self._popen is None or self._popen.returncode is not None:
            return False
        # Without WEXITED, asking about a child that has just ended is an error.
        change = os.waitid(os.P_PID, self._popen.pid, os.WSTOPPED | os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return change is not None and change.si_code == os.CLD_STOPPED

    @property
    def output(self) -> str:
        return self._stdout.read_text(errors="replace")

    @property
    def log(self) -> str:
        return self._stderr.read_text(errors="replace") + self.output

    @property
    def last_words(self) -> str:
        return " ".join(self.log.splitlines()[-2:])[-500:]

    def has_announced(self, event: Event) -> bool:
        """Only a command that the scenario has started is listened to, and not a worker."""
        return bool(heard(self._events, event))

    def includes(self, pid: int) -> bool:
        """Whether that process is this one, or one that it has started."""
        try:
            return self._popen is not None and os.getpgid(pid) == self._group
        except ProcessLookupError:
            return False

    def start(self) -> None:
        is_restart = self._stdout.exists()
        self.close()
        self._before_start()
        with self._stdout.open("ab") as stdout, self._stderr.open("ab") as stderr:
            try:
                self._popen = self._running.enter_context(
                    tethered(self._command, env=self._environment, stdout=stdout, stderr=stderr)
                )
            except OSError as error:
                raise ConfigError(f"Cannot run {self._command[0]}: {error.strerror}.") from None
        self._group = os.getpgid(self._popen.pid)
        if is_restart:
            self._history.record("repair", f"start the {self.name} again")

    def kill(self) -> None:
        self.close()
        self._history.record("fault", f"kill the {self.name} with SIGKILL")

    def pause(self) -> None:
        self._signal(signal.SIGSTOP)
        # The group's leader is the guard that ends it if the runner is killed, so it must stay awake.
        os.kill(self._group, signal.SIGCONT)
        self._history.record("fault", f"pause the {self.name} with SIGSTOP")

    def resume(self) -> None:
        self._signal(signal.SIGCONT)
        self._history.record("repair", f"resume the {self.name}")

    def terminate(self) -> None:
        """Ask it to stop. `exit_code` shows when it has."""
        self.may_exit = True
        self._signal(signal.SIGTERM)
        self._history.record("step", f"stop the {self.name} with SIGTERM")

    def close(self) -> None:
        if self._popen:
            self._running.close()
            self._popen = None
            self._history.logs[self.name] = self.log

    def _signal(self, number: signal.Signals) -> None:
        if self._popen is None:
            raise ProcessLookupError(f"the {self.name} is not running")
        os.killpg(self._group, number)
