"""What the name of a table or a column suggests."""

import re

_SECRET = re.compile(
    r"passw|passphrase|passcode|secret|credential|token|(api|private|access|signing|encryption|auth)_?key"
    r"|(card|cc)_?(number|num|no)\b|credit_?card|social_?security|recovery_?code|security_?(answer|code)"
    r"|(activation|reset|verification|confirmation|auth|backup)_?(key|code)|two_?factor|encrypted"
    r"|(^|_)(pass|pwd|pw|hash|hashed|salt|digest|otp|totp|mfa|pin|ssn|cvv|cvc|iban|jwt|cookie)(_|$)"
    r"|(^|_)(sessions?$|session_?(id|key|data))"
)
_HISTORY = re.compile(
    r"(^|_)(historical\w+|histor(y|ies)|(change|audit)?logs?|logging|log_?entr(y|ies)|audits?|revisions?|versions?)($|_)"
)
_USERS = re.compile(
    r"(^|_)(users?|usermeta|accounts?|admins?|logins?)$|(^|_)user_(profiles?|settings|preferences|roles?|groups?)$"
)


def snake_case(name: str) -> str:
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name)).strip("_").lower()


def looks_secret(name: str) -> bool:
    return bool(_SECRET.search(snake_case(name)))


def holds_history(table: str) -> bool:
    return bool(_HISTORY.search(snake_case(table)))


def holds_users(table: str) -> bool:
    return bool(_USERS.search(snake_case(table)))


def singular(name: str) -> str:
    return re.sub(r"(?<=ss)es$|(?<!s)s$", "", re.sub(r"ies$", "y", name))
