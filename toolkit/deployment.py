"""A config together with the servers that it names."""

from functools import cached_property

from toolkit.config import Config
from toolkit.database.session import Database
from toolkit.documents.registry import Registry
from toolkit.search.client import SearchClient
from toolkit.search.indexes import Indexes


class Deployment:
    """Nothing connects until it is used."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.registry = Registry(config)

    @cached_property
    def database(self) -> Database:
        return Database(self.config.database)

    @cached_property
    def search(self) -> SearchClient:
        return SearchClient(self.config.search)

    @cached_property
    def indexes(self) -> Indexes:
        return Indexes(self.search)
