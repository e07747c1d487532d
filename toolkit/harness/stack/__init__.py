"""Throwaway servers: a real database, a real OpenSearch, and links to them that can be broken."""

from toolkit.harness.stack.link import Link
from toolkit.harness.stack.local_database import local_database
from toolkit.harness.stack.local_search import FULL_SPEED_JVM, local_search
from toolkit.harness.stack.servers import DatabaseServer, SearchServer
from toolkit.harness.stack.stack import Stack
from toolkit.harness.stack.start import start_stack
from toolkit.harness.stack.tether import scratch_directory, tethered

__all__ = [
    "FULL_SPEED_JVM",
    "DatabaseServer",
    "Link",
    "SearchServer",
    "Stack",
    "local_database",
    "local_search",
    "scratch_directory",
    "start_stack",
    "tethered",
]
