"""Programs of the machine's that a few tests need. `.ci/run` installs them all."""

import os
import shutil
from pathlib import Path

import pytest


def installed_program(name):
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed.")
    return Path(found)
