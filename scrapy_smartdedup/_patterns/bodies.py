"""The parameters in a form, multipart or JSON body."""

from __future__ import annotations

import json
import re
from typing import Any

from .._urls.canonical import Pairs, split_query
from .._urls.escapes import spell_value

MAX_BODY = 1_000_000
MAX_DEPTH = 32
_FORM = re.compile(rb"[^\s=&{\[<]+=\S*").fullmatch
_BOUNDARY = re.compile(rb"--[^\r\n]{1,200}(?=\r?\n)")
_FIELD = re.compile(rb'(?<![a-z])(name|filename)="([^"\r\n]{0,200})"', re.IGNORECASE)


def parameters_in(body: bytes) -> Pairs | None:
    """None for a body that cannot be read: its request is then known by exact identity.

    The body itself says what it is, since spiders often leave out its Content-Type.
    """
    if len(body) > MAX_BODY:
        return None
    try:
        if body.lstrip()[:1] in (b"{", b"["):
            return _flattened(json.loads(body), "", 0)
        if boundary := _BOUNDARY.match(body):
            return _parts(body, boundary[0]) or None
        return split_query(body.decode()) if _FORM(body) else None
    except (ValueError, RecursionError):
        return None


def _flattened(data: Any, name: str, depth: int) -> Pairs:
    if depth > MAX_DEPTH:
        raise ValueError("nested too deep")
    if isinstance(data, dict):
        fields = ((f"{name}.{key}"[-200:].lstrip("."), value) for key, value in data.items())
        return [pair for key, value in fields for pair in _flattened(value, key, depth + 1)]
    if isinstance(data, list):
        # A name given twice is marked as a list. A batch of calls is known by its first.
        first = data[0] if data and isinstance(data[0], dict) else {}
        return [(name, ""), (name, ""), *_flattened(first, f"{name}[]", depth + 1)]
    text = data if isinstance(data, str) else json.dumps(data)
    return [(name, spell_value(text[:200].replace("%", "%25")))]


def _parts(body: bytes, boundary: bytes) -> Pairs:
    pairs = []
    for part in body.split(boundary)[1:]:
        head, _, content = part.replace(b"\r\n", b"\n").partition(b"\n\n")
        fields = {key.lower(): value for key, value in _FIELD.findall(head)}
        if b"name" in fields:
            value = b"file" if b"filename" in fields else content.strip()[:200]
            name, text = (data.decode(errors="replace") for data in (fields[b"name"], value))
            pairs.append((name, spell_value(text)))
    return pairs
