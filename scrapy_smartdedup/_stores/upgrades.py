"""Read what earlier releases stored. No other file knows of their formats."""

from __future__ import annotations

import io
import pickle
import re
from collections.abc import Callable
from typing import Any

from itemadapter import ItemAdapter

from .._urls.canonical import Url
from . import values

_PLAIN_CLASSES = frozenset(
    """builtins:set builtins:frozenset builtins:bytearray collections:OrderedDict datetime:date
    datetime:datetime datetime:time datetime:timedelta datetime:timezone decimal:Decimal
    lxml.etree:_ElementUnicodeResult""".split()
)
_KEPT_IN_PATH = re.compile("%(?=2[146-9A-C]|3[AD]|40)", re.I)
_KEPT_IN_QUERY = re.compile("%(?=3B)", re.I)
_GUARD = "%FF%FE"  # stands for the `%` of an escape that the parser is not to read


class _PlainUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        path = f"{module}:{name}"
        kind = values.loaded_class(path)
        if kind and (path in _PLAIN_CLASSES or ItemAdapter.is_item_class(kind)):
            return kind
        raise pickle.UnpicklingError(f"it holds a {module}.{name}, which only pickle can store")


def unpickled(data: bytes) -> Any:
    """Read a pickle of plain values and items. One that would call anything else is refused."""
    return _PlainUnpickler(io.BytesIO(data)).load()


def safe_request(data: bytes) -> bytes:
    """Convert a request that format 2 pickled. One that cannot be converted stays as it is."""
    try:
        return values.REQUEST + values.dumps(unpickled(data), is_exact=True)
    except Exception:  # a pickle may raise anything
        return data


def earlier_spelling(raw: str, parse: Callable[[str], Url]) -> str | None:
    """Return the canonical form of format 2, if it differs: that told `(` from `%28`."""
    path, mark, query = raw.partition("?")
    guarded = _KEPT_IN_PATH.sub(_GUARD, path) + mark + _KEPT_IN_QUERY.sub(_GUARD, query)
    if guarded == raw:
        return None
    return re.sub(_GUARD + "(..)", lambda found: "%" + found[1].upper(), parse(guarded).text)
