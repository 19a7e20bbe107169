"""Find parts of a URL that the site has proved to ignore, such as tokens and tracking marks.

A part's name is that of a parameter; or `/name/` for a segment that is followed by its value; or
`/name-#` for a last segment that is spelled so, where `#` is any number.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypedDict
from zlib import crc32

from .._bounded import Bounded
from .._pages.links import PageLinks
from .._urls.canonical import Url
from .._urls.shapes import masked
from .ledger import Ledger, fact
from .links import LIST
from .noise import Noise

PROOFS = 6  # different pages, each reached under a different value, and equal under another
REFUTED = 3  # pairs that differed, after which a name is let be
_MAX_NAMES = 32
_DOUBTED, _CLEARED = 1, 2


class _Proof(TypedDict, total=False):
    equal: dict[str, str]  # by the digest of each page, a hash of the value that it came under
    unequal: int
    hint: bool  # the site says that the part is idle
    noise: int  # the version under which a pair last differed


class _Part(NamedTuple):
    name: str
    rest: str  # a page's URL without it


class _Witness(NamedTuple):
    value: str
    digest: bytes


def last_segment(url: Url) -> str | None:
    """Return the name of the last segment as a part. A bare number is too often an id for that."""
    shape = masked(url.path.rstrip("/").rpartition("/")[2])
    return "/" + shape if "#" in shape and shape != "#" else None


def value_of(url: Url, name: str) -> str | None:
    if name[0] != "/":
        return next((value for one, value in url.pairs if one == name), None)
    if name[-1] == "/":
        return url.path.partition(name)[2].partition("/")[0] or None
    return url.path.rstrip("/").rpartition("/")[2] if last_segment(url) == name else None


def without_part(url: Url, name: str) -> Url:
    if (value := value_of(url, name)) is None:
        return url
    path, pairs = url.path, [pair for pair in url.pairs if pair[0] != name]
    if name[0] == "/" and name[-1] == "/":
        path = path.replace(name + value, "", 1) or "/"
    elif name[0] == "/":
        path = path.rstrip("/").rpartition("/")[0] or "/"
    start = url.text[: url.text.index("/", len(url.origin) - len(url.netloc))]
    query = "?" * bool(pairs) + "&".join(map("=".join, pairs))
    route = "#" * bool(url.route) + url.route
    return url._replace(text=start + path + query + route, path=path, pairs=pairs)


def _short(value: str) -> str:
    return f"{crc32(value.encode(errors='replace')):x}"


def _differing(one: Url, other: Url) -> list[str]:
    if one.path == other.path:
        return [name for name, _ in set(one.pairs) ^ set(other.pairs) if name and name[0] != "/"]
    names = [
        f"/{name}/" for name in max(one.path, other.path, key=len).split("/")[1:-1][-3:] if name
    ]
    names += filter(None, map(last_segment, (one, other)))
    return [
        n
        for n in names
        if without_part(one, n).path.rstrip("/") == without_part(other, n).path.rstrip("/")
    ]


class IdleParts:
    """Proves which parts of URLs a site ignores.

    Only a page that paid is a witness. A part that leads to dry pages alone is a view's, which can
    be parked and audited; a merged URL is gone.
    """

    __slots__ = ("_ledger", "_noise", "_witnesses")

    def __init__(self, ledger: Ledger, noise: Noise) -> None:
        self._ledger, self._noise = ledger, noise
        self._witnesses: Bounded[_Part, _Witness] = Bounded(1000)

    def identity(self, url: Url) -> Url:
        if (bare := self.bare(url)) is url:
            return url
        is_doubted = self._ledger.facts.get(fact("doubt " + bare.text)) == _DOUBTED
        return url if is_doubted else bare

    def suspect(self, names: Iterable[str], *, is_hint: bool = False) -> bool:
        """Return whether any of them is a new suspect."""
        known = self._ledger.notes.get("parts", {})
        new = sorted(set(filter(None, names)) - set(known))[: _MAX_NAMES - len(known)]
        if new:
            proof = {"equal": {}, "unequal": 0, "hint": is_hint}
            self._ledger.note("parts", {**known, **dict.fromkeys(new, proof)})
        return bool(new)

    def twins(self, url: Url, earlier: Url) -> bool:
        """Note that two URLs gave one page. Return whether that casts suspicion on a new name."""
        return url.origin == earlier.origin and self.suspect(_differing(url, earlier))

    def forget_witnesses(self) -> None:
        self._witnesses.clear()

    def _proof(self, name: str) -> _Proof:
        """Return the proof so far.

        It starts again if pages differed and more noise is known now, which may be why.
        """
        proof: _Proof = self._ledger.notes["parts"][name]
        if proof["unequal"] and proof.get("noise") != self._noise.version:
            return {**proof, "equal": {}, "unequal": 0}
        return proof

    def _open(self, url: Url) -> Iterator[tuple[_Part, str | None, _Proof]]:
        idle = self._ledger.notes.get("idle", ())
        for name in self._ledger.notes.get("parts", ()):
            if (proof := self._proof(name))["unequal"] < REFUTED:
                rest = self.bare(url) if name in idle else self.bare(without_part(url, name))
                yield _Part(name, rest.text), value_of(url, name), proof

    def would_prove(self, url: Url) -> bool:
        """Return whether its page, beside one that is known, would help to prove or refute."""
        idle = self._ledger.notes.get("idle", ())
        for key, value, proof in self._open(url) if self._witnesses else ():
            known = self._witnesses.get(key)
            if known and known.value != value and key.name not in idle:
                return bool(proof["hint"] or _short(known.value) not in proof["equal"].values())
        return False

    def observe(self, url: Url, digest: bytes, *, has_paid: bool) -> bool:
        """Return whether this page has proved a part idle."""
        idle = self._ledger.notes.get("idle")
        for key, value, _ in list(self._open(url)):
            known = self._witnesses.get(key)
            if known and known.value != value:
                del self._witnesses[key]
                self._weigh(*key, known.value, digest if digest == known.digest else None)
            elif value is not None and (has_paid or key.name in (idle or ())):
                self._witnesses.put(key, _Witness(value, digest))
        return bool(idle != self._ledger.notes.get("idle"))

    def bare(self, url: Url) -> Url:
        for name in self._ledger.notes.get("idle", ()):
            url = without_part(url, name)
        return url

    def _weigh(self, name: str, bare: str, value: str, digest: bytes | None) -> None:
        notes = self._ledger.notes
        proof, idle = self._proof(name).copy(), set(notes.get("idle", ()))
        if name in idle:  # a doubt is settled, for this one page
            self._ledger.facts.put(fact("doubt " + bare), _CLEARED if digest else _DOUBTED)
            return
        if not digest:
            proof |= {"unequal": proof["unequal"] + 1, "noise": self._noise.version}
        elif proof["hint"] or _short(value) not in proof["equal"].values():
            proof["equal"] = {**proof["equal"], digest.hex(): _short(value)}
        else:
            return
        if len(proof["equal"]) >= PROOFS * (1 + proof["unequal"]):
            self._ledger.note("idle", sorted(idle | {name}))
        self._ledger.note("parts", {**notes["parts"], name: proof})

    def doubt(self, links: PageLinks) -> None:
        """Keep the rows of a list apart.

        A name may be idle on most pages and an id on one. A list whose links differ in nothing else
        is not merged until two of them have come back equal.
        """
        if "idle" in self._ledger.notes:
            own = self.bare(links.url).text
            rows = [(self.bare(url).text, anchor.place) for url, anchor in links.targets.values()]
            lists = Counter((text, place) for text, place in rows if text != own)
            self._ledger.facts.add(
                [fact("doubt " + text) for (text, _), n in lists.items() if n >= LIST]
            )
