"""Find the parameters in a form, multipart or JSON body."""

import email
import json
import re
from email.utils import collapse_rfc2231_value
from typing import Any, cast

from .._urls.canonical import Pairs, split_query
from .._urls.escapes import spell_value
from .marks import MAX_TEXT

MAX_BODY = 1_000_000  # bytes; a larger body is an upload, and reading it would stall the crawl
MAX_DEPTH = 32  # of JSON; real requests stay under ten
_MAX_HEADER = 1000  # of a part; the standard parser takes quadratic time over a longer one
_FORM = re.compile(rb"[^\s=&{\[<]+=\S*").fullmatch
_BOUNDARY = re.compile(rb'--([^\r\n"\\]{1,200})\r?\n')


def parameters_in(body: bytes) -> Pairs | None:
    """Return None for a body that cannot be read: its request is then known by exact identity.

    The body itself says what it is, since spiders often leave out its Content-Type.
    """
    if len(body) > MAX_BODY:
        return None
    try:
        if body.lstrip()[:1] in (b"{", b"["):
            return _flattened(json.loads(body), "", 0)
        if boundary := _BOUNDARY.match(body):
            return _form_fields(body, boundary[1]) or None
        return split_query(body.decode()) if _FORM(body) else None
    except (ValueError, RecursionError):
        return None


def _flattened(data: Any, name: str, depth: int) -> Pairs:
    if depth > MAX_DEPTH:
        raise ValueError("nested too deep")
    if isinstance(data, dict):
        fields = ((f"{name}.{key}"[-MAX_TEXT:].lstrip("."), value) for key, value in data.items())
        return [pair for key, value in fields for pair in _flattened(value, key, depth + 1)]
    if isinstance(data, list):
        # A name given twice is marked as a list. A batch of calls is known by its first.
        first = data[0] if data and isinstance(data[0], dict) else {}
        return [(name, ""), (name, ""), *_flattened(first, f"{name}[]", depth + 1)]
    text = data if isinstance(data, str) else json.dumps(data)
    return [(name, spell_value(text[:MAX_TEXT].replace("%", "%25")))]


def _form_fields(body: bytes, boundary: bytes) -> Pairs:
    head = b'Content-Type: multipart/form-data; boundary="%s"\r\n\r\n' % boundary
    pairs = []
    for part in email.message_from_bytes(head + body).walk():
        if len(str(part["Content-Disposition"])) > _MAX_HEADER:
            raise ValueError("header too long")
        if name := part.get_param("name", header="Content-Disposition"):
            content = part.get_payload(decode=True)
            is_text = isinstance(content, bytes) and part.get_filename() is None
            text = cast(bytes, content)[:MAX_TEXT].decode(errors="replace") if is_text else "file"
            pairs.append((collapse_rfc2231_value(name)[:MAX_TEXT], spell_value(text.strip())))
    return pairs
