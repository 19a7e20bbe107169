"""Parse a URL into its canonical form: the same for every spelling of one page."""

import re
from operator import itemgetter
from typing import NamedTuple
from urllib.parse import unquote

from .._bounded import Bounded
from .aliases import Aliases
from .escapes import ascii_host, spell_name, spell_path, spell_value

Pairs = list[tuple[str, str]]

MAX_PARSED = 65_536  # a longer URL is known by its exact text
_LONGEST_CACHED = 2100
_DEFAULT_PORTS = {"http": 80, "https": 443, "ftp": 21}
_PARTS = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://([^/?#]*)([^?#]*)(?:\?([^#]*))?(?:#(.*))?", re.S)
_AUTHORITY = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[^\x00-\x20:/\\<>\[\]^|\"]+)(?::([0-9]{0,9}))?")
_ESCAPE = "%(?:[89A-F][0-9A-F]|20)"
_PLAIN = "A-Za-z0-9_.~/:@,=+-"  # spelled out, as a class with \\w in it matches more slowly
# Most URLs need no respelling, and one match says so.
_PLAIN_START = (
    r"(https?://([a-z0-9.-]*[a-z0-9])(?::(?!80/|443/)[1-9][0-9]{1,3}|:[1-5][0-9]{4})?)"
    rf"(/[{_PLAIN}]*(?:{_ESCAPE}[{_PLAIN}]*)*)"
)
_ALREADY_PLAIN = re.compile(
    rf"{_PLAIN_START}(?:\?([&{_PLAIN}]*(?:%[89A-F][0-9A-F][&{_PLAIN}]*)*))?"
)
# The origin, host and path of such a URL, and the `?` after them: the query may need respelling.
plain_start = re.compile(rf"{_PLAIN_START}(?:\?|\Z)").match
_name = itemgetter(0)
_new = tuple.__new__  # twice as quick as a named tuple's own


class Url(NamedTuple):
    text: str
    host: str  # empty when the URL could not be parsed
    origin: str
    path: str
    pairs: Pairs  # sorted by name; the order within one name is kept
    route: str  # a `#/` or `#!/` route, where those tell pages apart

    @property
    def netloc(self) -> str:
        return self.origin.partition("://")[2]

    @property
    def target(self) -> str:
        return self.text.removeprefix(self.origin)


class UrlParser:
    def __init__(self, aliases: Aliases | None = None) -> None:
        self._aliases = aliases or Aliases()
        self._declares = bool(self._aliases.mirrors or self._aliases.default_documents)
        self._may_be_noise: Bounded[str, bool] = Bounded(4096)

    def parse(self, raw: str) -> Url:
        """Parse a URL in linear time, and never raise."""
        match = _ALREADY_PLAIN.fullmatch(raw)
        if match is None or self._declares or "/." in raw or len(raw) > MAX_PARSED:
            return self.parse_plainly(raw)
        origin, host, path, query = match.groups()
        if query is None:
            return _new(Url, (raw, host, origin, path, [], ""))
        pairs = self._without_noise([p.partition("=")[::2] for p in query.split("&") if p])
        return _new(Url, (origin + path + _joined(pairs), host, origin, path, pairs, ""))

    def parse_plainly(self, raw: str) -> Url:
        parts = _PARTS.fullmatch(raw.strip(" \t\r\n")) if len(raw) <= MAX_PARSED else None
        if parts is None:
            return Url(raw, "", "", "", [], "")
        scheme, authority, path, query, fragment = parts.groups("")
        user, at, authority = authority.rpartition("@")
        scheme = scheme.lower()
        if not (netloc := _netloc(scheme, authority)):
            return Url(raw, "", "", "", [], "")
        scheme, netloc = self._aliases.plain_origin(scheme, netloc)
        path = self._aliases.plain_path(_without_dots(spell_path(path)))
        pairs = self._without_noise(split_query(query))
        is_route = self._aliases.fragment_routes and fragment.startswith(("/", "!"))
        route = fragment if is_route and fragment.strip("!/") else ""
        text = f"{scheme}://{user}{at}{netloc}{path}{_joined(pairs)}{'#' if route else ''}{route}"
        host = netloc if netloc.endswith("]") else netloc.rsplit(":", 1)[0]
        return Url(text, host, f"{scheme}://{netloc}", path, pairs, route)

    def _without_noise(self, pairs: Pairs) -> Pairs:
        known = self._may_be_noise
        for name, _ in pairs:
            suspect = known.get(name)
            if suspect is None:
                suspect = known.put(name[:200], self._aliases.may_be_noise(name[:200]))
            if suspect:
                pairs = [pair for pair in pairs if not self._aliases.is_noise(*pair)]
                break
        pairs.sort(key=_name)
        return pairs


class CachedParser:
    """Parses each URL once."""

    def __init__(self, aliases: Aliases, size: int = 10_000) -> None:
        self._parse = UrlParser(aliases).parse
        self._urls: Bounded[str, Url] = Bounded(size)

    def parse(self, raw: str) -> Url:
        url = self._urls.get(raw)
        if url is None:
            url = self._parse(raw)
            if len(raw) <= _LONGEST_CACHED:
                self._urls.put(raw, url)
        return url


def split_query(query: str) -> Pairs:
    parts = (part.partition("=") for part in query.split("&") if part)
    return [(spell_name(name), spell_value(value)) for name, _, value in parts]


def _joined(pairs: Pairs) -> str:
    return "?" + "&".join(map("=".join, pairs)) if pairs else ""


def _netloc(scheme: str, authority: str) -> str:
    match = _AUTHORITY.fullmatch(authority) if len(authority) < 1024 else None
    if match is None or int(match[2] or 0) > 65_535:
        return ""
    host = match[1].lower()
    if "%" in host and not (decoded := unquote(host)).isascii() and "\ufffd" not in decoded:
        host = decoded
    if not host.isascii():
        try:
            host = ascii_host(host)
        except ValueError:
            return ""
    host = host.removesuffix(".")
    is_default = not match[2] or int(match[2]) == _DEFAULT_PORTS.get(scheme)
    return host if is_default or not host else f"{host}:{int(match[2])}"


def _without_dots(path: str) -> str:
    if "/." not in path:
        return path or "/"
    kept: list[str] = []
    segments = path.split("/")[1:]
    for segment in segments:
        if segment == "..":
            del kept[-1:]
        elif segment != ".":
            kept.append(segment)
    if segments[-1] in (".", ".."):
        kept.append("")
    return "/" + "/".join(kept)
