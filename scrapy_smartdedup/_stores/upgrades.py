"""Convert what earlier releases stored."""

from __future__ import annotations

import io
import json
import pickle
import re
import time
from collections.abc import Callable, Mapping, Sequence
from struct import calcsize
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from .._errors import StoreError
from .._items import item_adapter
from .._urls.canonical import Url
from .._urls.keys import key_of
from . import values
from .base import Control, Seen, Store
from .description import FORMAT

if TYPE_CHECKING:
    from .redis.connection import RedisConnection

_OLD_WORKER_SECONDS = 12  # a worker of format 1 that has stopped is listed for ten more
_AT_ONCE = 1000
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
        if kind and (path in _PLAIN_CLASSES or item_adapter().is_item_class(kind)):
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


def unlisted_topics(redis: RedisConnection, shape: Mapping[str, Any]) -> set[str]:
    """Return the journal's topics, if the job has format 1, which kept no set of them."""
    start = redis.key("journal")
    keys = redis.keys(start + "*") if shape["format"] == 1 else ()
    return {unquote(key.removeprefix(start)) for key in keys}


def upgrade_redis(redis: RedisConnection, control: Control, description: bytes) -> None:
    """Convert a job, once the workers of an earlier release have stopped."""
    client, shape = redis.client, json.loads(description)
    if shape["format"] == FORMAT:
        return
    deadline = time.monotonic() + _OLD_WORKER_SECONDS
    while control.posts("workers") and redis.call(client.get, redis.prefix + "job") == description:
        if time.monotonic() > deadline:
            raise StoreError(
                f"workers of an earlier release are running the job on {redis.name}. "
                "Stop them all, and start again"
            )
        time.sleep(0.5)
    for keys in redis.shards:
        redis.call(_unpickle_requests, redis, keys.items)
        redis.call(client.unlink, keys.meta.removesuffix("meta") + "counts")  # of format 1
    topics = list(unlisted_topics(redis, shape))
    for at in range(0, len(topics), _AT_ONCE):
        redis.call(client.sadd, redis.prefix + "topics", *topics[at : at + _AT_ONCE])


def _unpickle_requests(redis: RedisConnection, key: str) -> None:
    for member, item in redis.client.hscan_iter(key, count=_AT_ONCE):
        label, _, data = item.partition(b"\0")
        if (safe := safe_request(data)) != data:
            # A worker that has upgraded the job meanwhile may have finished the request.
            redis.evaluate(("replace",), [key], member, label + b"\0" + safe)


class EarlierKeys:
    """Looks a URL up under its key of format 2, which told `(` from `%28`."""

    def __init__(self, seen: Seen, parse: Callable[[str], Url]) -> None:
        self._seen, self._parse = seen, parse

    @classmethod
    def of(cls, store: Store, parse: Callable[[str], Url]) -> EarlierKeys | None:
        return cls(store.seen, parse) if store.shape.get("first_format", 3) < 3 else None

    def has(self, raw: str, method: str, body: bytes) -> bool:
        path, mark, query = raw.partition("?")
        guarded = _KEPT_IN_PATH.sub(_GUARD, path) + mark + _KEPT_IN_QUERY.sub(_GUARD, query)
        if guarded == raw:
            return False
        old = re.sub(_GUARD + "(..)", lambda one: "%" + one[1].upper(), self._parse(guarded).text)
        return key_of(old, method, body) in self._seen


def note_fields(stored: Mapping[str, Any], meta: Mapping[str, Any]) -> dict[str, Any]:
    """Convert the note on a request from format 1, which was a dict."""
    url, hops = stored.get("tried") or (None, 0)
    is_sent_again = "retry_times" in meta or "waits" in stored
    is_same = url is not None and hops == len(meta.get("redirect_urls", ()))
    return {
        **{name: stored.get(name) for name in ("parent", "refused_at", "would")},
        "inherited": stored.get("inherited", 0),
        "url": url,
        "hops": hops,
        "role": "refetch" if "wall" in stored else "sample" * (stored.get("released") == "p"),
        "is_retry": is_sent_again and is_same,
        "refusals": stored.get("waits", 0),
    }


def position_fields(stored: Sequence[Any]) -> Sequence[Any]:
    """Convert where a link stood from text. Of format 2, only the place still means the same."""
    if not isinstance(stored, str):
        return stored
    if stored.startswith("[3,"):
        return tuple(json.loads(stored)[1:])
    found = re.match(r"2\|(\w)\|([0-9a-f]*)\|", stored)
    return ("c" if found[1] == "c" else "l", int(found[2] or "0", 16)) if found else ()


def page_record(data: bytes, version: int) -> bytes:
    """Convert a round's packed record of a page. The fields that version 1 lacked are zero."""
    end, added = calcsize("<IQBHIQ IIHIIIIIIII8s"), calcsize("<IQ8sBII")
    return data[:end] + bytes(added) + data[end:] if version == 1 else data
