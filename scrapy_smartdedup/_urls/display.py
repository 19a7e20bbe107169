"""Write URLs as they may be written to a log."""

import re

MAX_SHOWN = 4096
_PASSWORD = re.compile(r"(://[^/?#:]*):[^/?#]*@")
_ESCAPED_PASSWORD = re.compile(
    r"(%2F%2F(?:(?!%2F|%3A)[^/?#&:]){0,200})%3A(?:(?!%2F)[^/?#&]){0,200}%40", re.I
)
_SECRET_VALUE = re.compile(
    r"((?:auth|code|credential|jwt|key|nonce|otp|pass|pwd|secret|sess|sid|sig|ticket|token)"
    r"[\w.-]{0,30}(?:=|%(?:25)?3D))[^&;\s\"']+",
    re.I,
)
# No word is that long and has digits or inner capitals. A pattern has `#` for digits.
_TOKEN = re.compile(
    r"(?<![\w#%-])(?=[\w#-]{0,200}?(?:[0-9#][A-Za-z]+[0-9#]|[a-z][A-Z]{2}|[A-Z][a-z][A-Z]))"
    r"(?:[\w#-]{0,40}?[A-Za-z0-9#]{14}|[0-9a-f#]{3,8}(?:-[0-9a-f#]{1,12}){4})[\w#-]*",
    re.A,
)
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def printable(text: str) -> str:
    """Return one line, with nothing in it that a terminal would obey."""
    return _UNPRINTABLE.sub(lambda match: f"%{ord(match[0]) & 0xFF:02X}", text)


def without_tokens(text: str) -> str:
    """Put `*` for what may be a password or a token in the URLs and patterns of a text."""
    return _TOKEN.sub("*", _SECRET_VALUE.sub(r"\1*", shown(text)))


def shown(url: str) -> str:
    """Return the URL without its password, cut to a length that a log can hold."""
    if "@" in url:
        url = _PASSWORD.sub(r"\1@", url)
    if "%40" in url:  # in a URL that is the value of a parameter
        url = _ESCAPED_PASSWORD.sub(r"\1%40", url[: 2 * MAX_SHOWN])
    return printable(url[:MAX_SHOWN])
