"""Conditions on NOW(): documents change with no write."""

import pytest

from tests.language.support import after
from tests.operations.support import problems, reconciled
from tests.support.waiting import wait_until
from toolkit import events
from toolkit.operations.rebuild.run import rebuilder
from toolkit.poller.sweeping import Sweeper

DATED = "ALTER TABLE {} ADD starts DATETIME(3), ADD ends TIMESTAMP(3) NULL, ADD KEY (starts), ADD KEY (ends)"
WINDOW = 'fields = ["name"]\nwhere = "starts <= NOW() AND (ends IS NULL OR ends > NOW())"'


def let_hours_pass(project, table, hours):
    """With no write that a trigger sees, as the passing of time is."""
    project.init(drop_triggers=True)
    earlier = f"- INTERVAL {hours} HOUR"
    project.sql(f"UPDATE {table} SET starts = starts {earlier}, ends = ends {earlier}")
    project.sql(f"UPDATE reindex_sweep SET swept_until = swept_until {earlier}")


@pytest.fixture
def scheduled(declare):
    """In an hour, product 1 starts and product 2 ends."""
    return declare(
        WINDOW,
        DATED.format("products")
        + """; UPDATE products SET starts = UTC_TIMESTAMP(3) + INTERVAL IF(id = 1, 1, -9) HOUR;
        UPDATE products SET ends = NOW(3) + INTERVAL 1 HOUR WHERE id = 2""",
    )


@pytest.mark.parametrize("zone", ["-11:00", "+05:45"])
def test_a_running_poller_adds_and_removes_documents_at_their_moments(declare, project, request, zone):
    project.sql(f"SET GLOBAL time_zone = '{zone}', SESSION time_zone = '{zone}'")
    request.addfinalizer(lambda: project.sql("SET GLOBAL time_zone = DEFAULT"))
    shop = declare(WINDOW, DATED.format("products"))
    shop.start_poller()
    shop.sql("UPDATE products SET starts = UTC_TIMESTAMP(3) + INTERVAL 2 SECOND WHERE id = 1")
    shop.sql("UPDATE products SET starts = '2020-01-01', ends = NOW(3) + INTERVAL 2 SECOND WHERE id = 2")

    def has_come():
        return shop.value("SELECT ends <= NOW(3) FROM products WHERE id = 2")

    def indexed():
        return [number for number in (1, 2) if shop.document("products", number)]

    wait_until(lambda: indexed() == [2] or has_come())
    wait_until(lambda: indexed() == [1])
    assert shop.value("SELECT starts <= UTC_TIMESTAMP(3) FROM products WHERE id = 1") and has_come()


def test_moments_that_passed_while_no_poller_ran_are_made_up(scheduled):
    assert set(scheduled.documents("products")) == {"2", "3", "4", "5"}
    let_hours_pass(scheduled, "products", 2)
    assert "scheduled moment" in problems(scheduled)["lag", "product"]

    assert set(after(scheduled, "DO 0")) == {"1", "3", "4", "5"}
    assert scheduled.drain().documents_indexed == 0 and ("lag", "product") not in problems(scheduled)


def test_a_moment_that_awaits_its_sweep_is_no_drift(scheduled):
    let_hours_pass(scheduled, "products", 2)

    patient, strict = reconciled(scheduled, max_lag=10**6), reconciled(scheduled)

    assert (patient.in_flight, patient.uncovered, patient.is_ok) == (2, 0, True)
    assert (strict.overdue, strict.is_ok) == (2, False)
    assert "scheduled moment has passed" in scheduled.run("explain", 1).stdout


@pytest.mark.parametrize(
    "condition",
    [
        "starts < NOW() - INTERVAL 1 DAY",
        "CURRENT_TIMESTAMP >= starts + INTERVAL 24 HOUR",
        pytest.param("DATE_SUB(CURRENT_TIMESTAMP, INTERVAL 24 HOUR) >= starts", marks=pytest.mark.mysql_only),
        pytest.param("starts + INTERVAL 1 DAY <= UTC_TIMESTAMP()", marks=pytest.mark.mysql_only),
        "NOT starts BETWEEN NOW() - INTERVAL 1 DAY AND NOW()",
        pytest.param(
            "NOW(6) BETWEEN DATE_ADD(starts, INTERVAL 1 DAY) AND ends", marks=pytest.mark.mysql_only
        ),
    ],
)
def test_each_form_works_in_a_relation_and_in_a_when(declare, condition):
    dating = "UPDATE {} SET starts = UTC_TIMESTAMP() - INTERVAL 23 HOUR, ends = '2037-01-01' WHERE id = {}"
    shop = declare(
        f"""
        many.reviews = {{ table = "reviews", where = "{condition}", fields = ["stars"], pluck = "stars" }}
        one.brand = {{ table = "brands", when = "{condition}", fields = ["name"], pluck = "name" }}
        """,
        ";".join(
            [
                *map(DATED.format, ("reviews", "products")),
                dating.format("reviews", 1),
                dating.format("products", 3),
            ]
        ),
    )
    assert shop.document("products", 1) == shop.document("products", 3) == {"reviews": [], "brand": None}
    let_hours_pass(shop, "reviews", 2)
    shop.sql("UPDATE products SET starts = starts - INTERVAL 2 HOUR")

    products = after(shop, "DO 0")

    assert (products["1"]["reviews"], products["3"]["brand"]) == ([5], "Sole")


@pytest.mark.parametrize(
    "condition", ["starts <= NOW()", "starts + INTERVAL 1 MONTH <= NOW() - INTERVAL 1 YEAR"]
)
@pytest.mark.mysql_only
def test_a_sweep_reads_no_more_than_the_rows_that_are_due(declare, condition):
    values = ", ".join(f"({number}, '2001-01-01')" for number in range(10, 3000))
    shop = declare(
        f'fields = ["id"]\nwhere = "{condition}"',
        f"{DATED.format('products')}; INSERT INTO products (id, starts) VALUES {values}; ANALYZE TABLE products",
    )
    session, sweeper = shop.session(), Sweeper(shop.deployment())
    sweeper.sweep(session)

    def rows_read():
        return sum(int(count) for _, count in session.rows("SHOW SESSION STATUS LIKE 'Handler_read%'"))

    before = rows_read()
    sweeper.sweep(session)
    assert rows_read() - before < 100


@pytest.mark.mysql_only
def test_doctor_names_a_scheduled_column_that_has_no_index(declare):
    shop = declare('fields = ["id"]\nwhere = "starts <= NOW()"', "ALTER TABLE products ADD starts DATE")

    assert "ADD INDEX (`starts`)" in shop.run("doctor").stdout


def test_a_rebuild_to_a_schedule_misses_no_moment_that_passes_during_it(declare, monkeypatch):
    shop = declare(
        'fields = ["name"]', DATED.format("products") + "; UPDATE products SET starts = '2020-01-01'"
    )
    shop.sql("UPDATE products SET starts = UTC_TIMESTAMP(3) + INTERVAL 1 HOUR WHERE id = 1")
    shop.drain()
    shop.configure(f'[entity.product]\ntable = "products"\nindex = "$products"\n{WINDOW}')
    monkeypatch.setattr(
        events,
        "listeners",
        [lambda event, _: event == "rebuild.swapping" and let_hours_pass(shop, "products", 2)],
    )
    with rebuilder(shop.deployment(), "product") as work:
        work.rebuild()
    assert not shop.document("products", 1)

    assert "1" in after(shop, "DO 0")
