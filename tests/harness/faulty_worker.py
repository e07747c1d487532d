"""`toolkit poll` with one guarantee taken out: python faulty_worker.py FLAW [poll's options]."""

import sys
from copy import copy
from unittest.mock import patch

from toolkit.cli import main
from toolkit.database.mysql.sql import literal
from toolkit.database.sql import row_of
from toolkit.documents.read import resolver
from toolkit.documents.read.resolver import Resolver
from toolkit.outbox.queue import moves
from toolkit.outbox.queue.settle import Settler
from toolkit.outbox.rows import OutboxRow
from toolkit.poller import claiming, cycle, membership
from toolkit.poller.cycle import Group
from toolkit.poller.expansion import Merged, expand
from toolkit.search import bulk
from toolkit.search.client import SearchClient
from toolkit.sync.ownership import Ownership


def done_before_the_push():
    def claim_and_finish(session, statement, ids, owner):
        moves.move(session, statement, ids, owner=owner)
        moves.move(session, moves.COMPLETE, ids, owner=owner)

    return patch.object(claiming, "move", claim_and_finish)


def item_errors_ignored():
    return patch.object(bulk, "judge", lambda item: bulk.Verdict.ACCEPTED)


def no_watchdog():
    return patch.object(Settler, "take_back", lambda *arguments, **options: 0)


def settles_anothers_rows():
    complete = Settler.complete

    def complete_all_claimed(settler, ids):
        complete(settler, ids)
        settler._session.execute(
            "UPDATE reindex_outbox SET status = 'done' WHERE status = 'processing' AND claimed_by <> %s",
            [settler._owner],
        )

    return patch.object(Settler, "complete", complete_all_claimed)


def takes_rows_from_the_living():
    return patch.object(membership, "is_taken", lambda *_: False)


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


def cascades_cut_at_500():
    resolve = Resolver.resolve

    def first_500(*arguments):
        yield from list(resolve(*arguments))[:500]

    return patch.object(Resolver, "resolve", first_500)


def failures_shared_between_types():
    settle, failed_anywhere = Group._settle, {}

    def settle_together(group, with_ids, done, failed):
        failed_anywhere.update({key: (group.name, reason) for key, reason in failed.items()})
        for key in done & failed_anywhere.keys():
            if failed_anywhere[key][0] == group.name:
                del failed_anywhere[key]
        shared = {key: reason for key, (_, reason) in failed_anywhere.copy().items()}
        settle(group, with_ids, done - shared.keys(), shared)

    return patch.object(Group, "_settle", settle_together)


def retry_delays_ignored():
    retry_later = Settler.retry_later
    return patch.object(
        Settler, "retry_later", lambda settler, ids, delay, note: retry_later(settler, ids, 0, note)
    )


def descendants_skipped():
    def own_keys_only(session, node, changed):
        return resolver._values_of(session, node.table, node.entry_columns, changed)

    return patch.object(resolver, "_entry_keys", own_keys_only)


def one_route_to_each_table():
    resolve = Resolver.resolve

    def by_the_first_route(self, session, table, changed):
        narrow = copy(self)
        narrow.routes = self.routes | {table: self.routes[table][:1]}
        return resolve(narrow, session, table, changed)

    return patch.object(Resolver, "resolve", by_the_first_route)


def cascades_never_merged():
    return patch.multiple(cycle, merge_waiting=lambda *_: Merged(), expand=expand_one_by_one)


def expand_one_by_one(session, settler, entity, claimed, merged):
    return sum(expand(session, settler, entity, {row: cascade}, merged) for row, cascade in claimed.items())


def any_database_may_write():
    return patch.object(Ownership, "refuse_foreign", lambda *_: None)


if __name__ == "__main__":
    flaw, sys.argv[1] = globals()[sys.argv[1]], "poll"
    with flaw():
        main()
