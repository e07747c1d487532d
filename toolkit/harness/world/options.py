"""What the command line says about every scenario of a run."""

from collections.abc import Sequence
from dataclasses import dataclass

from toolkit.harness import TOOLKIT


@dataclass(frozen=True)
class Options:
    worker: Sequence[str] | None = None
    """The user's own command, in place of `toolkit poll`."""
    duration: float = 15
    patience: float = 60
    writer: Sequence[str] | None = None
    """The user's own program, for `own-writes`."""

    @property
    def worker_command(self) -> Sequence[str]:
        return self.worker or (*TOOLKIT, "poll")
