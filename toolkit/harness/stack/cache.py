"""Programs that are fetched once and kept."""

import os
import shutil
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import platformdirs
from filelock import FileLock

from toolkit.errors import ToolkitError

APPLICATION = "reindex-toolkit"
COMPLETE = ".complete"


def cache_directory() -> Path:
    chosen = os.environ.get("TOOLKIT_CACHE_DIR")
    if chosen:
        return Path(chosen).resolve()
    # OpenSearch refuses to run as root, and the user it runs as instead cannot enter root's home.
    if os.geteuid() == 0:
        return platformdirs.site_cache_path(APPLICATION)
    return platformdirs.user_cache_path(APPLICATION)


def is_cached(name: str) -> bool:
    return (cache_directory() / name / COMPLETE).exists()


def cached(name: str, install: Callable[[Path], None], *, doing: str = "Downloading") -> Path:
    """The directory that `install` fills, once for all processes. An interrupted install is redone."""
    cache = cache_directory()
    target = cache / name
    try:
        if is_cached(name):
            return target
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / f"{name}.lock"):
            if not is_cached(name):
                print(f"{doing} {name} into {cache} (first run only)", file=sys.stderr, flush=True)
                shutil.rmtree(target, ignore_errors=True)
                target.mkdir()
                install(target)
                if os.geteuid() == 0:
                    _let_everyone_read([cache, target, *target.rglob("*")])
                (target / COMPLETE).touch()
    except OSError as error:
        raise ToolkitError(
            f"Could not install {name}: {error}. Set TOOLKIT_CACHE_DIR to a writable directory."
        ) from error
    return target


def _let_everyone_read(paths: Sequence[Path]) -> None:
    for path in paths:
        if not path.is_symlink():
            mode = path.stat().st_mode
            path.chmod(mode | (0o555 if mode & 0o100 else 0o444))
