"""Store the values that spiders use, in a form that runs no code when it is read."""

import sys
from collections.abc import Callable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import partial, reduce
from typing import Any, NamedTuple

import msgpack

from .._items import item_adapter


class _Type(NamedTuple):
    of: type
    to_plain: Callable[[Any], Any]
    from_plain: Callable[[Any], Any]


# The place in this list is the stored code, so a new type goes at its end.
_TYPES = (
    _Type(tuple, list, tuple),
    _Type(set, list, set),
    _Type(frozenset, list, frozenset),
    _Type(datetime, datetime.isoformat, datetime.fromisoformat),
    _Type(date, date.isoformat, date.fromisoformat),
    _Type(time, time.isoformat, time.fromisoformat),
    _Type(
        timedelta, lambda one: [one.days, one.seconds, one.microseconds], lambda n: timedelta(*n)
    ),
    _Type(Decimal, str, Decimal),
    _Type(int, hex, partial(int, base=16)),  # one of over 64 bits
)
_CODES = {one.of: code for code, one in enumerate(_TYPES)}
REQUEST = b"\xc1\x01"  # leads a stored request: a byte that starts no other format, and a version
_ITEM = 127
_BASES = (dict, list, int, float, bytes)
_TEXT = "surrogatepass"


def path_of(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def loaded_class(path: str) -> Any:
    """Return the class of that name, or None. Nothing is imported, as that would run code."""
    module, _, name = path.partition(":")
    inside = lambda outer, part: getattr(outer, "__dict__", {}).get(part)  # noqa: E731
    found = reduce(inside, name.split("."), sys.modules.get(module))
    return found if isinstance(found, type) else None


def item_from(path: str, fields: dict[str, Any]) -> Any:
    """Return an item of that class without calling its constructor, or None if there is none."""
    kind = loaded_class(path)
    if not (kind and item_adapter().is_item_class(kind)):
        return None
    if issubclass(kind, dict):
        return fields
    if build := getattr(kind, "model_construct", None):  # pydantic
        return build(**fields)
    item = object.__new__(kind)
    for name, value in {"_values": fields}.items() if isinstance(item, Mapping) else fields.items():
        object.__setattr__(item, name, value)
    return item


def _encoded(value: Any, *, is_exact: bool) -> Any:
    kind = type(value)
    if kind in _CODES:
        plain = _TYPES[_CODES[kind]].to_plain(value)
        return msgpack.ExtType(_CODES[kind], dumps(plain, is_exact=is_exact))
    is_item = item_adapter().is_item(value) and not isinstance(value, dict)
    if is_item and (loaded_class(path_of(kind)) is kind or not is_exact):
        plain = [path_of(kind), dict(item_adapter()(value))]
        return msgpack.ExtType(_ITEM, dumps(plain, is_exact=is_exact))
    if isinstance(value, str) and not (is_exact and isinstance(value, Enum)):
        return "".join(value)  # lxml has strings of its own, and an enum's `str` is its name
    if is_exact:
        raise TypeError(f"{kind.__name__} is none of the types that can be stored safely")
    if isinstance(value, tuple | set):
        return list(value)
    return next((base for base in _BASES if isinstance(value, base)), str)(value)


def _decoded(code: int, data: bytes, *, is_exact: bool) -> Any:
    plain = loads(data, is_exact=is_exact)
    if code != _ITEM:
        return _TYPES[code].from_plain(plain)
    path, fields = plain
    if (item := item_from(path, fields)) is None and is_exact:
        raise ValueError(f"the item class {path} is not loaded")
    return fields if item is None else item


def dumps(value: Any, *, is_exact: bool = False) -> bytes:
    """Return MessagePack. An unknown type is simplified, or raises if `is_exact`."""
    default = partial(_encoded, is_exact=is_exact)
    data: bytes = msgpack.packb(value, default=default, strict_types=True, unicode_errors=_TEXT)
    return data


def loads(data: bytes, *, is_exact: bool = False) -> Any:
    """Read what `dumps` wrote. An unknown item class gives a dict, or raises if `is_exact`."""
    hook = partial(_decoded, is_exact=is_exact)
    return msgpack.unpackb(data, ext_hook=hook, strict_map_key=False, unicode_errors=_TEXT)
