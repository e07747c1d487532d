"""The operations, called in this process."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from urllib.parse import quote

import urllib3

from toolkit.operations.reconcile import LiveReconciliation, Reconciliation, Scope, repair_together
from toolkit.operations.status.report import read_status


def status(project, max_lag=60):
    deployment = project.deployment()
    with deployment.database.connect() as session:
        return read_status(deployment, session, max_lag)


def problems(project):
    return {(problem.kind, problem.entity): problem.reason for problem in status(project).problems}


def let_time_pass(project, seconds):
    """Move everything that the outbox has recorded into the past."""
    earlier = f"- INTERVAL {seconds} SECOND"
    project.sql(f"UPDATE reindex_mark SET seen_at = seen_at {earlier} ORDER BY seen_at")
    project.sql(
        f"UPDATE reindex_outbox SET created_at = created_at {earlier}, processed_at = processed_at {earlier}"
    )


def reconciled(project, entity_type="product", *, scope=None, repair=False, **options):
    deployment = project.deployment()
    with deployment.database.connect() as session:
        entity = deployment.registry.entity(entity_type, session)
        kind = Reconciliation if "only_index" in options else LiveReconciliation
        with closing(kind(deployment, session, entity, **{"max_lag": 60} | options)) as run:
            compare = run.compare if kind is Reconciliation else run.compare_live_index
            compare(scope or Scope(), lambda documents: None)
            if repair and kind is Reconciliation:
                run.repair()
            elif repair:
                repair_together([run], force=False)
            return run.report


def findings(report):
    return {finding.id: (finding.kind, finding.coverage) for finding in report.findings}


def plant(project, index, document_id, source):
    """Store a document behind the toolkit's back. Bytes are sent as they are."""
    body = source if isinstance(source, bytes) else json.dumps(source).encode()
    url = f"{project.stack.search.url}/{project.index(index)}/_doc/{quote(str(document_id), safe='')}"
    reply = urllib3.request("PUT", url, body=body, headers={"content-type": "application/json"}, timeout=None)
    assert reply.status in (200, 201), reply.data


def park(project, row_id, error="parked"):
    project.sql(
        "UPDATE reindex_outbox SET status = 'failed', processed_at = UTC_TIMESTAMP(), error = %s WHERE id = %s",
        (error, row_id),
    )


@contextmanager
def running(steps, pause=0):
    """Repeat each step on a thread of its own. One that raises sets the event given, and is raised on leaving."""
    ended = threading.Event()

    def repeat(step):
        try:
            while not ended.wait(pause):
                step()
        finally:
            ended.set()

    with ThreadPoolExecutor(len(steps)) as pool:
        threads = [pool.submit(repeat, step) for step in steps]
        try:
            yield ended
        finally:
            ended.set()
        for thread in threads:
            thread.result()


def url_as(project, user, password="secret"):
    server = project.stack.database
    scheme = "postgresql" if project.is_postgresql else "mysql"
    return f"{scheme}://{user}:{quote(password, safe='')}@{server.host}:{server.port}/{project.name}"
