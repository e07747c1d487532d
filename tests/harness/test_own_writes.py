"""`own-writes` names the tables whose changes a user's program did not signal."""

import sys

import pytest

PROGRAM = """
import os, sqlalchemy, toolkit
outbox = toolkit.Outbox.from_config()
engine = sqlalchemy.create_engine(os.environ["TOOLKIT_DATABASE_URL"])

def write(*statements, ids=(), cascade=None):
    with engine.begin() as connection:
        if cascade:
            outbox.enqueue_cascade(connection, *cascade)
        for statement in statements:
            connection.exec_driver_sql(statement)
        outbox.enqueue(connection, ids, "product")
"""
CAREFUL = """
write("UPDATE products SET name = 'New' WHERE id = 1", ids=[1])
write("UPDATE products SET stock = 9", "INSERT INTO warehouses VALUES (1, 'Read by no document')")
write("UPDATE brands SET name = 'New' WHERE id = 1", cascade=("brands", 1))
write("DELETE FROM categories WHERE id = 2", cascade=("categories", 2, "delete"))
"""


@pytest.fixture
def check(play, user_files):
    def run(body):
        (user_files / "writer.py").write_text(PROGRAM + body)
        result = play("own-writes", writer=[sys.executable, str(user_files / "writer.py")])
        result_of = {
            table: outcome for coverage in result.history.coverage for table, _, outcome in coverage.rows
        }
        return result, result_of

    return run


@pytest.mark.slow
def test_a_careful_program_passes_and_learns_which_tables_it_left_untested(check):
    result, tables = check(CAREFUL)

    assert result.verdict == "passed", result.reason
    assert {table for table, outcome in tables.items() if outcome == "signalled"} == {
        "products",
        "brands",
        "categories",
    }
    assert tables["reviews"] == tables["countries"] == "not tested"


@pytest.mark.slow
def test_a_forgotten_signal_is_found_though_a_later_write_hides_it(check):
    result, tables = check("write('INSERT INTO reviews VALUES (9, 1, 3, 1)')" + CAREFUL)

    assert result.verdict == "failed"
    assert (
        result.reason
        == "Expected that changes to reviews are signalled: after its insert, product 1 is stale in reviews"
    )
    assert tables["products"] == "signalled"


def test_of_two_tables_in_one_transaction_only_the_forgotten_one_is_named(check):
    statements = [
        "UPDATE products SET name = 'x' WHERE id = 4",
        "UPDATE countries SET name = 'y' WHERE id = 2",
    ]
    _, tables = check(f"write(*{statements}, ids=[4])")

    assert tables["products"] == "signalled" and tables["countries"].startswith(
        "not signalled: after its update"
    )


@pytest.mark.slow
def test_a_truncated_table_is_named_though_no_trigger_sees_it(check):
    result, tables = check("write('TRUNCATE reviews')")

    assert result.verdict == "failed" and tables["reviews"].startswith("not signalled")


@pytest.mark.parametrize(
    ("body", "reason"),
    [("", "changed no document"), (CAREFUL + "exit('no licence')", "exited 1. no licence")],
)
@pytest.mark.slow
def test_a_program_that_does_nothing_or_breaks_off_proves_nothing(check, body, reason):
    result, _ = check(body)

    assert result.verdict == "inconclusive" and reason in result.reason
