from pathlib import Path

import pymysql
import pytest

from toolkit.harness.stack.docker_engine import engine_problem

DOCKER_PROBLEM = engine_problem()
DOCKER = pytest.param("docker", marks=pytest.mark.skipif(bool(DOCKER_PROBLEM), reason=str(DOCKER_PROBLEM)))
needs_proc = pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="reads Linux's /proc")


def value(connection: pymysql.Connection, statement: str) -> object:
    with connection.cursor() as cursor:
        cursor.execute(statement)
        row = cursor.fetchone()
    return row[0] if row else None


def _status(pid: int) -> list[str]:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except FileNotFoundError, ProcessLookupError:
        return ["X", "0"]


def state(pid: int) -> str:
    return _status(pid)[0]


def running(pids: list[int]) -> list[int]:
    return [pid for pid in pids if state(pid) not in "XZ"]


def descendants(ancestor: int) -> list[int]:
    parents = {int(path.name): int(_status(int(path.name))[1]) for path in Path("/proc").glob("[0-9]*")}
    found = [ancestor]
    for parent in found:
        found.extend(pid for pid in parents if parents[pid] == parent)
    return found[1:]
