"""The pinned Docker images. A test holds compose.e2e.yml to the same pins."""

import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Image:
    variable: str
    pin: str

    @property
    def reference(self) -> str:
        return os.environ.get(self.variable) or self.pin


DATABASE_IMAGES = {
    "mariadb": Image("TOOLKIT_MARIADB_IMAGE", "mariadb:10.11.19"),
    "mysql": Image("TOOLKIT_MYSQL_IMAGE", "mysql:8.4.2"),
    "postgresql": Image("TOOLKIT_POSTGRESQL_IMAGE", "postgres:18.1"),
}
SEARCH_IMAGES = {
    "2.19": Image("TOOLKIT_OPENSEARCH_IMAGE", "opensearchproject/opensearch:2.19.1"),
    "3.5": Image("TOOLKIT_OPENSEARCH_IMAGE", "opensearchproject/opensearch:3.5.0"),
    "8.19": Image("TOOLKIT_ELASTICSEARCH_IMAGE", "elasticsearch:8.19.21"),
}
# Later releases are not on Docker's default registry. Links use nothing that this one lacks.
TOXIPROXY_IMAGE = Image("TOOLKIT_TOXIPROXY_IMAGE", "shopify/toxiproxy:2.1.4")
