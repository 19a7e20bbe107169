"""The marks that stand for variable-looking text. The method is crawlergo's."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

LONG_VALUE = 16
LONG_NAME = 32

_NUMBER = re.compile(r"-?\d[\d.]*", re.ASCII).fullmatch
_TIME = re.compile(r"\d+(?:[-/:T +_.]\d+)+Z?", re.ASCII).fullmatch
_UNICODE = re.compile(r"[\\%]u[0-9A-Fa-f]{4}").search
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}").search
_OTHER_SCRIPT = re.compile(r"[^\x00-\u024f\u1e00-\u206f]").search
_HEX = re.compile(r"[0-9a-f]{7,}").fullmatch
_TOKEN = re.compile(r"[\w-]+", re.ASCII).fullmatch
_WORDS = re.compile(r"(?:[A-Z]?[a-z]{2,}|[A-Z]{2,4}|[-_.]|\d)").sub
_SYMBOL = re.compile(r"[^\w.-]").search
_DIGITS = re.compile(r"\d+")
_KINDS = tuple(re.compile(kind).search for kind in ("[a-z]", "[A-Z]", "[0-9]", "[_-]"))


class Mark(NamedTuple):
    name: str
    is_sure: bool  # by spelling alone; any other waits for the counters


def _sure(name: str) -> Mark:
    return Mark("{" + name + "}", True)


def _unsure(name: str) -> Mark:
    return Mark("{" + name + "}", False)


CUSTOM, LIST, NUMBER = _sure("custom"), _sure("list"), _sure("number")
BOOL = _sure("bool")
LOWER = _unsure("lower")
FIX_PARAM, FIX_PATH = "{fix_param}", "{fix_path}"


def _plain_mark(text: str) -> Mark | None:
    """The marks that mean the same anywhere in a request."""
    if _NUMBER(text):
        return NUMBER
    if _TIME(text):
        return _sure("time")
    if not text.isascii() and _OTHER_SCRIPT(text):
        return _sure("chinese")
    if "%" in text or "\\" in text:
        if _UNICODE(text):
            return _sure("unicode")
        if _ESCAPE(text):
            return _sure("urlencode")
    return None


def _is_random(text: str) -> bool:
    """A long token, as against words that are run together."""
    if len(text) < LONG_VALUE or not _TOKEN(text):
        return False
    return len(_WORDS("", text)) > 2 or (text.isalnum() and len(_DIGITS.findall(text)) > 1)


def _mixed_mark(text: str, long: int, strict: bool) -> Mark | None:
    digits = 0 if text.isalpha() else sum(map(str.isdigit, text))
    is_id = digits >= 3 or (digits and _HEX(text)) or _is_random(text)
    if len(text) >= long:
        return Mark("{long}", bool(is_id) or strict)
    if strict:
        if not _KINDS[0](text):
            return _sure("no_lower")
        if sum(1 for has in _KINDS if has(text)) >= 3:
            return _sure("mix_str")
    if is_id:
        return _sure("mix_num")
    if text.isalpha():
        return _unsure("upper") if text.isupper() else LOWER if text.islower() else None
    if text.isalnum():
        return _unsure("mix_alpha_num")
    return _unsure("mix_symbol") if _SYMBOL(text) else None


@lru_cache(maxsize=16_384)
def value_mark(value: str, strict: bool = False) -> Mark | None:
    if not value:
        return None
    if value.lower() in ("true", "false"):
        return BOOL
    text = unquote(value) if "%" in value else value
    return _plain_mark(text) or _mixed_mark(text, LONG_VALUE, strict)


@lru_cache(maxsize=16_384)
def segment_mark(segment: str, strict: bool = False) -> Mark | None:
    if not segment:
        return None
    text = unquote(segment) if "%" in segment else segment
    return _plain_mark(text) or _mixed_mark(text, LONG_NAME, strict)


@lru_cache(maxsize=4096)
def marked_name(name: str) -> str:
    if len(name) >= LONG_NAME and (len(name) > 4 * LONG_NAME or _is_random(name) or _HEX(name)):
        return "{long}"
    return (
        "{long}"
        if len(name) >= LONG_NAME and name.isalpha() and name.islower()
        else _DIGITS.sub("{number}", unquote(name))
    )
