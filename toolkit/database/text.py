"""Stored text that is not UTF-8, such as an emoji that a client wrote as two surrogates.

MariaDB keeps such bytes, and the driver would stop in the middle of the result that holds them. So each is read
as a mark: three of the characters that Unicode reserves for a program's internal use. Marked text is valid
everywhere, and turns back into the same bytes in SQL.
"""

import codecs
import re

CODEC = "toolkit_utf8"
MARK = "\ufdef"

_FIRST_DIGIT = 0xFDD0
_MARKED_BYTE = re.compile(f"{MARK}([\ufdd0-\ufddf])([\ufdd0-\ufddf])")


def stored_bytes(text: str) -> bytes:
    return _MARKED_BYTE.sub(lambda mark: chr(0xDC00 + _byte(mark)), text).encode(errors="surrogateescape")


def first_bad_bytes(text: str) -> str:
    return bytes(map(_byte, _MARKED_BYTE.finditer(text)))[:8].hex().upper()


def _byte(mark: re.Match[str]) -> int:
    return (ord(mark[1]) - _FIRST_DIGIT) * 16 + ord(mark[2]) - _FIRST_DIGIT


def _mark(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    digits = (divmod(byte, 16) for byte in error.object[error.start : error.end])
    return "".join(
        f"{MARK}{chr(_FIRST_DIGIT + high)}{chr(_FIRST_DIGIT + low)}" for high, low in digits
    ), error.end


_CODEC_INFO = codecs.CodecInfo(
    codecs.utf_8_encode, lambda data, errors=None: codecs.utf_8_decode(data, CODEC, True), name=CODEC
)
codecs.register_error(CODEC, _mark)
codecs.register(lambda name: _CODEC_INFO if name == CODEC else None)
