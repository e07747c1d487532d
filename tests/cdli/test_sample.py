"""The generated sample."""

import subprocess
import sys
from collections import Counter

import pytest

from tests.cdli.support import SAMPLE, indexed, use_profile
from toolkit.documents.model.tree import routes


def test_a_seed_decides_the_rows():
    assert list(SAMPLE.generate(300, 1)) == list(SAMPLE.generate(300, 1)) != list(SAMPLE.generate(300, 2))


def test_it_is_skewed_and_comes_in_bounded_batches():
    batches = [batch["artifacts"] for batch in SAMPLE.generate(10_000, 1) if "artifacts" in batch]
    assert max(map(len, batches)) <= 2000
    sites = Counter(row["provenience_id"] for batch in batches for row in batch)
    assert sites.total() == 10_000
    assert 0.25 < sites.most_common(1)[0][1] / 10_000 < 0.5


@pytest.mark.mysql_only
@pytest.mark.slow
def test_a_small_sample_keeps_its_foreign_keys_takes_every_route_and_fills_the_mapping(project):
    SAMPLE.load(project.stack.database, project.name, 200, 7)
    use_profile(project)
    project.init()
    reports = project.backfill()
    assert [report.failed for report in reports.values()] == [0] * 5

    keys = project.sql(
        "SELECT table_name, column_name, referenced_table_name FROM information_schema.key_column_usage "
        "WHERE table_schema = DATABASE() AND referenced_table_name IS NOT NULL"
    )
    assert keys
    for table, column, referenced in keys:
        assert project.sql(f"SELECT * FROM {table} WHERE {column} NOT IN (SELECT id FROM {referenced})") == []

    session = project.session()
    (artifact,) = project.deployment().registry.entities(session, ["artifact"])
    for route in routes(artifact.root):
        assert project.sql(f"{_rows_along(route)} LIMIT 1"), [node.table.name for node in route]

    # The mapping is not dynamic, so a field that it misspells would be stored and never found.
    fields = {
        name for (index, _), document in indexed(project).items() if index == "artifacts" for name in document
    }
    (mapping,) = project.http("GET", f"/{project.index('artifacts')}/_mapping").values()
    mapped = set(mapping["mappings"]["properties"])
    assert fields <= mapped
    assert mapped - fields <= {column.name for column in artifact.root.fields}


def _rows_along(route):
    select = "SELECT 1 FROM artifacts n0"
    for depth, node in enumerate(route[1:], 1):
        (parent,), (child,) = node.join.parent, node.join.child
        rows = f"SELECT * FROM {node.table.sql} WHERE {node.where_sql() or 'TRUE'}"
        select += f" JOIN ({rows}) n{depth} ON n{depth - 1}.{parent.sql} = n{depth}.{child.sql}"
    return select


def test_it_loads_from_the_command_line_into_an_empty_database_only(project):
    command = [sys.executable, "-m", "toolkit.harness.sample", project.database_url, "--size", "50"]
    first, second = (subprocess.run(command, capture_output=True, text=True) for _ in range(2))
    assert (first.returncode, second.returncode) == (0, 2)
    assert "already has tables" in second.stderr
    assert project.value("SELECT COUNT(*) FROM artifacts") == 50
