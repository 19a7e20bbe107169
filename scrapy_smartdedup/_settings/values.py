"""Read each kind of value, from Python or from the text that `-s` gives.

A reader raises `ValueError` with what is allowed; `named` adds the setting's name.
"""

import json
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeVar

from .._errors import SettingError
from .._urls.escapes import ascii_host
from .._urls.matchers import UrlMatcher, url_matcher

T = TypeVar("T")
Reader = Callable[[Any], T]

_UNITS = {
    **dict.fromkeys(["", "s", "sec", "second", "seconds"], 1),
    **dict.fromkeys(["m", "min", "minute", "minutes"], 60),
    **dict.fromkeys(["h", "hour", "hours"], 3600),
    **dict.fromkeys(["d", "day", "days"], 86_400),
    **dict.fromkeys(["w", "week", "weeks"], 604_800),
}
_DURATION = re.compile(r"([0-9]{1,10}(?:\.[0-9]{1,9})?)? ?([a-z]*)")
_LONGEST = 1e10  # seconds: the ten digits that a text may have
_RATE_FORMS = 'a count above zero per period, such as "30/60s", "5/s", "100/10m", "5000/1d"'


class Rate(NamedTuple):
    limit: int
    seconds: float


def named(name: str, read: Reader[T], value: Any, *, is_secret: bool = False) -> T:
    try:
        return read(value)
    except ValueError as error:
        got = "" if is_secret else f"; got {value!r}"
        raise SettingError(f"{name} must be {error}{got}") from None


def decoded(value: Any) -> Any:
    """Return the list or dict that a string spells in JSON, if it does."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            pass
    return value


def choice(*allowed: str) -> Reader[str]:
    def read(value: Any) -> str:
        if value not in allowed:
            raise ValueError(f"one of {', '.join(allowed)}")
        return str(value)

    return read


def boolean(value: Any) -> bool:
    word = str(value).lower()
    if word not in ("true", "false", "1", "0"):
        raise ValueError("True or False")
    return word in ("true", "1")


def whole(least: int) -> Reader[int]:
    def read(value: Any) -> int:
        text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
        if not re.fullmatch(r"[0-9]{1,18}", text) or int(text) < least:
            raise ValueError(f"a whole number, {least} or more")
        return int(text)

    return read


def fraction(value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not 0 < number < 1:
        raise ValueError("a number between 0 and 1, such as 0.001")
    return number


def share(value: Any) -> float:
    """Return a fraction, or 0 for off."""
    return 0 if str(value).lower() in ("0", "0.0", "false") else fraction(value)


def duration(value: Any) -> float:
    value = value.total_seconds() if hasattr(value, "total_seconds") else value
    if isinstance(value, float) and 0 < value < _LONGEST:
        return value
    match = _DURATION.fullmatch(str(value).strip().lower())
    if not match or not match[0] or match[2] not in _UNITS or float(match[1] or 1) <= 0:
        raise ValueError('seconds above zero, or a time such as "90s", "15m", "12h", "7d"')
    return float(match[1] or 1) * _UNITS[match[2]]


def duration_or_zero(value: Any) -> float:
    return 0 if str(value) in ("0", "0.0") else duration(value)


def rate(value: Any) -> Rate:
    count, _, period = str(value).partition("/")
    try:
        return Rate(whole(1)(count.strip()), duration(period))
    except ValueError:
        raise ValueError(_RATE_FORMS) from None


def text(value: Any) -> str:
    if not isinstance(value, str | os.PathLike):
        raise ValueError("a string")
    return str(value)


def words(value: Any) -> tuple[str, ...]:
    value = decoded(value)
    if isinstance(value, str):
        value = [word.strip() for word in value.split(",") if word.strip()]
    if not isinstance(value, Iterable) or not all(isinstance(word, str) for word in value):
        raise ValueError("a list of strings")
    return tuple(value)


def extending(built_in: tuple[str, ...]) -> Reader[tuple[str, ...]]:
    """Read a list that extends.

    A list adds to the built-in one, and "-name" takes from it; False or [] switches it off.
    """

    def read(value: Any) -> tuple[str, ...]:
        given = () if str(value).lower() in ("false", "0") else words(value)
        names = (name for name in (*built_in, *given) if given and name[:1] != "-")
        return tuple(name for name in names if f"-{name}" not in given)

    return read


def regex(value: Any, *, is_generous: bool = False) -> UrlMatcher:
    """Return a regular expression or a short pattern. See `url_matcher`."""
    try:
        if isinstance(value, str | re.Pattern) and isinstance(getattr(value, "pattern", ""), str):
            return url_matcher(value, is_generous=is_generous)
    except (re.error, RecursionError, OverflowError, ValueError) as error:
        raise ValueError(
            f"a valid regular expression ({error}), or a short pattern such as /**?sort=*&**"
        ) from None
    raise ValueError("a regular expression or a short pattern, or a list of them")


def regexes(value: Any, *, is_generous: bool = False) -> tuple[UrlMatcher, ...]:
    # A string is one regex: commas and brackets are part of its syntax.
    listed = decoded(value)
    if not isinstance(listed, list | tuple | set | frozenset) or (
        isinstance(value, str) and not all(isinstance(one, str) for one in listed)
    ):
        listed = [value]
    return tuple(regex(one, is_generous=is_generous) for one in listed)


allow_list = partial(regexes, is_generous=True)


def keyed(read_key: Reader[Any], read: Reader[T], every: str) -> Reader[dict[Any, T | None]]:
    """Read a dict, or one value that stands under the key `every`. None in a dict means "off"."""

    def read_all(value: Any) -> dict[Any, T | None]:
        value = decoded(value)
        given = value if isinstance(value, Mapping) else {every: value}
        return {read_key(k): None if one is None else read(one) for k, one in given.items()}

    return read_all


def fields_by_class(value: Any) -> dict[str, tuple[str, ...]]:
    """Read fields by item class.

    A class is given by itself, its path or its name, and is known here by its name.
    """

    def name_of(kind: Any) -> str:
        return kind.__name__ if isinstance(kind, type) else text(kind).rpartition(".")[2]

    try:
        return {name: some or () for name, some in keyed(name_of, words, "*")(value).items()}
    except ValueError:
        raise ValueError(
            "a field's name, a list of names, or a dict of those by item class"
        ) from None


def by_domain(read: Reader[T]) -> Reader[dict[str, T | None]]:
    def read_all(value: Any) -> dict[str, T | None]:
        try:
            return keyed(domain, read, "*")(value)
        except ValueError as error:
            raise ValueError(
                f'{error}, or a dict of those by domain, with "*" for the rest'
            ) from None

    return read_all


def domain(value: Any) -> str:
    name = text(value).lower().strip(".")
    if not re.fullmatch(r"\*|[\w.-]+|\[[0-9a-f:.]+\]", name):
        raise ValueError("a host name with no scheme, port or path")
    return ascii_host(name)


def domains(value: Any) -> tuple[str, ...]:
    return tuple(map(domain, words(value)))


def counts(defaults: Mapping[str, int]) -> Reader[dict[str, int]]:
    def read(value: Any) -> dict[str, int]:
        value = decoded(value)
        if not isinstance(value, Mapping) or not set(value) <= set(defaults):
            raise ValueError(f"a dict with any of the keys {', '.join(defaults)}")
        return {**defaults, **{name: whole(1)(count) for name, count in value.items()}}

    return read


def address(*schemes: str) -> Reader[str]:
    def read(value: Any) -> str:
        if not text(value).startswith(tuple(f"{scheme}://" for scheme in schemes)):
            raise ValueError(f"a URL that starts with {', '.join(f'{s}://' for s in schemes)}")
        return str(value)

    return read


def mirrors(value: Any) -> dict[str, str]:
    """Read `{copy: main}`, or groups whose first member is the main one."""
    value = decoded(value)
    allowed = 'a dict such as {"www.example.org": "example.org"}, or lists of hosts, main first'
    try:
        if isinstance(value, Mapping):
            pairs = list(value.items())
        else:
            groups = [value] if isinstance(value, str) or isinstance(value[0], str) else value
            pairs = [(copy, group[0]) for group in map(words, groups) for copy in group[1:]]
        found = {text(a).lower().rstrip("/"): text(b).lower().rstrip("/") for a, b in pairs}
        for name in (*found, *found.values()):
            ascii_host(name)  # refused here, though a stored job knows it as it was typed
    except (TypeError, ValueError, LookupError):
        if not value:
            return {}
        raise ValueError(allowed) from None
    if not all(re.fullmatch(r"(https?://)?[^/\s]+", name) for name in (*found, *found.values())):
        raise ValueError(allowed)
    return found
