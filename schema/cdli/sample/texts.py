"""Meaningless text with the lengths and the markup of the real thing."""

from itertools import accumulate
from random import Random

_SIGNS = [
    f"{consonant}{vowel}{ending}"
    for ending in ("", "2", "r", "3", "l", "m", "n4", "sz")
    for consonant in ("b", "d", "g", "k", "l", "m", "n", "r", "s", "sz", "t", "z")
    for vowel in "aeiu"
]
_SIGN_WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(_SIGNS) + 1)))
_WORDS = (
    *("barley", "sheep", "silver", "wool", "beer", "reed", "oil", "copper", "field", "canal", "temple"),
    *(
        "palace",
        "scribe",
        "harvest",
        "ration",
        "month",
        "year",
        "tablet",
        "fragment",
        "edge",
        "column",
        "seal",
    ),
    *("trench", "level", "wall", "room", "floor", "rubble", "surface", "join", "copy", "receipt", "account"),
)
_OTHER_LINES = {"@reverse": 15, "@column 2": 35, "$ rest broken": 35, ">>Q000002 014": 24}
_POOL_SIZE = 20_000
_LONGEST_TEXT = 1000


def words(random: Random, count: int) -> str:
    return " ".join(random.choices(_WORDS, k=count))


class Inscriptions:
    """Texts drawn from a pool of lines, which is much quicker than spelling each line anew."""

    def __init__(self, random: Random, artifacts: int) -> None:
        self._random = random
        self._lines = [self._line() for _ in range(min(_POOL_SIZE, 500 + artifacts))]

    def atf(self, artifact_id: int, designation: str) -> str:
        length = min(int(self._random.lognormvariate(1.75, 1.3)) + 1, _LONGEST_TEXT)
        lines = enumerate(self._random.choices(self._lines, k=length), 1)
        header = f"&P{artifact_id:06} = {designation}\n#atf: lang sux\n@tablet\n@obverse\n"
        return header + "".join([f"{number}. {line}\n" for number, line in lines])

    def _line(self) -> str:
        random = self._random
        spelled = (
            "-".join(random.choices(_SIGNS, cum_weights=_SIGN_WEIGHTS, k=random.randint(1, 3)))
            for _ in range(random.randint(1, 2))
        )
        line = f"{random.randint(1, 9)}(disz) {' '.join(spelled)}{random.choice(('', '', '#', ' [...]'))}"
        rare = [f"# {words(random, 4)}", f"#tr.en: {words(random, 4)}", f"#tr.ts: {random.choice(_SIGNS)}"]
        (following,) = random.choices(["", *_OTHER_LINES, *rare], [285, *_OTHER_LINES.values(), 2, 2, 2])
        return f"{line}\n{following}" if following else line
