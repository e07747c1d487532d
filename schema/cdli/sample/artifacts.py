"""Artifacts and the rows that belong to them. docs/cdli.md says which rates were measured on real records."""

from collections import defaultdict
from collections.abc import Iterable
from random import Random

from .lookups import Row, Rows
from .skew import skewed
from .texts import Inscriptions, words

# The first artifacts have everything, so that even a tiny sample takes every route to a document.
_FULLY_DESCRIBED = 24
# For each table: the Zipf exponent, and the chance that an artifact has the same row as the one before.
_SKEW = {
    "periods": (1.1, 0.9),
    "proveniences": (1.4, 0.95),
    "archives": (1.5, 0.5),
    "artifact_types": (4.5, 0),
    "materials": (5.5, 0),
    "material_aspects": (1.0, 0),
    "material_colors": (1.0, 0),
    "genres": (2.6, 0.5),
    "languages": (1.8, 0.9),
    "collections": (1.25, 0.94),
    "external_resources": (1.3, 0.5),
    "publications": (0.8, 0.92),
    "update_events": (0.9, 0.85),
}
# The chance of one more publication, given that an artifact has none, one, two, ...
_MORE_PUBLICATIONS = (0.85, 0.49, 0.3, 0.26, 0.36, 0.41)
_MORE_EVENTS = (1.0, 0.5, 0.3)


class Artifacts:
    def __init__(self, random: Random, sizes: dict[str, int]) -> None:
        self._random = random
        self._sizes = sizes
        self._inscriptions = Inscriptions(random, sizes["artifacts"])
        self._draws = {table: skewed(random, sizes[table], *skew) for table, skew in _SKEW.items()}
        self._publications, self._events = (
            [skewed(random, sizes[table], *_SKEW[table]) for _ in chances]
            for table, chances in (("publications", _MORE_PUBLICATIONS), ("update_events", _MORE_EVENTS))
        )
        self._id = self._asset_id = 0
        self._rows: Rows = {}

    def rows(self, ids: Iterable[int]) -> Rows:
        self._rows = defaultdict(list)
        for self._id in ids:
            artifact = self._artifact()
            self._rows["artifacts"].append(artifact)
            self._classify()
            self._cite()
            self._inscribe(artifact["designation"])
            self._photograph()
        return self._rows

    def _has(self, chance: float) -> bool:
        return self._id <= _FULLY_DESCRIBED or self._random.random() < chance

    def _pick(self, table: str, chance: float = 1) -> int | None:
        if self._id <= _FULLY_DESCRIBED:
            return self._random.randint(1, min(self._sizes[table], _FULLY_DESCRIBED))
        return self._draws[table]() if self._has(chance) else None

    def _add(self, table: str, **columns: object) -> None:
        self._rows[table].append({"artifact_id": self._id, **columns})

    def _artifact(self) -> Row:
        n, random, has = self._id, self._random, self._has
        is_measured, is_excavated = has(0.41), has(0.33)
        return {
            "id": n,
            "designation": f"Sample {n // 400 + 1:02}, {n % 400:03}",
            "museum_no": f"SM {n * 7 % 1_000_003:06}",
            "accession_no": f"{1850 + n % 150}-01-01, {n % 10_000:04}" if has(0.17) else None,
            "excavation_no": f"X {n % 100_000:05},a" if is_excavated else None,
            "findspot_square": f"Sq {n % 190},{n % 5}" if is_excavated else None,
            "findspot_comments": words(random, 11) if is_excavated else None,
            "dates_referenced": f"Ruler{n % 30}.{n % 47:02}.{n % 12 + 1:02}.00" if has(0.34) else None,
            "artifact_comments": words(random, 4) if has(0.08) else None,
            "composite_no": f"Q{500_000 + n:06}" if has(0.003) else None,
            "seal_no": f"S{500_000 + n:06}" if has(0.001) else None,
            "height": 20 + n * 7 % 90 if is_measured else None,
            "width": 18 + n * 11 % 70 if is_measured else None,
            "thickness": 10 + n % 20 if is_measured else None,
            "is_provenience_uncertain": int(has(0.05)),
            "is_public": int(n % 50 != 30),
            "is_atf_public": int(n % 50 != 35),
            "retired": int(n % 100 == 40),
            "provenience_id": self._pick("proveniences", 0.98),
            "written_in": self._pick("proveniences", 0.01),
            "period_id": self._pick("periods", 0.98),
            "artifact_type_id": self._pick("artifact_types", 0.99),
            "archive_id": self._pick("archives", 0.002),
        }

    def _classify(self) -> None:
        pick, has, add = self._pick, self._has, self._add
        if material := pick("materials", 0.99):
            aspect, color = pick("material_aspects", 0.005), pick("material_colors", 0.005)
            add(
                "artifacts_materials",
                material_id=material,
                material_aspect_id=aspect,
                material_color_id=color,
            )
        if genre := pick("genres", 0.96):
            add("artifacts_genres", genre_id=genre, comments=words(self._random, 4) if has(0.17) else None)
        if language := pick("languages", 0.82):
            add("artifacts_languages", language_id=language)
        if collection := pick("collections", 0.996):
            add("artifacts_collections", collection_id=collection)
        if has(0.06):
            add("artifacts_composites", composite_no=f"Q{self._id % 900:06}")
        if has(0.06):
            add("artifacts_seals", seal_no=f"S{self._id % 9000:06}")

    def _cite(self) -> None:
        n = self._id
        for place, (chance, publication) in enumerate(
            zip(_MORE_PUBLICATIONS, self._publications, strict=True)
        ):
            if not self._has(chance):
                break
            self._rows["entities_publications"].append(
                {
                    "entity_id": n,
                    # A few links belong to a provenience that merely has this artifact's id.
                    "table_name": "proveniences"
                    if place == 1 and n <= self._sizes["proveniences"]
                    else "artifacts",
                    "publication_id": publication(),
                    "exact_reference": f"pl. {n % 90}, {n % 400:03}",
                    "publication_type": "history" if place else "primary",
                    "publication_comments": words(self._random, 6) if self._has(0.2) else None,
                }
            )
        for _ in range(1 + n % 3 if self._has(0.47) else 0):
            resource = self._pick("external_resources")
            self._add(
                "artifacts_external_resources", external_resource_id=resource, external_resource_key=f"{n:07}"
            )
        for chance, event in zip(_MORE_EVENTS, self._events, strict=True):
            if not self._has(chance):
                break
            self._add("artifacts_updates", update_event_id=event())

    def _inscribe(self, designation: str) -> None:
        if self._has(0.61):
            for is_latest in (0, 1) if self._has(0.1) else (1,):
                self._add(
                    "inscriptions", atf=self._inscriptions.atf(self._id, designation), is_latest=is_latest
                )
        if self._has(0.002):
            self._add("chemical_data", measurements="Fe 4.1, Ca 12.6")

    def _photograph(self) -> None:
        for asset_type, chance in (("photo", 0.35), ("lineart", 0.25)):
            if self._has(chance):
                self._asset_id += 1
                self._add("artifact_assets", id=self._asset_id, asset_type=asset_type, file_format="jpg")
                for is_approved in (1, 0) if self._has(0.01) else ():
                    note = {"annotation": words(self._random, 2), "is_approved": is_approved}
                    self._rows["artifact_asset_annotations"].append(
                        {"artifact_asset_id": self._asset_id, **note}
                    )
