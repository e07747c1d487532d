"""A server's URL, taken apart. It is never echoed: a malformed one may hold the password anywhere."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from toolkit.errors import ConfigError

_URL = re.compile(r"(?P<scheme>\w+)(\+\w+)?://((?P<user>[^:/@]*)(:(?P<password>[^/@]*))?@)?(?P<place>[^@]*)")


class ServerUrl(NamedTuple):
    scheme: str
    user: str
    password: str
    host: str | None
    port: int | None
    path: str
    options: dict[str, str]


def malformed_url(key: str, form: str) -> ConfigError:
    return ConfigError(f"{key} must look like {form}, with any @ / % , in the password percent-encoded.")


def parse_url(text: str, schemes: Collection[str]) -> ServerUrl | None:
    """None if it is malformed. A driver named in the scheme, as in mysql+pymysql, is ignored."""
    match = _URL.fullmatch(text.strip())
    if not match or match["scheme"].lower() not in schemes:
        return None
    try:
        place = urlsplit(f"//{match['place']}", allow_fragments=False)
        port = place.port
    except ValueError:
        return None
    user, password = (unquote(match[part] or "") for part in ("user", "password"))
    options = dict(parse_qsl(place.query))
    return ServerUrl(match["scheme"].lower(), user, password, place.hostname, port, place.path, options)


def without_passwords(urls: str | Sequence[str]) -> str:
    """Even in a URL that is malformed because of what its password holds."""
    # Split only where another URL begins: a stray comma may be part of a password.
    listed = re.split(r",\s*(?=https?://)", urls) if isinstance(urls, str) else urls
    without_logins = (re.sub(r"(://[^:/]*):.*@", r"\1@", url) for url in listed)
    return ",".join(re.sub(r"(?i)(passw[^=&]*=)[^&]*", r"\1", url) for url in without_logins)
