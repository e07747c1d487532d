"""Format 2 is format 3 without the table of sweeps."""


def test_init_adds_the_table_and_keeps_the_waiting_rows(shop):
    shop.backfill()
    shop.script("DROP TABLE reindex_sweep; UPDATE reindex_format SET version = 2")
    shop.sql("UPDATE products SET name = 'Urn' WHERE id = 1")
    shop.signal("product", [1])
    assert "Run `toolkit init`" in shop.run("poll", "--drain", expect=3).stderr

    assert shop.run("init").stdout == "Created the table reindex_sweep.\nCreated the record of format 3.\n"

    shop.drain()
    assert shop.documents("products")["1"]["name"] == "Urn"
    shop.run("status")
