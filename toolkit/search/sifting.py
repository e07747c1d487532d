"""Tell a document's fault from a server's, by whether others pass.

A firewall answers 403 to some text, and a small heap 429 to a large document. Both look like an outage, but for
that document it never ends.
"""

import random
from collections.abc import Callable

# Under a load that turns away half of all requests, a sound document is blamed once in a thousand outages.
_TRIES_ALONE = 5
_MOST_BLAMED_WITH_NONE_PASSING = 8


def sift[Item](
    ids: list[Item], send: Callable[[list[Item]], list[Item]], stand_in_passes: Callable[[Item], bool]
) -> tuple[list[Item], list[Item]]:
    """Send what can be sent. Returns the documents that are at fault, and those that met an outage.

    `send` returns the ids that did not pass. `stand_in_passes` sends a harmless request in one document's place.
    """
    # Shuffled, so that a run of faulty documents cannot hide the sound ones behind it every time.
    parts = [random.sample(ids, len(ids))]
    blamed: list[Item] = []
    has_any_passed = False
    while parts and stand_in_passes(parts[-1][0]):
        part = parts.pop()
        left = send(part)
        has_any_passed |= len(left) < len(part)
        if len(left) > 1:
            parts += [left[len(left) // 2 :], left[: len(left) // 2]]
        elif left:
            for _ in range(_TRIES_ALONE):
                if not stand_in_passes(left[0]):
                    return blamed, left + _joined(parts)
                if not send(left):
                    has_any_passed = True
                    break
            else:
                blamed += left
        if len(blamed) >= _MOST_BLAMED_WITH_NONE_PASSING and not has_any_passed:
            return [], blamed + _joined(parts)
    return blamed, _joined(parts)


def _joined[Item](parts: list[list[Item]]) -> list[Item]:
    return [each for part in parts for each in part]
