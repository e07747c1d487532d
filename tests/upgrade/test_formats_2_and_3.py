"""Each of these formats is today's, less what came after it."""

import pytest

from toolkit.outbox.tables import FORMAT

pytestmark = pytest.mark.mysql_only

BACK_TO_3 = """
    DROP TABLE reindex_fill, reindex_range;
    ALTER TABLE reindex_outbox DROP claimed_by, DROP crashes;
    ALTER TABLE reindex_poller MODIFY id TINYINT UNSIGNED NOT NULL;
    INSERT INTO reindex_poller
    VALUES (1, UTC_TIMESTAMP(), '{"host": "old", "pid": 1, "definitions": {}, "problems": {}}');
    UPDATE reindex_format SET version = 3;
"""
BACK_TO_2 = BACK_TO_3 + "DROP TABLE reindex_sweep; UPDATE reindex_format SET version = 2"


@pytest.mark.parametrize("going_back", [BACK_TO_2, BACK_TO_3], ids=["2", "3"])
@pytest.mark.slow
def test_init_migrates_and_keeps_the_waiting_rows(shop, going_back):
    shop.backfill()
    shop.script(going_back)
    shop.sql("UPDATE products SET name = 'Urn' WHERE id IN (1, 2)")
    shop.signal("product", [1])
    shop.sql("UPDATE reindex_outbox SET status = 'processing' WHERE id = %s", [shop.signal("product", [2])])

    assert "Run `toolkit init`" in shop.run("poll", "--drain", expect=3).stderr
    assert shop.run("init").stdout.endswith(f"Created the record of format {FORMAT}.\n")
    assert shop.run("init").stdout == "Nothing to do.\n"

    shop.run("poll", "--drain", "--shared")
    shop.assert_in_step()
    shop.run("reconcile")
    shop.run("status")
