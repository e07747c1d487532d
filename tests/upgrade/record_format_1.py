"""Writes the fixture in format_1/, by running the release that stored that format.

Copy this folder into a checkout of commit 3267e2d, and there, once for each database:
pytest tests/upgrade/record_format_1.py --database mariadb
"""

import pytest

from tests.rebuild.support import Killed
from tests.support.shop import SHOP_SQL
from tests.upgrade.stored_state import FORMAT_1, configure, save
from toolkit.operations.rebuild import Rebuilder, rebuilder


def test_record(project, monkeypatch):
    def kill_rebuild(entity, at):
        def step(rebuild, doing, index):
            if doing == at:
                raise Killed

        monkeypatch.setattr(Rebuilder, "_step", step)
        with pytest.raises(Killed), rebuilder(project.deployment(), entity) as work:
            work.rebuild()

    project.script(SHOP_SQL)
    configure(project, FORMAT_1, poller='retry_delays = ["1s"]')
    project.run("init", "--triggers")
    project.run("backfill")
    kill_rebuild("product", at="verifying")
    kill_rebuild("brand", at="creating")

    project.sql("UPDATE brands SET name = 'Poison' WHERE id = 2")
    project.sql("UPDATE reindex_outbox SET retry_count = 1 WHERE entity_type = 'brand'")
    project.sql("UPDATE brands SET name = 'Poison' WHERE id = 5")
    project.run("poll", "--drain", expect=1)
    project.sql("UPDATE products SET name = 'Pending' WHERE id = 4")
    project.sql("UPDATE countries SET name = 'Italia' WHERE id = 2")
    project.sql("DELETE FROM products WHERE id = 2")

    assert project.outbox("status = 'failed'") and project.outbox("retry_after IS NOT NULL")
    save(project, FORMAT_1)
