"""A database as a local process: MariaDB from the machine, or MySQL or PostgreSQL from conda-forge."""

import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from toolkit.errors import ConfigError, ToolkitError, did_you_mean
from toolkit.harness.stack.cache import cached
from toolkit.harness.stack.conda_forge import install_from_conda_forge
from toolkit.harness.stack.killable import Killable
from toolkit.harness.stack.local_process import LOOPBACK, local_process, reserved_port
from toolkit.harness.stack.postgresql import launch_postgresql
from toolkit.harness.stack.servers import DATABASE_NAMES, DatabaseServer, probe_database
from toolkit.harness.stack.startup import failure
from toolkit.harness.stack.tether import scratch_directory

ADMIN_USER = "toolkit"
MYSQL_VERSION = "8.4"


@dataclass(frozen=True)
class Programs:
    """Commands that fill a data directory, with no passwordless account in it, and that serve it."""

    initialise: list[str]
    serve: list[str]


def check_flavour(flavour: str) -> None:
    known = ["auto", *DATABASE_NAMES]
    if flavour not in known:
        raise ConfigError(f"Unknown database {flavour!r}. {did_you_mean(flavour, known)}")


@contextmanager
def local_database(flavour: str = "auto", arguments: Sequence[str] = ()) -> Iterator[DatabaseServer]:
    """An empty server. `arguments` come last on its command line, so they override the defaults."""
    with launch_database(flavour, arguments) as server:
        yield server.ready()


def has_mariadb() -> bool:
    return _find("mariadbd") is not None


def launch_database(
    flavour: str, arguments: Sequence[str] = ()
) -> AbstractContextManager[Killable[DatabaseServer]]:
    check_flavour(flavour)
    return launch_postgresql(arguments) if flavour == "postgresql" else _launch_mysql(flavour, arguments)


@contextmanager
def _launch_mysql(flavour: str, arguments: Sequence[str]) -> Iterator[Killable[DatabaseServer]]:
    if flavour == "auto":
        flavour = "mariadb" if has_mariadb() else "mysql"
    name = DATABASE_NAMES[flavour]
    programs = _mariadb() if flavour == "mariadb" else _mysql()
    password = secrets.token_hex(16)

    with scratch_directory(flavour) as scratch, reserved_port() as port:
        # Relative to the scratch directory, as MariaDB's install script splits a path at its spaces.
        initialise = [*programs.initialise, "--datadir=./data", *filter(_is_fixed_at_creation, arguments)]
        with local_process(name, initialise, scratch) as initialiser:
            if initialiser.process.wait() != 0:
                raise failure(f"{name} could not create its data directory", initialiser.log())
        accounts = scratch.path / "accounts.sql"
        accounts.write_text(
            f"CREATE USER IF NOT EXISTS '{ADMIN_USER}'@'%' IDENTIFIED BY '{password}';\n"
            f"GRANT ALL ON *.* TO '{ADMIN_USER}'@'%' WITH GRANT OPTION;\n"
        )
        command = [
            *programs.serve,
            f"--datadir={scratch.path / 'data'}",
            f"--tmpdir={scratch.path}",
            f"--secure-file-priv={scratch.path}",
            f"--init-file={accounts}",
            f"--bind-address={LOOPBACK}",
            f"--port={port}",
            "--socket=server.sock",  # Relative, as a socket's path is limited to about 100 bytes.
            "--pid-file=server.pid",
            "--character-set-server=utf8mb4",
            "--max-connections=500",
            *arguments,
        ]
        probe = partial(probe_database, LOOPBACK, port, flavour, ADMIN_USER, password)
        with Killable(partial(local_process, name, command, scratch), probe) as server:
            yield server


def _is_fixed_at_creation(argument: str) -> bool:
    return argument.startswith("--lower-case-table-names")


def _find(program: str) -> str | None:
    return shutil.which(program, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/usr/libexec"]))


def _server(program: str | Path) -> list[str]:
    return [str(program), "--no-defaults", *(["--user=root"] if os.geteuid() == 0 else [])]


def _mariadb() -> Programs:
    server, installer = _find("mariadbd"), _find("mariadb-install-db")
    if not server or not installer:
        raise ToolkitError("MariaDB is not installed. Install mariadb-server, or choose mysql.")
    return Programs(
        initialise=[
            installer,
            "--no-defaults",
            "--auth-root-authentication-method=socket",
            "--skip-test-db",
            "--skip-name-resolve",
            "--tmpdir=.",
        ],
        serve=_server(server),
    )


def _mysql() -> Programs:
    install = partial(install_from_conda_forge, [f"mysql-server {MYSQL_VERSION}.*"])
    server = _server(cached(f"mysql-{MYSQL_VERSION}", install) / "bin/mysqld")
    return Programs(
        initialise=[*server, "--initialize"],
        # conda-forge's build defaults to utf8mb3; this is the collation of Oracle's.
        serve=[*server, "--loose-mysqlx=OFF", "--collation-server=utf8mb4_0900_ai_ci"],
    )
