"""Define the marks that stand for variable-looking text. The method is crawlergo's."""

import re
import string
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import unquote

LONG_VALUE = 16  # characters; few names of routes are as long, and few tokens are shorter
LONG_NAME = 32  # the same for a path segment or a parameter's name, which are wordier
_LONGEST_NAME = 128  # of a parameter, however readable; nested fields come near it
MAX_TEXT = 200  # characters of a name or value that are read, to bound time and memory
SHORTEST_HEX = 7  # digits of a hash, as Git shortens it
_SLUG_WORDS = 3  # a route's name seldom has as many
_ODD_PIECES = 3  # in a random token; a name has one or two, as in `listSAMLv2Providers`
_STRICT_KINDS = 3  # of character, for `mix_str`


@dataclass(frozen=True, slots=True, eq=False)
class Mark:
    """Holds what stands for a piece of a URL in its pattern."""

    name: str
    is_sure: bool = True  # by spelling alone; any other waits for the counters


CUSTOM, LIST, BOOL = Mark("{custom}"), Mark("{list}"), Mark("{bool}")
NUMBER, TIME = Mark("{number}"), Mark("{time}")
CHINESE, UNICODE, URLENCODE = Mark("{chinese}"), Mark("{unicode}"), Mark("{urlencode}")
LONG, MIX_NUM = Mark("{long}"), Mark("{mix_num}")
NO_LOWER, MIX_STR = Mark("{no_lower}"), Mark("{mix_str}")
LONG_TEXT = Mark("{long}", is_sure=False)
UPPER, LOWER = Mark("{upper}", is_sure=False), Mark("{lower}", is_sure=False)
MIX_ALPHA_NUM = Mark("{mix_alpha_num}", is_sure=False)
MIX_SYMBOL = Mark("{mix_symbol}", is_sure=False)
FIX_PARAM, FIX_PATH = "{fix_param}", "{fix_path}"

_NUMBER_OR_TIME = re.compile(r"(-?\d[\d.]*)|\d+(?:[-/:T +_.]\d+)+Z?", re.ASCII).fullmatch
has_three_digits = re.compile(r"[^0-9%]*[0-9][^0-9%]*[0-9][^0-9%]*[0-9]").match
_UNICODE = re.compile(r"[\\%]u[0-9A-Fa-f]{4}").search
_ESCAPE = re.compile(r"%[0-9A-Fa-f]{2}").search
_OTHER_SCRIPT = re.compile(r"[^\x00-\u024f\u1e00-\u206f]").search
_HEX = re.compile(f"[0-9a-f]{{{SHORTEST_HEX},}}").fullmatch
_TOKEN = re.compile(r"[A-Za-z0-9_-]+").fullmatch
_LOWER_WORDS = re.compile(r"[a-z_./+-]+").fullmatch
_PIECES = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+").findall
_IS_SAYABLE = re.compile(r"(?!.*[^aeiouy]{6}).*[aeiouy].*", re.IGNORECASE).fullmatch
_SYMBOL = re.compile(r"[^\w.-]").search
_DIGITS = re.compile(r"\d+")
_KINDS = tuple(re.compile(kind).search for kind in ("[a-z]", "[A-Z]", "[0-9]", "[_-]"))
_AS_KINDS = bytes.maketrans(
    (string.ascii_lowercase + string.ascii_uppercase + string.digits).encode(),
    b"a" * 26 + b"A" * 26 + b"0" * 10,
)

Shape = frozenset[int]  # the kinds of character in a name
_SLUG_SHAPE: Shape = frozenset()


def is_slug(text: str) -> bool:
    return text.count("-") + text.count("_") + 1 >= _SLUG_WORDS


def shape_of(text: str) -> Shape:
    """Return what `blue-tit` and `red-kite` share, and `by_email` and `how-to-feed` do not."""
    if is_slug(text):
        return _SLUG_SHAPE
    return frozenset(text.encode(errors="replace").translate(_AS_KINDS))


def is_random(text: str) -> bool:
    """Return whether it is a token, as against words that are run together."""
    if _LOWER_WORDS(text) or not _TOKEN(text):
        return False
    odd = sum(len(piece) == 1 or not _IS_SAYABLE(piece) for piece in _PIECES(text))
    return odd >= _ODD_PIECES or (text.isalnum() and len(_DIGITS.findall(text)) > 1)


def _foreign_mark(text: str) -> Mark | None:
    if not text.isascii() and _OTHER_SCRIPT(text):
        return CHINESE
    return UNICODE if _UNICODE(text) else URLENCODE if _ESCAPE(text) else None


def _mark(text: str, long: int, strict: bool) -> Mark | None:
    if "%" in text:
        text = unquote(text)
    if text < ":" and (found := _NUMBER_OR_TIME(text)):  # digits and `-` sort before `:`
        return NUMBER if found.lastindex else TIME
    if ("%" in text or "\\" in text or not text.isascii()) and (foreign := _foreign_mark(text)):
        return foreign
    size, is_word = len(text), text.isalpha()
    is_id = (not is_word and (has_three_digits(text) or _HEX(text))) or (
        size >= LONG_VALUE and is_random(text)
    )
    if size >= long:
        return LONG if is_id or strict else LONG_TEXT
    if strict:
        if not _KINDS[0](text):
            return NO_LOWER
        if not is_word and sum(1 for has in _KINDS if has(text)) >= _STRICT_KINDS:
            return MIX_STR
    if is_id:
        return MIX_NUM
    if is_word:
        return LOWER if text.islower() else UPPER if text.isupper() else None
    if text.isalnum():
        return MIX_ALPHA_NUM
    return MIX_SYMBOL if _SYMBOL(text) else None


@lru_cache(maxsize=16_384)
def value_mark(value: str, strict: bool = False) -> Mark | None:
    if value.lower() in ("true", "false"):
        return BOOL
    return _mark(value, LONG_VALUE, strict) if value else None


@lru_cache(maxsize=16_384)
def segment_mark(segment: str, strict: bool = False) -> Mark | None:
    return _mark(segment, LONG_NAME, strict) if segment else None


@lru_cache(maxsize=4096)
def marked_name(name: str) -> str:
    """Return a parameter's name, with what varies in it marked: `row{number}`."""
    is_one_run = name.isalpha() and name.islower()
    if len(name) >= LONG_NAME and (
        len(name) > _LONGEST_NAME or is_one_run or is_random(name) or _HEX(name)
    ):
        return LONG.name
    return _DIGITS.sub(NUMBER.name, unquote(name))
