"""Which rows a batch takes. No server is involved."""

from itertools import count, islice
from random import Random

import pytest

from toolkit.outbox.rows import OutboxRow
from toolkit.poller.fairness import Turn, choose, isolate_suspects

QUIET = Turn().next(has_edits=False)
BUSY = Turn().next(has_edits=True)


def lane(name, rows=None, ids=1):
    """Endless, unless `rows` is given. Its rows carry its name as their event type."""
    return islice((OutboxRow(number, "product", name, str([7] * ids), None) for number in count()), rows)


def names(rows):
    return [row.event_type for row in rows]


def test_edits_go_first_and_leave_a_tenth():
    assert names(choose([lane("edit")], [lane("cascade")], BUSY, 20, 3000)) == ["edit"] * 18 + ["cascade"] * 2


def test_either_kind_fills_what_the_other_leaves():
    assert names(choose([lane("edit")], [], BUSY, 20, 3000)) == ["edit"] * 20
    assert names(choose([lane("edit", 1)], [lane("cascade")], BUSY, 20, 3000)) == ["edit"] + ["cascade"] * 19


def test_cascades_are_kept_short_until_edits_have_stopped_for_a_while():
    turn, sizes = BUSY, []
    for _ in range(22):
        sizes.append(len(choose([], [lane("cascade", ids=500)], turn, 100, 3000)))
        turn = turn.next(has_edits=False)

    assert sizes == [1] * 20 + [6] * 2


def test_a_lane_is_read_no_further_than_the_batch_needs():
    edits = lane("edit")

    choose([edits], [], BUSY, 5, 3000)

    assert next(edits).id == 5


@pytest.mark.parametrize("seed", range(20))
def test_under_a_flood_of_edits_no_lane_starves_and_no_batch_overflows(seed):
    random = Random(seed)
    batch, lanes = random.choice([10, 11, 50, 2000]), random.randint(1, 12)
    turn, served = Turn(), set()
    for _ in range(lanes):
        turn = turn.next(has_edits=True)
        background = [lane(f"cascade {number}", ids=random.choice([1, 500])) for number in range(lanes)]
        rows = choose([lane("edit")], background, turn, batch, 3000)
        assert len(rows) == batch
        served.update(names(rows))

    assert len(served) == lanes + 1


def test_rows_that_workers_died_on_go_alone_and_the_least_suspect_first():
    sound, once, twice, often = (
        OutboxRow(deaths, "product", "edit", "[1]", None, crashes=deaths) for deaths in (0, 1, 2, 4)
    )
    rows = [often, twice, once, sound]

    assert isolate_suspects([once, sound], QUIET) == [once, sound]
    assert isolate_suspects(rows, Turn(1)) == [once, sound]
    assert isolate_suspects(rows, Turn(2)) == isolate_suspects([often, twice], Turn(1)) == [twice]
