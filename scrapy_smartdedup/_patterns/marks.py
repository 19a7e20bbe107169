"""The marks that stand for variable-looking text. The method is crawlergo's."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote

LONG_VALUE = 16
LONG_NAME = 32

_NUMBER_OR_TIME = re.compile(r"(-?\d[\d.]*)|\d+(?:[-/:T +_.]\d+)+Z?", re.ASCII).fullmatch
_THREE_DIGITS = re.compile(r"\D*\d\D*\d\D*\d").match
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


CUSTOM, LIST, NUMBER, BOOL = (
    Mark(f"{{{name}}}", True) for name in ("custom", "list", "number", "bool")
)
_SURE = {
    name: Mark(f"{{{name}}}", True)
    for name in "time chinese unicode urlencode long no_lower mix_str mix_num".split()
}
_UNSURE = {
    name: Mark(f"{{{name}}}", False) for name in "long upper mix_alpha_num mix_symbol".split()
}
LOWER = Mark("{lower}", False)
FIX_PARAM, FIX_PATH = "{fix_param}", "{fix_path}"


def _is_random(text: str) -> bool:
    """A long token, as against words that are run together."""
    if not _TOKEN(text):
        return False
    return len(_WORDS("", text)) > 2 or (text.isalnum() and len(_DIGITS.findall(text)) > 1)


def _foreign_mark(text: str) -> Mark | None:
    if not text.isascii() and _OTHER_SCRIPT(text):
        return _SURE["chinese"]
    return _SURE["unicode"] if _UNICODE(text) else _SURE["urlencode"] if _ESCAPE(text) else None


def _mark(text: str, long: int, strict: bool) -> Mark | None:
    if "%" in text:
        text = unquote(text)
    if found := _NUMBER_OR_TIME(text):
        return NUMBER if found.lastindex else _SURE["time"]
    if ("%" in text or "\\" in text or not text.isascii()) and (foreign := _foreign_mark(text)):
        return foreign
    size, is_word = len(text), text.isalpha()
    is_id = (not is_word and (_THREE_DIGITS(text) or _HEX(text))) or (
        size >= LONG_VALUE and _is_random(text)
    )
    if size >= long:
        return _SURE["long"] if is_id or strict else _UNSURE["long"]
    if strict:
        if not _KINDS[0](text):
            return _SURE["no_lower"]
        if not is_word and sum(1 for has in _KINDS if has(text)) >= 3:
            return _SURE["mix_str"]
    if is_id:
        return _SURE["mix_num"]
    if is_word:
        return _UNSURE["upper"] if text.isupper() else LOWER if text.islower() else None
    if text.isalnum():
        return _UNSURE["mix_alpha_num"]
    return _UNSURE["mix_symbol"] if _SYMBOL(text) else None


@lru_cache(maxsize=16_384)
def value_mark(value: str, strict: bool = False) -> Mark | None:
    if value.lower() in ("true", "false"):
        return BOOL
    return _mark(value, LONG_VALUE, strict) if value else None


def segment_mark(segment: str, strict: bool = False) -> Mark | None:
    return _mark(segment[:200], LONG_NAME, strict) if segment else None


@lru_cache(maxsize=4096)
def marked_name(name: str) -> str:
    if len(name) >= LONG_NAME and (len(name) > 4 * LONG_NAME or _is_random(name) or _HEX(name)):
        return "{long}"
    return (
        "{long}"
        if len(name) >= LONG_NAME and name.isalpha() and name.islower()
        else _DIGITS.sub("{number}", unquote(name))
    )
