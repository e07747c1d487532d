"""OpenSearch from conda-forge."""

import json
import os
import pwd
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from toolkit.errors import ConfigError, ToolkitError, did_you_mean
from toolkit.harness.stack.cache import cached
from toolkit.harness.stack.conda_forge import install_from_conda_forge
from toolkit.harness.stack.killable import Killable
from toolkit.harness.stack.local_process import LOOPBACK, local_process, reserved_port
from toolkit.harness.stack.servers import SearchServer, probe_search
from toolkit.harness.stack.tether import scratch_directory

DEFAULT_VERSION = "3.5"
VERSIONS = ("2.19", DEFAULT_VERSION)
HOME = "libexec/opensearch"

SETTINGS = {
    "discovery.type": "single-node",
    # A nearly full disk would otherwise block every write.
    "cluster.routing.allocation.disk.threshold_enabled": "false",
}
QUICK_START_JVM = (
    "-Xms512m",
    "-Xmx512m",
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    # Checking the engine's own classes as they load only slows its start.
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
)
FULL_SPEED_JVM = ("-Xms2g", "-Xmx2g", "-XX:+UseG1GC", "--add-modules=jdk.incubator.vector")

# What OpenSearch's launcher would add; calling Java directly saves the two extra JVMs that it starts.
LAUNCHER_JVM = (
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:-UsePerfData",  # Its file would be left in /tmp.
    "-Dfile.encoding=UTF-8",
    "-Djava.awt.headless=true",
    "-Djava.locale.providers=SPI,CLDR",
    "-Djava.security.manager=allow",
    "-Dio.netty.noUnsafe=true",
    "-Dio.netty.noKeySetOptimization=true",
    "-Dio.netty.recycler.maxCapacityPerThread=0",
    "-Dio.netty.allocator.numDirectArenas=0",
    "-Dlog4j.shutdownHookEnabled=false",
    "-Dlog4j2.disable.jmx=true",
    "-Dopensearch.distribution.type=tar",
)

# Those that a mapping, an index setting or a query is likely to need. The rest only slow the start.
MODULES = {
    "analysis-common",
    "geo",
    "ingest-common",
    "lang-mustache",
    "lang-painless",
    "mapper-extras",
    "parent-join",
    "percolator",
    "reindex",
    "transport-netty4",
}

LOGGING = """\
appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %p %c{1}: %m%n
rootLogger.level = warn
rootLogger.appenderRef.console.ref = console
"""


def checked_version(version: str | None) -> str:
    if version is not None and version not in VERSIONS:
        raise ConfigError(f"Unknown OpenSearch version {version!r}. {did_you_mean(version, VERSIONS)}")
    return version or DEFAULT_VERSION


@contextmanager
def local_search(
    version: str | None = None,
    settings: Mapping[str, object] | None = None,
    jvm_options: Sequence[str] | None = None,
) -> Iterator[SearchServer]:
    """An empty node. `settings` go into its opensearch.yml; `jvm_options` replace `QUICK_START_JVM`."""
    with launch_search(version, settings, jvm_options) as node:
        yield node.ready()


@contextmanager
def launch_search(
    version: str | None,
    settings: Mapping[str, object] | None = None,
    jvm_options: Sequence[str] | None = None,
) -> Iterator[Killable[SearchServer]]:
    version = checked_version(version)
    prefix = cached(f"opensearch-{version}", partial(_install, version))
    home = prefix / HOME
    with scratch_directory("opensearch") as scratch, reserved_port() as port:
        config = _write_config(scratch.path, port, settings or {})
        command: list[str | Path] = [
            prefix / "lib/jvm/bin/java",
            *LAUNCHER_JVM,
            *(QUICK_START_JVM if jvm_options is None else jvm_options),
            # Version 3 needs these classes, but not the agent, which confines plugins and adds 1.3 s.
            *(f"-Xbootclasspath/a:{jar}" for jar in home.glob("agent/opensearch-agent-bootstrap-*.jar")),
            f"-Djava.io.tmpdir={scratch.path}",
            f"-Dopensearch.path.home={home}",
            f"-Dopensearch.path.conf={config}",
            "-cp",
            home / "lib/*",
            "org.opensearch.bootstrap.OpenSearch",
        ]
        account = _hand_to_nobody(scratch.path, prefix) if os.geteuid() == 0 else {}
        launch = partial(local_process, "OpenSearch", command, scratch, env={"LC_ALL": "C.UTF-8"}, **account)
        with Killable(launch, partial(probe_search, LOOPBACK, port)) as node:
            yield node


def _install(version: str, prefix: Path) -> None:
    # Left alone, the solver pairs OpenSearch 2.19 with a Java that is too new for it.
    install_from_conda_forge([f"opensearch {version}.*", "openjdk 21.*"], prefix)
    (prefix / HOME / "plugins").mkdir(exist_ok=True)
    for module in (prefix / HOME / "modules").iterdir():
        if module.name not in MODULES:
            shutil.rmtree(module)


def _write_config(directory: Path, port: int, settings: Mapping[str, object]) -> Path:
    config = directory / "config"
    config.mkdir()
    (config / "log4j2.properties").write_text(LOGGING)
    placement = {
        "node.name": "toolkit",
        "network.host": LOOPBACK,
        "http.port": port,
        "transport.port": 0,
        "path.data": str(directory / "data"),
        "path.logs": str(directory / "logs"),
    }
    (config / "opensearch.yml").write_text(json.dumps({**SETTINGS, **placement, **settings}))
    return config


def _hand_to_nobody(directory: Path, prefix: Path) -> dict[str, Any]:
    """OpenSearch refuses to run as root. Returns the `Popen` options that run it as nobody."""
    for variable, needed in {"TOOLKIT_CACHE_DIR": prefix, "TMPDIR": directory}.items():
        closed = [parent for parent in needed.parents if not parent.stat().st_mode & 0o001]
        if closed:
            raise ToolkitError(
                f"OpenSearch refuses to run as root, and no other user can enter {closed[-1]}. "
                f"Set {variable} to a directory outside it."
            )
    nobody = pwd.getpwnam("nobody")
    for path in [*directory.rglob("*"), directory]:
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
