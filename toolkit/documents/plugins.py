"""Load the user's Python: `module:name` or `path/to/file.py:name`, beside the config."""

import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from toolkit.errors import BrokenEntity, describe, did_you_mean


@dataclass(frozen=True)
class Plugin:
    call: Callable[..., Any]
    source: bytes
    """The module as it was loaded, which is part of an entity's definition."""


def load_plugin(reference: str, base_dir: Path, place: str) -> Plugin:
    location, _, name = reference.rpartition(":")
    if not location:
        raise BrokenEntity(f'{place}: write it as "module:function", not {reference!r}.')
    if str(base_dir) not in sys.path:
        sys.path.insert(0, str(base_dir))
    try:
        module, source = _run_module(location, base_dir)
    except (Exception, SystemExit) as error:
        raise BrokenEntity(f"{place}: cannot load {location}: {describe(error)}.") from None
    if not callable(function := getattr(module, name, None)):
        callables = [key for key, value in vars(module).items() if callable(value)]
        raise BrokenEntity(f"{place}: {location} has no function {name!r}. {did_you_mean(name, callables)}")
    return Plugin(function, source)


def _run_module(location: str, base_dir: Path) -> tuple[ModuleType, bytes]:
    """Runs the source afresh, so that a poller that reloads its config gets the code that is there now."""
    importlib.invalidate_caches()
    beside = base_dir / (location if location.endswith(".py") else location.replace(".", "/") + ".py")
    name = beside.stem if location.endswith(".py") else location
    # The file beside the config comes first even when its name is that of a module already imported.
    spec = importlib.util.spec_from_file_location(name, beside) if beside.exists() else None
    spec = spec or importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(f"there is no such module in {base_dir} or on the Python path")
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    source = Path(spec.origin).read_bytes()
    exec(compile(source, spec.origin, "exec"), vars(module))
    return module, source
