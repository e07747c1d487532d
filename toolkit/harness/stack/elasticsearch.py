"""Elasticsearch, in the cut-down build that Elastic publishes for testing plugins.

It has the real engine and its roles. It lacks `GET /`, `_reindex`, ingest processors, scripts, `unsigned_long`,
API keys, and all token filters and analyzers but the most basic.
"""

from collections.abc import Sequence
from pathlib import Path

from toolkit.harness.stack.cache import cached
from toolkit.harness.stack.conda_forge import install_from_conda_forge
from toolkit.harness.stack.maven import unzip_from_maven

VERSION = "8.19"
SETTINGS = {"xpack.security.enabled": "false"}

_BUILD = f"{VERSION}.21"
_ARTIFACT = f"org.elasticsearch.distribution.integ-test-zip:elasticsearch:{_BUILD}"
_SHA256 = "215d5f3dbf0609a149f6218a9e47b6ae2df34ebbff3c5754e35f15a5e5393c8a"


def installed() -> Path:
    return cached(f"elasticsearch-{VERSION}", _install)


def command(
    prefix: Path, config: Path, jvm_options: Sequence[str]
) -> tuple[list[str | Path], dict[str, str]]:
    """With its environment."""
    # It refuses a config that lies inside its temporary directory.
    temporary = config.with_name("tmp")
    temporary.mkdir()
    (config / "jvm.options").write_text(
        "\n".join([*jvm_options, f"-Djava.io.tmpdir={temporary}", "-XX:-UsePerfData"])
    )
    environment = {
        "PATH": "/usr/bin:/bin",
        "ES_JAVA_HOME": str(prefix / "lib/jvm"),
        "ES_PATH_CONF": str(config),
        "ES_TMPDIR": str(temporary),
        "CLI_JAVA_OPTS": "-XX:TieredStopAtLevel=1 -XX:-UsePerfData",
    }
    return [prefix / f"elasticsearch-{_BUILD}/bin/elasticsearch"], environment


def _install(prefix: Path) -> None:
    install_from_conda_forge(["openjdk 21.*"], prefix)
    unzip_from_maven(_ARTIFACT, _SHA256, prefix)
    # Unzipping loses the modes.
    for script in (prefix / f"elasticsearch-{_BUILD}/bin").iterdir():
        script.chmod(0o755)
