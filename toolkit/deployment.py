"""A config together with the servers that it names."""

from functools import cached_property

from toolkit.config import Config
from toolkit.database.session import Database, Session
from toolkit.documents.registry import Registry
from toolkit.outbox.migrations import require_format
from toolkit.search.client import SearchClient
from toolkit.search.indexes import Indexes


class Deployment:
    """Nothing connects until it is used."""

    def __init__(
        self, config: Config, *, runs_user_code: bool = True, waits_out_outages: bool = False
    ) -> None:
        self.outage_seconds = config.search.timeout if waits_out_outages else 0
        """For how long a fill or a comparison keeps trying. The poller has its own way of waiting."""
        self.registry = Registry(config, runs_user_code=runs_user_code)
        self.noted_addresses: set[str] = set()
        """Indexes on which this process has recorded its address. Doing it once keeps many from taking turns."""

    @property
    def config(self) -> Config:
        return self.registry.config

    def connect(self, timeout: float | None = None, *, table_wait: int | None = None) -> Session:
        """A connection to a database whose toolkit tables are in this release's format."""
        session = self.database.connect(timeout, table_wait=table_wait)
        try:
            require_format(session)
        except BaseException:
            session.close()
            raise
        return session

    @cached_property
    def database(self) -> Database:
        return Database(self.config.database)

    @cached_property
    def search(self) -> SearchClient:
        return SearchClient(self.config.search)

    @cached_property
    def indexes(self) -> Indexes:
        return Indexes(self.search)
