"""Scenarios are files: the bundled ones, found by name, and anyone's, given by path."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from toolkit.bundled import SCENARIOS_DIR
from toolkit.errors import ConfigError, describe, did_you_mean
from toolkit.harness.subject.usercode import load_file
from toolkit.harness.world import Needs, World


@dataclass(frozen=True)
class Scenario:
    name: str
    summary: str
    path: Path
    run: Callable[[World], None]
    settings: Mapping[str, Any]
    needs: Needs = field(default_factory=Needs)


def bundled_scenarios() -> list[Scenario]:
    return list(map(_load, _bundled_paths().values()))


def find_scenario(name_or_path: str) -> Scenario:
    if name_or_path.endswith(".py"):
        return _load(Path(name_or_path))
    paths = _bundled_paths()
    if name_or_path not in paths:
        raise ConfigError(f"There is no scenario {name_or_path!r}. {did_you_mean(name_or_path, paths)}")
    return _load(paths[name_or_path])


def _bundled_paths() -> dict[str, Path]:
    return {_name(path): path for path in sorted(SCENARIOS_DIR.glob("[!_]*.py"))}


def _name(path: Path) -> str:
    return path.stem.replace("_", "-")


def _load(path: Path) -> Scenario:
    try:
        module = load_file(path, f"scenario_{path.stem}")
    except Exception as error:
        raise ConfigError(f"Cannot load the scenario {path}: {describe(error)}") from None
    run = getattr(module, "run", None)
    if not callable(run):
        raise ConfigError(f"{path} needs a function `run(world)`.")
    summary = (inspect.getdoc(run) or "").partition("\n")[0]
    return Scenario(
        _name(path), summary, path, run, getattr(module, "SETTINGS", {}), getattr(module, "NEEDS", Needs())
    )
