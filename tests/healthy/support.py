"""These tests use the command line, as an operator would."""

import json

from tests.operations.support import url_as
from tests.support.waiting import wait_until


def status(project):
    return json.loads(project.run("status", "--json", expect=None).stdout)


def problems(project):
    return {(each["kind"], each["entity"]): each["reason"] for each in status(project)["problems"]}


def wait_for_problem(project, kind, entity, saying=""):
    def is_reported():
        reason = problems(project).get((kind, entity))
        return reason is not None and saying in reason

    wait_until(is_reported, f"status to report {kind}")


def wait_until_right(project):
    """Every index equals the database, and `status` knows it."""
    wait_until(lambda: is_in_step(project), "the indexes to equal the database")
    wait_until(lambda: status(project)["healthy"], "status to pass")


def is_in_step(project):
    try:
        project.assert_in_step()
    except AssertionError:
        return False
    return True


def let_a_second_begin(project):
    """The server keeps a table's creation time in whole seconds."""
    now = project.value("SELECT UNIX_TIMESTAMP()")
    wait_until(lambda: project.value("SELECT UNIX_TIMESTAMP()") > now + 1)


def use_a_user_without_the_trigger_privilege(project):
    """It has the grants that the manual gives the poller. Returns the URL of the user before."""
    user, before = project.create_user("SELECT"), project.database_url
    for (table,) in project.sql("SHOW TABLES LIKE 'reindex%'"):
        project.sql(f"GRANT INSERT, UPDATE, DELETE ON {table} TO {user}@'%'")
    project.database_url = url_as(project, user)
    return before


def run_a_pass(audit, session):
    audit.step(session)
    while audit.is_mid_pass:
        audit.step(session)
