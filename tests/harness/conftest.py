from textwrap import dedent

import pytest

from tests.support.porting import ported_script
from tests.support.shop import SHOP_CONFIG, SHOP_SQL
from toolkit.harness.checker.history import History
from toolkit.harness.running.catalogue import find_scenario
from toolkit.harness.running.runner import run_scenario
from toolkit.harness.subject.subjects import own_subject
from toolkit.harness.world import Options


@pytest.fixture
def user_files(tmp_path):
    """A directory with the shop's toolkit.toml and dump.sql. A test may write over either."""
    (tmp_path / "toolkit.toml").write_text(SHOP_CONFIG.replace('"$', '"'))
    (tmp_path / "dump.sql").write_text(SHOP_SQL)
    return tmp_path


@pytest.fixture
def story(user_files):
    """Makes a scenario file from the body of its `run`."""

    def write(body):
        path = user_files / "my_story.py"
        path.write_text("def run(world):\n    " + dedent(body).strip().replace("\n", "\n    "))
        return str(path)

    return write


@pytest.fixture
def play(stack, user_files):
    def run(name_or_path, **options):
        dump = user_files / "dump.sql"
        if stack.database.flavour == "postgresql":
            script, dump = dump.read_text(), user_files / "ported.sql"
            dump.write_text(";\n".join(ported_script(script)))
        subject = own_subject(user_files / "toolkit.toml", [dump])
        return run_scenario(stack, subject, find_scenario(name_or_path), Options(**options), 1, History())

    return run
