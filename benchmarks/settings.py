"""What the settings of a new index gain a fill, and what they cost searches and later merging."""

import random
import time
from statistics import median

from benchmarks.ceiling import Ceiling
from benchmarks.datasets import loaded
from benchmarks.site import Servers, Site
from benchmarks.throughput import Figures
from toolkit.search.engines import OPENSEARCH

_SEARCHES = 1000
_REFRESHED_EDITS = 200


def settings(servers: Servers, scale: float, runs: int) -> Figures:
    with loaded(servers, "shop", round(100_000 * scale)) as site:
        ceiling, search = Ceiling(site), site.deployment.search
        queries = [name for (name,) in site.session.rows(f"SELECT name FROM products LIMIT {_SEARCHES}")]
        ceiling.run()
        _search_milliseconds(site, queries * 3)
        for name, chosen in [
            ("the engine's defaults", {}),
            ("the toolkit's", OPENSEARCH.quick_settings),
        ] * runs:
            filling, after_fill = ceiling.run(chosen), _search_milliseconds(site, queries)
            for number in random.Random(1).sample(range(1, site.size), _REFRESHED_EDITS):
                document = search.call(search.api.get, index=site.index, id=number)["_source"]
                search.call(search.api.index, index=site.index, id=number, body=document, refresh=True)
            later = _search_milliseconds(site, queries)
            stats = search.call(search.api.indices.stats, index=site.index)["_all"]["primaries"]
            yield (
                name,
                f"fill {filling:.1f} s; a search {after_fill:.2f} ms, and {later:.2f} ms after {_REFRESHED_EDITS} "
                f"refreshed edits; {stats['segments']['count']} segments; "
                f"{stats['merges']['total_size_in_bytes'] / 2**20:.0f} MB merged",
            )


def _search_milliseconds(site: Site, queries: list[str]) -> float:
    search, delays = site.deployment.search, []
    for words in queries:
        started = time.perf_counter()
        search.call_for_text(
            search.api.search, index=site.index, body={"query": {"match": {"description": words}}}
        )
        delays.append((time.perf_counter() - started) * 1000)
    return median(delays)
