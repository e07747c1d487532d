"""What docs/other-languages.md says is so."""

import re
from pathlib import Path

import pytest

from tests.cdli.support import CATALOGUE, SAMPLE, differing, indexed, search, use_profile
from tests.support.waiting import wait_until
from toolkit.bundled import SCHEMA_DIR

HOW_TO = (Path(__file__).parents[2] / "docs" / "other-languages.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"```sql\n(.*?)```", HOW_TO, re.DOTALL)
CHANGED_BY_EXAMPLE = {
    "own row": {"artifacts": {2, 3}},
    "child row": {"artifacts": {2, 4}},
    "shared row": {"artifacts": {1, 2}, "publications": {1}},
    "approval": {"artifacts": {1, 7}},
    "translation": {"artifacts": {1, 2}, "periods": {1}},
    "delete": {"artifacts": {1, 4}},
    "delete, two hops away": {"artifacts": {1, 2}, "publications": {1}},
}


@pytest.mark.parametrize(
    ("example", "changed"),
    list(zip(EXAMPLES, CHANGED_BY_EXAMPLE.values(), strict=True)),
    ids=CHANGED_BY_EXAMPLE,
)
def test_each_example_brings_every_index_up_to_date(catalogue, example, changed):
    project = catalogue.project
    before = indexed(project)
    project.script(f"BEGIN; {example} COMMIT")
    project.drain()
    assert project.outbox("status <> 'done'") == []
    assert differing(before, indexed(project)) == changed
    assert catalogue.drift() == {}


@pytest.mark.slow
def test_the_gaps_in_the_present_enqueue_calls_are_real_and_reconcile_mends_them(catalogue):
    project = catalogue.project
    project.script("DELETE FROM authors WHERE id = 2; UPDATE regions SET region = 'Upland' WHERE id = 2")
    project.cascade("artifact", "authors", 2, "delete")
    project.cascade("artifact", "regions", 2)
    project.drain()
    report = project.run_json("reconcile", expect=1)["entities"]
    assert {name: entity["uncovered"] for name, entity in report.items() if entity["uncovered"]} == {
        "artifact": 1,
        "publication": 1,
        "provenience": 1,
    }
    project.run("reconcile", "--repair")
    project.drain()
    assert catalogue.drift() == {}


@pytest.mark.mysql_only
@pytest.mark.slow
def test_taking_over_an_outbox_and_a_concrete_index(project):
    use_profile(project, poller=f'lock_name = "{project.name}_old"')
    SAMPLE.create_tables(project.session())
    project.script(CATALOGUE + (SCHEMA_DIR / "reindex_outbox.sql").read_text())
    project.sql("ALTER TABLE reindex_outbox DROP KEY idx_lane")
    index = project.index("artifacts")
    for artifact in (1, 2, 9):
        project.http("PUT", f"/{index}/_doc/{artifact}", {"designation": "From the old poller"})
    rows = [project.signal("artifact", [artifact]) for artifact in (1, 2, 9)]
    project.sql(f"UPDATE reindex_outbox SET status = 'processing', locked_at = NOW() WHERE id = {rows[1]}")
    old_poller = project.connect()
    project.sql(f"SELECT GET_LOCK('{project.name}_old', 0)", on=old_poller)

    waiting = project.outbox()
    project.run("init")
    assert project.outbox() == waiting
    assert list(project.http("GET", f"/{index}/_alias")[index]["aliases"]) == [f"{index}_writes"]
    findings = project.run_json("reconcile", "--entity", "artifact", expect=1)["entities"]["artifact"][
        "findings"
    ]
    assert any("designation" in finding["fields"] for finding in findings)
    project.run("poll", "--once", expect=3)

    project.start("poll", "--standby")
    old_poller.close()
    wait_until(lambda: not project.outbox("status <> 'done'"), "the old poller's rows to be done")
    assert {key: each["designation"] for key, each in project.documents("artifacts").items()} == {
        "1": "One",
        "2": "Two",
    }
    project.run("backfill")
    project.run("reconcile")

    project.run("rebuild", "--entity", "artifact")
    assert index not in project.http("GET", f"/{index}/_alias")
    project.sql("UPDATE artifacts SET designation = 'Ešeš' WHERE id = 3")
    project.wait_for_status(project.signal("artifact", [3]), "done")
    assert search(project, "Eses") == {3}
