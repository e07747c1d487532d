"""Lay traps for the worker's transform to step on."""

from dataclasses import dataclass
from pathlib import Path

from toolkit.harness.checker.history import History
from toolkit.harness.inside.tripwire import sprung_file
from toolkit.harness.workload.stamps import Edit


@dataclass(frozen=True)
class Trap:
    edit: Edit
    _files: list[Path]
    _history: History

    @property
    def has_sprung(self) -> bool:
        return any(sprung_file(file).exists() for file in self._files)

    def lift(self) -> None:
        for file in self._files:
            file.unlink()
        self._history.record("repair", "let the build go on")


class Traps:
    """Lay one in the same transaction as its edit, or the worker may get there first."""

    def __init__(self, directory: Path, history: History) -> None:
        self.directory, self._history = directory, history

    def stall(self, edit: Edit) -> Trap:
        return self._lay(edit, "stall", "stall the worker after it has read the edit")

    def fail_build(self, edit: Edit) -> Trap:
        return self._lay(edit, "raise", "make that document's transform raise")

    def kill_worker(self, edit: Edit) -> Trap:
        return self._lay(edit, "kill", "make that document kill whatever builds it")

    def spoil(self, edit: Edit) -> Trap:
        return self._lay(edit, "reject", "give that document a field that the engine rejects")

    def _lay(self, edit: Edit, action: str, description: str) -> Trap:
        files = [self.directory / edit.entity / f"{stamp}.{action}" for stamp in set(edit.stamps.values())]
        for file in files:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.touch()
        self._history.record("fault", description)
        return Trap(edit, files, self._history)
