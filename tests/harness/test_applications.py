"""The harness on the schemas of real applications."""

from pathlib import Path

import pytest

from tests.support.shared_data import data_file
from toolkit.harness.checker.history import History
from toolkit.harness.running.catalogue import find_scenario
from toolkit.harness.running.runner import run_scenario
from toolkit.harness.subject.subjects import own_subject
from toolkit.harness.world import Options


@pytest.mark.parametrize("dump", ["apps/wordpress.sql.gz", "apps/prestashop.sql.gz", "chinook/chinook.sql"])
@pytest.mark.slow
@pytest.mark.mysql_only
def test_every_route_is_reached(stack, dump):
    config = Path(__file__).parents[1] / "language" / "apps" / f"{Path(dump).name.partition('.')[0]}.toml"
    subject = own_subject(config, [data_file(dump)])

    result = run_scenario(stack, subject, find_scenario("every-route"), Options(), 1, History())

    assert result.verdict == "passed", result.reason
    unreached = {table for _, table, *writes in result.history.coverage[0].rows if "yes" not in writes}
    # That table is empty in its dump, so there is no row to copy.
    assert unreached <= {"ps_specific_price"}
