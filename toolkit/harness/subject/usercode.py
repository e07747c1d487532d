"""Load Python that a user wrote: a scenario, a transform or a builder."""

import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any


def load_file(path: Path, name: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ImportError(f"{path} is not a Python file")
    module = importlib.util.module_from_spec(spec)
    # A dataclass looks its own module up while it is being defined.
    sys.modules.setdefault(name, module)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def load_reference(reference: str, base_dir: Path) -> Callable[..., Any]:
    """`module:name` or `path/to/file.py:name`, as a config in `base_dir` means it."""
    location, _, name = reference.rpartition(":")
    if str(base_dir) not in sys.path:
        sys.path.insert(0, str(base_dir))
    if location.endswith(".py"):
        module = load_file(base_dir / location, Path(location).stem)
    elif (beside := base_dir / f"{location.replace('.', '/')}.py").exists():
        module = load_file(beside, location)
    else:
        module = importlib.import_module(location)
    function: Callable[..., Any] = getattr(module, name)
    return function
