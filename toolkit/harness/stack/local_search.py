"""A search engine as a local process: OpenSearch from conda-forge, or Elasticsearch."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import toolkit.harness.stack.elasticsearch as elasticsearch
from toolkit.errors import ConfigError, did_you_mean
from toolkit.harness.stack.cache import cached
from toolkit.harness.stack.conda_forge import install_from_conda_forge
from toolkit.harness.stack.killable import Killable
from toolkit.harness.stack.local_process import LOOPBACK, hand_to_nobody, local_process, reserved_port
from toolkit.harness.stack.maven import unzip_from_maven
from toolkit.harness.stack.servers import SearchServer, probe_search
from toolkit.harness.stack.tether import scratch_directory

DEFAULT_VERSION = "3.5"
ENGINES = {"opensearch": ("2.19", DEFAULT_VERSION), "elasticsearch": (elasticsearch.VERSION,)}
VERSIONS = tuple(version for versions in ENGINES.values() for version in versions)
# A plugin fits one build alone.
_BUILDS = {"2.19": "2.19.1", "3.5": "3.5.0"}
_KNN_SHA256 = {
    "2.19": "eab8c9818865bc035212eab5068cdacae164baa09d4c152f49b736d6f6b0e85c",
    "3.5": "99fdf3ac9ef95974e276298b83a58532bf21ba13bd5fd96a4b59465b7e613309",
}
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


def checked_version(version: str | None, engine: str | None = None) -> str:
    """A version alone says which engine is meant."""
    if engine is not None and engine not in ENGINES:
        raise ConfigError(f"Unknown engine {engine!r}. {did_you_mean(engine, ENGINES)}")
    known = ENGINES[engine] if engine else VERSIONS
    if version is not None and version not in known:
        raise ConfigError(f"Unknown search version {version!r}. {did_you_mean(version, known)}")
    return version or ENGINES[engine or "opensearch"][-1]


@contextmanager
def local_search(
    version: str | None = None,
    settings: Mapping[str, object] | None = None,
    jvm_options: Sequence[str] | None = None,
    *,
    vectors: bool = False,
) -> Iterator[SearchServer]:
    """An empty node. `settings` go into its config file; `jvm_options` replace `QUICK_START_JVM`."""
    with launch_search(version, settings, jvm_options, vectors=vectors) as node:
        yield node.ready()


@contextmanager
def launch_search(
    version: str | None,
    settings: Mapping[str, object] | None = None,
    jvm_options: Sequence[str] | None = None,
    *,
    vectors: bool = False,
) -> Iterator[Killable[SearchServer]]:
    version = checked_version(version)
    jvm_options = QUICK_START_JVM if jvm_options is None else jvm_options
    name = "Elasticsearch" if version == elasticsearch.VERSION else "OpenSearch"
    with scratch_directory(name.lower()) as scratch, reserved_port() as port:
        if version == elasticsearch.VERSION:
            prefix = elasticsearch.installed()
            config = _write_config(scratch.path, name, port, {**elasticsearch.SETTINGS, **(settings or {})})
            command, environment = elasticsearch.command(prefix, config, jvm_options)
        else:
            prefix = cached(f"opensearch-{version}{'-knn' * vectors}", partial(_install, version, vectors))
            config = _write_config(scratch.path, name, port, settings or {})
            command, environment = _opensearch_command(prefix, config, jvm_options), {}
        account = hand_to_nobody(name, scratch.path, prefix)
        launch = partial(
            local_process, name, command, scratch, env={"LC_ALL": "C.UTF-8", **environment}, **account
        )
        with Killable(launch, partial(probe_search, LOOPBACK, port)) as node:
            yield node


def _opensearch_command(prefix: Path, config: Path, jvm_options: Sequence[str]) -> list[str | Path]:
    home = prefix / HOME
    return [
        prefix / "lib/jvm/bin/java",
        *LAUNCHER_JVM,
        *jvm_options,
        # Version 3 needs these classes, but not the agent, which confines plugins and adds 1.3 s.
        *(f"-Xbootclasspath/a:{jar}" for jar in home.glob("agent/opensearch-agent-bootstrap-*.jar")),
        f"-Djava.io.tmpdir={config.parent}",
        f"-Dopensearch.path.home={home}",
        f"-Dopensearch.path.conf={config}",
        "-cp",
        home / "lib/*",
        "org.opensearch.bootstrap.OpenSearch",
    ]


def _install(version: str, vectors: bool, prefix: Path) -> None:
    # Left alone, the solver pairs OpenSearch 2.19 with a Java that is too new for it.
    install_from_conda_forge([f"opensearch {_BUILDS[version]}.*", "openjdk 21.*"], prefix)
    (prefix / HOME / "plugins").mkdir(exist_ok=True)
    kept = MODULES | {"transport-grpc"} if vectors else MODULES
    for module in (prefix / HOME / "modules").iterdir():
        if module.name not in kept:
            shutil.rmtree(module)
    if vectors:
        artifact = f"org.opensearch.plugin:opensearch-knn:{_BUILDS[version]}.0"
        unzip_from_maven(artifact, _KNN_SHA256[version], prefix / HOME / "plugins/opensearch-knn")


def _write_config(directory: Path, name: str, port: int, settings: Mapping[str, object]) -> Path:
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
    (config / f"{name.lower()}.yml").write_text(json.dumps({**SETTINGS, **placement, **settings}))
    return config
