"""The operations, called in this process."""

from toolkit.operations.status import read_status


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
