"""The rows that artifacts share. Every person, place and publication is numbered, to be plainly invented."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from random import Random
from typing import Any

from .skew import skewed
from .texts import words

Row = dict[str, Any]
Rows = dict[str, list[Row]]

_REAL_ARTIFACTS = 419_480
# For each table: its rows in the smallest sample, and at CDLI's real size.
_SIZES = {
    "authors": (20, 5000),
    "periods": (8, 32),
    "regions": (4, 25),
    "proveniences": (12, 700),
    "archives": (4, 200),
    "artifact_types": (8, 60),
    "materials": (8, 120),
    "material_aspects": (3, 20),
    "material_colors": (3, 20),
    "genres": (8, 150),
    "languages": (8, 40),
    "collections": (10, 1200),
    "external_resources": (5, 60),
    "journals": (4, 400),
    "publications": (24, 16_686),
    "update_events": (20, 20_000),
}
_GROW_PAST_REAL_SIZE = ("authors", "publications", "update_events")
_HIERARCHY_ROOTS = {
    "artifact_types": ("tablet", "vessel", "seal"),
    "materials": ("clay", "stone", "metal"),
    "genres": ("Administrative", "Lexical", "Letter"),
    "languages": ("Sumerian", "Akkadian", "Elamite"),
}
_ROWS_A_BATCH = 5000


def table_sizes(artifacts: int) -> dict[str, int]:
    scale = artifacts / _REAL_ARTIFACTS
    return {"artifacts": artifacts} | {
        # A catalogue meets most of its periods and sites early, and keeps gaining publications.
        table: max(fewest, round(real * (scale if table in _GROW_PAST_REAL_SIZE else min(scale, 1) ** 0.5)))
        for table, (fewest, real) in _SIZES.items()
    }


def lookup_rows(random: Random, sizes: dict[str, int]) -> Iterator[Rows]:
    makers = _Lookups(random, sizes).makers()
    for table in _SIZES:
        ids = range(1, sizes[table] + 1)
        for start in range(0, len(ids), _ROWS_A_BATCH):
            rows: Rows = defaultdict(list)
            for row_id in ids[start : start + _ROWS_A_BATCH]:
                for name, row in makers[table](table, row_id):
                    rows[name].append(row)
            yield rows


_Made = Iterator[tuple[str, Row]]


class _Lookups:
    def __init__(self, random: Random, sizes: dict[str, int]) -> None:
        self._random = random
        self._author = skewed(random, sizes["authors"], 1.0)
        self._region = skewed(random, sizes["regions"], 1.5)
        self._journal = skewed(random, sizes["journals"], 1.0)

    def makers(self) -> dict[str, Callable[[str, int], _Made]]:
        """For each table, what makes one of its rows and the rows that belong to that one."""
        return {
            **dict.fromkeys(_SIZES, self._name_only),
            **dict.fromkeys(_HIERARCHY_ROOTS, self._hierarchy),
            "authors": self._person,
            "periods": self._period,
            "proveniences": self._provenience,
            "collections": self._collection,
            "external_resources": self._external_resource,
            "publications": self._publication,
            "update_events": self._update_event,
        }

    def _name_only(self, table: str, n: int) -> _Made:
        column = table.removesuffix("s")
        yield table, {"id": n, column: f"{column.replace('_', ' ').capitalize()} {n}"}

    def _hierarchy(self, table: str, n: int) -> _Made:
        """A few roots. Below them each row has two children, starting with the second root's."""
        column, roots = table.removesuffix("s"), _HIERARCHY_ROOTS[table]
        is_root = n <= len(roots)
        name = roots[n - 1] if is_root else f"{column.replace('_', ' ')} {n}"
        code = {"inline_code": f"x{n}"} if table == "languages" else {}
        yield table, {"id": n, column: name, "parent_id": None if is_root else n // 2, **code}

    def _person(self, table: str, n: int) -> _Made:
        row = {"id": n, "author": f"Author{n}, Sample", "last": f"Author{n}", "first": "Sample"}
        row["institution"] = f"Sample Institute {n % 90}" if n % 3 == 1 else None
        row["orcid_id"] = f"sample-{n:012}" if n % 5 == 1 else None
        yield table, row | {"email": f"author{n}@example.invalid"}

    def _period(self, table: str, n: int) -> _Made:
        name, years = f"Period {n}", f"ca. {3500 - 100 * n}-{3400 - 100 * n} BC"
        yield (
            table,
            {"id": n, "sequence": n, "period": f"{name} ({years})", "name": name, "time_range": years},
        )
        for locale, word in (("ar", "العصر"), ("fr", "Période")):
            yield "periods_translations", {"id": n, "locale": locale, "period": f"{word} {n}"}

    def _provenience(self, table: str, n: int) -> _Made:
        latitude, longitude = (round(self._random.uniform(*span), 4) for span in ((30, 38), (36, 49)))
        position = {"location_latitude_wgs1984": latitude, "location_longitude_wgs1984": longitude}
        yield "locations", {"id": n, "location": f"Tell {n}", **position}
        yield "places", {"id": n, "place": f"Place {n}"}
        names = {"provenience": f"Site {n} (mod. Tēll {n})", "ara_name": f"تل {n}"}
        yield table, {"id": n, **names, "location_id": n, "region_id": self._region(), "place_id": n}

    def _collection(self, table: str, n: int) -> _Made:
        row = {"id": n, "collection": f"Sample Musée {n}, City {n % 200}, Country", "slug": f"sample-{n}"}
        row["collection_url"] = f"https://museum{n}.example/"
        row["country_iso"] = self._random.choice(("DEU", "FRA", "GBR", "IRQ", "TUR", "USA"))
        yield table, row | {"collection_actor": "Agency", "collection_holding": "Museum", "license_id": None}

    def _external_resource(self, table: str, n: int) -> _Made:
        urls = {"project_url": f"https://corpus{n}.example/", "base_url": f"https://corpus{n}.example/text/"}
        yield table, {"id": n, "external_resource": f"Sample Text Corpus {n}", "abbrev": f"STC{n}", **urls}

    def _publication(self, table: str, n: int) -> _Made:
        random, is_article = self._random, n % 3 == 1
        year, author = random.randint(1880, 2025), self._author()
        yield (
            table,
            {
                "id": n,
                "designation": f"SP {n}",
                "bibtexkey": f"Author{author}-{year}SP{n}",
                "year": str(year),
                "title": words(random, random.randint(3, 9)).capitalize(),
                "publisher": None if is_article else f"Sample Press {n % 40}",
                "series": None if is_article else f"Sample Series {n % 150}",
                "entry_type_id": 1 if is_article else 2,
                "journal_id": self._journal() if is_article else None,
            },
        )
        for sequence, person in enumerate([author, self._author()] if n % 4 == 1 else [author]):
            yield "authors_publications", {"publication_id": n, "author_id": person, "sequence": sequence}
        if n % 7 == 2:
            yield "editors_publications", {"publication_id": n, "editor_id": self._author(), "sequence": 0}

    def _update_event(self, table: str, n: int) -> _Made:
        approved = datetime(2001, 1, 1) + timedelta(minutes=self._random.randrange(24 * 365 * 24 * 60))
        state = (
            {"status": "submitted", "approved": None}
            if n % 10 == 4
            else {"status": "approved", "approved": approved}
        )
        yield table, {"id": n, **state, "created_by": self._author()}
        if n % 2 == 0:
            yield "authors_update_events", {"update_event_id": n, "author_id": self._author()}
