"""PostgreSQL from conda-forge, and its clients."""

import os
import secrets
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from toolkit.errors import ConfigError
from toolkit.harness.stack.cache import cached
from toolkit.harness.stack.conda_forge import install_from_conda_forge
from toolkit.harness.stack.killable import Killable
from toolkit.harness.stack.local_process import LOOPBACK, hand_to_nobody, local_process, reserved_port
from toolkit.harness.stack.servers import DatabaseServer, probe_database
from toolkit.harness.stack.startup import failure
from toolkit.harness.stack.tether import scratch_directory

SUPERUSER = "postgres"
VERSION_VARIABLE = "TOOLKIT_POSTGRESQL_VERSION"
_NEWEST = "18"
_NAME = "PostgreSQL"
_SETTINGS = [
    f"--listen_addresses={LOOPBACK}",
    "--unix_socket_directories=",
    "--max_connections=300",
    # This leaves nothing outside the data directory when the server is killed.
    "--dynamic_shared_memory_type=mmap",
]


@contextmanager
def launch_postgresql(
    arguments: Sequence[str] = (), standby_of: DatabaseServer | None = None
) -> Iterator[Killable[DatabaseServer]]:
    prefix = _installed(_chosen_version())
    password = standby_of.password if standby_of else secrets.token_hex(16)
    if standby_of:
        source = f"host={standby_of.host} port={standby_of.port} user={SUPERUSER} password={password}"
        filling = ["--dbname", source, "--write-recovery-conf", "--checkpoint=fast"]
    else:
        filling = ["--username", SUPERUSER, "--pwfile=password", "--auth=scram-sha-256", "--locale=C.UTF-8"]
    with scratch_directory("postgresql") as scratch, reserved_port() as port:
        (scratch.path / "password").write_text(password)
        account = hand_to_nobody(_NAME, scratch.path, prefix)
        run = partial(local_process, _NAME, scratch=scratch, env={}, **account)
        program = prefix / "bin" / ("pg_basebackup" if standby_of else "initdb")
        with run(command=[program, "--pgdata=data", "--no-sync", *filling]) as initialiser:
            if initialiser.process.wait() != 0:
                raise failure(f"{_NAME} could not create its data directory", initialiser.log())
        command = [prefix / "bin/postgres", "-Ddata", f"--port={port}", *_SETTINGS, *arguments]
        probe = partial(probe_database, LOOPBACK, port, "postgresql", SUPERUSER, password)
        with Killable(partial(run, command=command), probe) as server:
            yield server


def run_client(program: str, server: DatabaseServer, database: str, script: bytes = b"") -> bytes:
    """psql or pg_dump. Gives what it printed."""
    options = ["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--file=-"] if program == "psql" else []
    address = ["--host", server.host, "--port", str(server.port), "--username", server.user]
    return run_program(program, [*address, *options], script, PGPASSWORD=server.password, PGDATABASE=database)


def run_program(
    program: str, arguments: Sequence[str | Path], given: bytes = b"", **environment: str
) -> bytes:
    # Only the newest can read every archive, and only the server's own writes a dump that it can load again.
    version = _NEWEST if program == "pg_restore" else _chosen_version()
    command = [_installed(version) / "bin" / program, *arguments]
    done = subprocess.run(
        command, input=given, env={"PGCLIENTENCODING": "UTF8", **environment}, capture_output=True
    )
    if done.returncode:
        said = done.stderr.decode(errors="replace").splitlines()
        raise ConfigError(next((line for line in said if "error:" in line.lower()), f"{program} failed."))
    return done.stdout


def _chosen_version() -> str:
    return os.environ.get(VERSION_VARIABLE) or _NEWEST


def _installed(version: str) -> Path:
    return cached(f"postgresql-{version}", partial(install_from_conda_forge, [f"postgresql {version}.*"]))
