"""Server builds that are published for Maven, and not on conda-forge."""

import hashlib
import os
import shutil
import zipfile
from functools import partial
from pathlib import Path

from toolkit.errors import ToolkitError
from toolkit.harness.stack.cache import cached
from toolkit.harness.stack.conda_forge import install_from_conda_forge
from toolkit.harness.stack.local_process import local_process
from toolkit.harness.stack.startup import failure
from toolkit.harness.stack.tether import scratch_directory

_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy"


def unzip_from_maven(artifact: str, sha256: str, target: Path) -> None:
    """Maven does the fetching, so that the machine's own mirror and proxy settings apply."""
    program, environment = shutil.which("mvn"), dict(os.environ)
    if program is None:
        prefix = cached("maven", partial(install_from_conda_forge, ["maven 3.*", "openjdk 21.*"]))
        program, environment["JAVA_HOME"] = str(prefix / "bin/mvn"), str(prefix / "lib/jvm")
    with scratch_directory("maven") as scratch:
        command = [
            program,
            "--batch-mode",
            "--quiet",
            _COPY,
            f"-Dartifact={artifact}:zip",
            f"-DoutputDirectory={scratch.path}",
        ]
        with local_process("Maven", command, scratch, env=environment) as maven:
            if maven.process.wait() != 0:
                raise failure(f"Maven could not fetch {artifact}", maven.log())
        (archive,) = scratch.path.glob("*.zip")
        if hashlib.sha256(archive.read_bytes()).hexdigest() != sha256:
            raise ToolkitError(f"What Maven fetched for {artifact} does not have the pinned checksum.")
        with zipfile.ZipFile(archive) as opened:
            opened.extractall(target)
