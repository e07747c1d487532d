"""Run the user's Python, `module:name` or `path/to/file.py:name`, exactly as it was read."""

import importlib.util
import sys
from collections.abc import Callable
from functools import cached_property
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import CodeType
from typing import Any

from toolkit.documents.usercode.sources import Source, Sources
from toolkit.errors import BrokenEntity, describe, did_you_mean


class Plugin:
    """Its source is read at once, and run when it is first needed."""

    def __init__(self, reference: str, sources: Sources, place: str) -> None:
        self._location, _, self._name = reference.rpartition(":")
        self._base_dir = sources.base_dir
        self._place = place
        if not self._location:
            raise BrokenEntity(f'{place}: write it as "module:function", not {reference!r}.')
        try:
            self.program = sources.program(self._location)
        except Exception as error:
            raise self._cannot_load(error) from None

    @cached_property
    def call(self) -> Callable[..., Any]:
        if str(self._base_dir) not in sys.path:
            sys.path.insert(0, str(self._base_dir))
        _FINDER.serve(self.program.imports)
        entry = self.program.entry
        module = importlib.util.module_from_spec(_spec(entry))
        sys.modules.setdefault(entry.name, module)
        try:
            _Loader(entry).exec_module(module)
        except (Exception, SystemExit) as error:
            raise self._cannot_load(error) from None
        function: Callable[..., Any] | None = getattr(module, self._name, None)
        if not callable(function):
            callables = [key for key, value in vars(module).items() if callable(value)]
            hint = did_you_mean(self._name, callables)
            raise BrokenEntity(f"{self._place}: {self._location} has no function {self._name!r}. {hint}")
        return function

    def _cannot_load(self, error: BaseException) -> BrokenEntity:
        return BrokenEntity(f"{self._place}: cannot load {self._location}: {describe(error)}.")


class _Loader(SourceFileLoader):
    def __init__(self, source: Source) -> None:
        super().__init__(source.name, str(source.path))
        self._text = source.text

    def get_code(self, fullname: str) -> CodeType:
        return compile(self._text, self.path, "exec", dont_inherit=True)


class _Finder:
    """Gives an import the source that was hashed, even if it runs hours later and the file has changed."""

    def __init__(self) -> None:
        self._sources: dict[str, Source] = {}

    def serve(self, sources: dict[str, Source]) -> None:
        if any(self._sources.get(name, source) != source for name, source in sources.items()):
            # Another config in this process has modules of the same names.
            for name in self._sources:
                sys.modules.pop(name, None)
        self._sources |= sources
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return _spec(self._sources[name]) if name in self._sources else None


def _spec(source: Source) -> ModuleSpec:
    spec = importlib.util.spec_from_file_location(source.name, source.path, loader=_Loader(source))
    assert spec, "a spec with a loader is always made"
    return spec


_FINDER = _Finder()
