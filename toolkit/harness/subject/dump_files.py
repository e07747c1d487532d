"""The SQL in a dump's file, which may be compressed."""

import bz2
import codecs
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from toolkit.errors import ConfigError
from toolkit.harness.subject.postgresql_dumps import unpacked_archive
from toolkit.harness.subject.sql_script import with_unix_line_ends

_MOST_BYTES = 2**30


def read_dump(path: Path) -> bytes:
    try:
        if archived := unpacked_archive(path):
            return archived
        parts = _unzipped(path) if path.suffix.lower() == ".zip" else [_decompressed(path)]
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise ConfigError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
    if any(part.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) for part in parts):
        raise ConfigError(f"{path} is UTF-16. Dump it again with --result-file, not a shell redirect.")
    return b"\n".join(with_unix_line_ends(part.removeprefix(codecs.BOM_UTF8)) for part in parts)


def _decompressed(path: Path) -> bytes:
    openers: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
    with openers.get(path.suffix.lower(), open)(path, "rb") as file:
        text: bytes = file.read(_MOST_BYTES + 1)
    _refuse_too_large(path, len(text))
    return text


def _unzipped(path: Path) -> list[bytes]:
    """Its .sql files, in the archive's order. macOS adds a hidden twin of each."""
    with zipfile.ZipFile(path) as archive:
        members = [
            member
            for member in archive.infolist()
            if member.filename.lower().endswith(".sql") and not Path(member.filename).name.startswith("._")
        ]
        if not members:
            raise ConfigError(f"{path} holds no .sql file.")
        _refuse_too_large(path, sum(member.file_size for member in members))
        return list(map(archive.read, members))


def _refuse_too_large(path: Path, size: int) -> None:
    if size > _MOST_BYTES:
        raise ConfigError(
            f"{path} holds over 1 GB of SQL. Each scenario loads it, so dump some thousands of rows."
        )
