"""`toolkit poll` with one guarantee taken out: python faulty_worker.py FLAW [poll's options]."""

import sys
from unittest.mock import patch

from toolkit.cli import main
from toolkit.database.sql import literal, row_of
from toolkit.outbox.queue import moves
from toolkit.outbox.queue.settle import Settler
from toolkit.outbox.rows import OutboxRow
from toolkit.poller import claiming
from toolkit.search import bulk
from toolkit.search.client import SearchClient


def done_before_the_push():
    def claim_and_finish(session, statement, ids):
        moves.move(session, statement, ids)
        moves.move(session, moves.COMPLETE, ids)

    return patch.object(claiming, "move", claim_and_finish)


def item_errors_ignored():
    return patch.object(bulk, "judge", lambda item: bulk.Verdict.ACCEPTED)


def no_watchdog():
    return patch.object(Settler, "recover_stuck", lambda *arguments, **options: 0)


def no_versions():
    body = bulk.Push._body
    return patch.object(
        bulk.Push, "_body", lambda push, ids: body(push, ids).replace(push._versioning, b"}}\n")
    )


def claiming_in_order_of(order):
    def choose(claimer, lanes):
        entity_types = row_of(literal(lane.entity_type) for lane in lanes)
        rows = claimer._session.rows(
            f"SELECT {', '.join(OutboxRow._fields)} FROM reindex_outbox WHERE status = 'pending' "
            f"AND entity_type IN {entity_types} ORDER BY {order} LIMIT {claimer._batch} FOR UPDATE SKIP LOCKED"
        )
        return list(map(OutboxRow._make, rows))

    return patch.object(claiming.Claimer, "_choose", choose)


def plain_fifo():
    return claiming_in_order_of("id")


def edits_always_first():
    return claiming_in_order_of("event_type <> 'direct_change', id")


def attempts_spent_in_an_outage():
    return patch.object(Settler, "release", lambda settler, ids: settler.retry_later(ids, 1, "outage"))


def writes_create_the_index():
    call = SearchClient.call

    def unguarded(client, *arguments, require_alias=None, **options):
        return call(client, *arguments, **options)

    return patch.object(SearchClient, "call", unguarded)


if __name__ == "__main__":
    flaw, sys.argv[1] = globals()[sys.argv[1]], "poll"
    with flaw():
        main()
