"""The rows of `shop`. Its text has a large vocabulary with Zipf's skew, as that is what costs an engine."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import accumulate
from random import Random

_VOCABULARY = 100_000
_SYLLABLES = [
    start + vowel + end for start in "bcdfghklmnprstvw" for vowel in "aeiou" for end in ("", "n", "r", "st")
]
COUNTRIES, _BRANDS, _CATEGORIES, _USERS = 4, 1000, 300, 5000

Rows = Iterator[tuple[object, ...]]


def shop_rows(size: int) -> Iterator[tuple[str, Rows]]:
    """Each table with its rows. One country holds a quarter of the products."""
    chance = Random(1)
    # Common words are short.
    vocabulary = [
        "".join(chance.choices(_SYLLABLES, k=1 + (rank > 100) + (rank > 5000))) for rank in range(_VOCABULARY)
    ]
    weights = list(accumulate(1 / rank for rank in range(1, _VOCABULARY + 1)))

    def text(fewest: int, most: int) -> str:
        return " ".join(chance.choices(vocabulary, cum_weights=weights, k=chance.randint(fewest, most)))

    def up_to(count: int) -> range:
        return range(1, count + 1)

    def product(number: int) -> tuple[object, ...]:
        added = datetime(2020, 1, 1) + timedelta(minutes=number)
        return (
            number,
            text(2, 6),
            text(20, 100),
            chance.randrange(9973) / 10,
            added,
            0,
            chance.randint(1, _BRANDS),
        )

    def review(number: int) -> tuple[object, ...]:
        return number, chance.randint(1, size), chance.randint(1, _USERS), chance.randint(1, 5), text(5, 30)

    yield "countries", ((number, text(1, 1)) for number in up_to(COUNTRIES))
    yield "brands", ((number, text(2, 2), 1 + number % COUNTRIES) for number in up_to(_BRANDS))
    yield "categories", ((number, text(2, 2)) for number in up_to(_CATEGORIES))
    yield "users", ((number, text(2, 2)) for number in up_to(_USERS))
    yield "products", map(product, up_to(size))
    yield "images", ((number, number, f"img/{chance.getrandbits(128):032x}.jpg") for number in up_to(size))
    yield "reviews", map(review, up_to(2 * size))
    yield (
        "product_categories",
        ((number, each) for number in up_to(size) for each in chance.sample(up_to(_CATEGORIES), 2)),
    )
