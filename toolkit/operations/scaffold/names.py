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
_PEOPLE = re.compile(
    r"(^|_)(usermeta|(user|account|admin|login|customer|client|employee|patient|subscriber)s?)$"
    r"|(^|_)user_(profiles?|settings|preferences|roles?|groups?)$"
)
_PERSONAL = re.compile(
    r"(^|_)(e_?mail|(tele|cell|mobile)?_?phone|fax|ip|ip_?address|dob|birth_?(date|day)|date_of_birth)\d?(_|$)"
    r"|(billing|shipping|ship|delivery|home)_?(address|street|city|post(al)?_?code|zip|(first|last)_?name)"
)


def snake_case(name: str) -> str:
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name)).strip("_").lower()


def looks_secret(name: str) -> bool:
    return bool(_SECRET.search(snake_case(name)))


def holds_history(table: str) -> bool:
    return bool(_HISTORY.search(snake_case(table)))


def holds_people(table: str) -> bool:
    return bool(_PEOPLE.search(snake_case(table)))


def looks_personal(column: str) -> bool:
    return bool(_PERSONAL.search(snake_case(column)))


def singular(name: str) -> str:
    return re.sub(r"(?<=ss)es$|(?<!s)s$", "", re.sub(r"ies$", "y", name))
