"""Find and read the user's Python, and every module of the user's own that it imports, without running any."""

import ast
import importlib
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterator
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import NamedTuple

_LIBRARY_DIRECTORIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


class Source(NamedTuple):
    name: str
    path: Path
    text: bytes


class Program(NamedTuple):
    entry: Source
    imports: dict[str, Source]
    """The user's own modules that the entry can reach. Installed libraries are not among them."""


class Sources:
    """Each file is read once, so that all of a process's entities run the code of one moment."""

    def __init__(self, base_dir: Path) -> None:
        self.base_dir = base_dir
        self._texts: dict[Path, bytes] = {}
        self._stamps: dict[Path, object] = {}

    def program(self, location: str) -> Program:
        """`location` is a module's name or a file's path."""
        importlib.invalidate_caches()
        entry = self._entry(location)
        own_package = None if location.endswith(".py") else location.partition(".")[0]
        imports: dict[str, Source] = {}
        seen, unread = {entry.name}, [entry]
        while unread:
            for name in set(_imported_names(unread.pop())) - seen:
                seen.add(name)
                path = self._source_path(name)
                if path and (name.partition(".")[0] == own_package or not _is_library(name, path)):
                    imports[name] = self._read(name, path)
                    unread.append(imports[name])
        return Program(entry, imports)

    def have_changed(self) -> bool:
        """Whether a file that has been read is now different, or gone."""
        try:
            touched = (path for path, stamp in self._stamps.copy().items() if _stamp(path) != stamp)
            return any(path.read_bytes() != self._texts[path] for path in touched)
        except OSError:
            return True

    def _entry(self, location: str) -> Source:
        is_file = location.endswith(".py")
        beside = self.base_dir / (location if is_file else location.replace(".", "/") + ".py")
        name = beside.stem if is_file else location
        # The file beside the config comes first even when its name is that of a module already imported.
        path = beside if beside.exists() else self._source_path(name)
        if path is None:
            raise ModuleNotFoundError(f"there is no such module in {self.base_dir} or on the Python path")
        return self._read(name, path)

    def _read(self, name: str, path: Path) -> Source:
        if path not in self._texts:
            stamp = _stamp(path)
            self._texts[path] = path.read_bytes()
            self._stamps[path] = stamp
        return Source(name, path, self._texts[path])

    def _source_path(self, name: str) -> Path | None:
        top, *below = name.split(".")
        spec = PathFinder.find_spec(top, [str(self.base_dir)])
        if spec is None or spec.origin is None:
            spec = _installed_spec(top) or spec
        for part in below:
            if spec is None or not spec.submodule_search_locations:
                return None
            # By its last part alone, or the finder would look for its parent among the imported modules.
            spec = PathFinder.find_spec(part, list(spec.submodule_search_locations))
        return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


def _stamp(path: Path) -> object:
    status = path.stat()
    return status.st_ino, status.st_ctime_ns, status.st_size


def _installed_spec(top: str) -> ModuleSpec | None:
    return None if top == "__main__" else importlib.util.find_spec(top)


def _is_library(name: str, path: Path) -> bool:
    top = name.partition(".")[0]
    if top == "toolkit" or top in sys.stdlib_module_names:
        return True
    return any(path.is_relative_to(directory) for directory in _LIBRARY_DIRECTORIES)


def _imported_names(source: Source) -> Iterator[str]:
    """Every name that might be a module, with its parents. Imports inside functions count too."""
    package = source.name if source.path.name == "__init__.py" else source.name.rpartition(".")[0]
    names: list[str] = []
    for node in ast.walk(ast.parse(source.text, source.path)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    for name in names:
        parts = name.split(".")
        yield from (".".join(parts[:length]) for length in range(1, len(parts) + 1))
