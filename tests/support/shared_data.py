"""Public data sets, which are kept outside the project."""

import os
from pathlib import Path

import pytest

DATA_DIR = Path(os.environ.get("TOOLKIT_TEST_DATA", Path(__file__).parents[3] / "shared" / "data"))


def data_file(name):
    if not (path := DATA_DIR / name).exists():
        pytest.skip(f"The data set {name} is not in {DATA_DIR}; set TOOLKIT_TEST_DATA.")
    return path


def chinook_script():
    """Without its own CREATE DATABASE and USE, so that it loads into any database."""
    return data_file("chinook/chinook.sql").read_text(encoding="utf-8-sig").partition("USE `Chinook`;")[2]
