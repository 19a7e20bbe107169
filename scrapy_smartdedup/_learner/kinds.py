"""Sort links into kinds, and say which are owed a fetch and which kinds have had their chance."""

from __future__ import annotations

from typing import NamedTuple
from zlib import crc32

from .._urls.canonical import Url
from .._urls.shapes import pattern_of, shape_of, widened
from .judge import Verdict
from .ledger import CONTENT, FETCHED, PAID, Ledger, fact, url_key
from .links import COMPOSED, DATED, LIST, PLAIN, Link, Position, parts_of

# Why links are of one kind: by the standing of the pages that they were found on,
ON_PAYING, ON_UNPAID, ON_VIEW = _STANDINGS = "P", "U", "V"
# or by what else has parked them.
BY_RULE, BY_MIRROR, BY_DOCUMENT = "rule ", "twin mirror ", "twin default_document "
_BASES = (*_STANDINGS, BY_RULE, BY_MIRROR, BY_DOCUMENT, "")
FIRST_PASS = 5  # pages in a row that do not pay, after which a kind waits for the second pass
SAMPLES = 30  # walks in a row that find nothing, after which a kind is parked
COMMON = 6  # different URLs under one label, after which it names a control and not a page
SITE = "site"  # the record of all of a site's pages

_SIZES = 12  # ranks for the lengths of URLs
_GAPS = 4  # distances from a paying page that make different kinds
_SLACK = 1.05  # the page beyond a gap is one step further than the gap is long
_STEPS = 8  # pages before a slight one, whose kinds stay open by it


class Kind(NamedTuple):
    """Names the links of a site that are judged and parked together."""

    basis: str
    name: str

    def __str__(self) -> str:
        return self.basis + self.name

    @classmethod
    def parse(cls, text: str) -> Kind:
        basis = next(filter(text.startswith, _BASES), "")
        return cls(basis, text.removeprefix(basis))

    @property
    def is_learned(self) -> bool:
        return self.basis in _STANDINGS

    @property
    def mark(self) -> int:
        """Return the number by which a walk remembers it."""
        return crc32(str(self).encode())


DEFERRED = Kind("", "deferred")  # they wait for answers that are on their way
BLOCKED = Kind("", "wall")  # they gave a login, challenge or error page


class _Origin(NamedTuple):
    """Holds the way to a page that has not paid."""

    parent: str  # the key of its URL, in hexadecimal
    kind: str
    reach: float
    is_entry: bool  # it is the first dated page on that way


class Case(NamedTuple):
    """Holds a link as the evidence stands now."""

    kind: Kind
    position: Position
    is_titled: bool = False  # it has a label that has not been followed yet
    is_control: bool = False  # many pages have a link with its label
    is_made_up: bool = False  # it leads from one page of a maze to another

    @property
    def is_row(self) -> bool:
        """Return whether it is one of a list of pages, as against a menu of views."""
        at = self.position
        return at.alike >= LIST or (at.beside >= LIST and not self.is_control)


def _size(url: Url) -> int:
    return min(len(parts_of(url)) + 1, 255)


def _key_of(url: str) -> str:
    return url_key(url).hex()


class Kinds:
    __slots__ = ("_allowance", "_ledger")

    def __init__(self, ledger: Ledger, allowance: int) -> None:
        self._ledger, self._allowance = ledger, allowance

    def has_paid(self, url: Url) -> bool:
        return (self._ledger.urls.get(url_key(url.text)) or 0) >= PAID

    def count_label(self, at: Position, url: Url) -> None:
        self._ledger.facts.count_distinct(fact(f"label {at.label} {at.place}"), url.text, COMMON)

    def _is_control(self, at: Position) -> bool:
        key = fact(f"label {at.label} {at.place}")
        return bool(at.label) and self._ledger.facts.distinct(key) >= COMMON

    def _is_new_title(self, at: Position, url: Url) -> bool:
        """Return whether no link with this label has been followed.

        A title may have led to a view of its page, so it is new again for a plainer URL.
        """
        return _size(url) < (self._ledger.facts.get(fact(f"title {at.label}")) or 256)

    def follow(self, at: Position, url: Url) -> None:
        """Note that a link's label has been followed."""
        if at.label and self._is_new_title(at, url):
            self._ledger.facts.put(fact(f"title {at.label}"), _size(url))

    def case(self, link: Link, url: Url, *, is_made_up: bool) -> Case:
        """Sort a link into its kind. `url` is the link's, without its idle parts."""
        at = link.at
        is_on_paying = not link.parent or not at.gap or self.has_paid(link.parent)
        standing = ON_VIEW if at.is_behind_view else ON_UNPAID
        standing = ON_VIEW if is_made_up else ON_PAYING if is_on_paying else standing
        is_control = self._is_control(at)
        is_titled = bool(at.label) and not is_made_up and self._is_new_title(at, url)
        # Junk multiplies with each page, and would hide the few real links of its place.
        is_refinement = bool(link.parent and link.parent.path == url.path)
        # A number cannot be a new title, so numbered links must not share a kind with known titles.
        untitled = f"{min(at.gap, _GAPS)} {is_refinement} {bool(at.label)}"
        unpaid = shape_of(url._replace(pairs=[])) if is_titled else untitled
        traits = {ON_PAYING: at.label * is_control, ON_UNPAID: unpaid}
        name = f"{at.place} {traits.get(standing, is_made_up)} {link.callback}"
        kind = Kind(standing, f"{at.role}{crc32(name.encode()):x}")
        return Case(kind, at, is_titled, is_control, is_made_up)

    def rank(self, link: Link, url: Url) -> int:
        """Return a place in the queue: rows before steps before controls, and plain URLs first."""
        at = link.at
        if at.role == COMPOSED:
            return 0
        is_control = at.alike < LIST and self._is_control(at)
        turn = 1 if at.role != PLAIN else 2 if is_control else 0
        return _SIZES * (turn + 3 * at.is_behind_view) + min(_size(url), _SIZES - 1)

    def is_owed(self, case: Case, parent: Url) -> bool:
        """Return whether the link is fetched whatever its kind has brought."""
        at = case.position
        if case.is_titled and case.kind.basis == ON_PAYING:
            return self._ledger.record(case.kind).disowned < SAMPLES
        return bool(at.reach) and not case.is_made_up and self._is_within_gap(at, parent)

    def _is_within_gap(self, at: Position, parent: Url) -> bool:
        """Follow the steps of a series back to its last paying page, or to where it was entered."""
        total, key = at.reach, _key_of(parent.text)
        while total <= _SLACK:
            if not (origin := self._origin_of(key)):
                return True
            if not origin.reach:
                return at.role != DATED or origin.is_entry
            total, key = total + origin.reach, origin.parent
        return False

    def _origin_of(self, key: str) -> _Origin | None:
        stored = self._ledger.notes.get(f"from {key}")
        return _Origin(*stored) if stored else None

    def is_paying(self, kind: Kind) -> bool:
        record = self._ledger.record(kind)
        return record.paid > 1 and not record.unpaid

    def is_put_off(self, kind: Kind) -> bool:
        return self._ledger.record(kind).unpaid >= FIRST_PASS

    def is_settled(self, kind: Kind) -> bool:
        """Return whether its last walks have all found nothing."""
        return self._ledger.record(kind).same >= SAMPLES

    def is_open(self, kind: Kind) -> bool:
        """Return whether the second pass goes on with a kind by its own merits."""
        if self.is_settled(kind):
            return False
        if kind.basis == ON_PAYING or self._ledger.record(kind).walks < SAMPLES:
            return True
        # Junk must not use up the allowance of the kinds that no view has led to.
        site = self._ledger.record(SITE)
        spent = self._allowance - self.allowance_left if kind.basis == ON_VIEW else site.spent
        return spent < self._allowance + site.paid

    @property
    def allowance_left(self) -> int:
        """Return how many more pages must fail to pay before anything is left out."""
        site = self._ledger.record(SITE)
        return self._allowance - (site.tried - site.paid - site.led)

    def count(self, case: Case, verdict: Verdict, parent: Url | None, *, is_walked: bool) -> None:
        """Count a page for its kind and its site."""
        ledger, kind = self._ledger, case.kind
        is_on_allowance = kind.basis != ON_PAYING and ledger.record(kind).walks >= SAMPLES
        ledger.count(SITE, tried=1, spent=is_walked and is_on_allowance and not verdict.pays)
        if verdict.pays:
            ledger.count(kind, tried=1)
            return
        # A walk counts once for each kind that it passes.
        counts = is_walked and kind.mark not in case.position.walk
        is_same = verdict < (Verdict.BLANK if kind.basis == ON_PAYING else Verdict.SLIGHT)
        ledger.count(
            kind,
            tried=1,
            unpaid=1,
            walks=counts,
            same=counts and is_same,
            disowned=verdict == Verdict.DISOWNED,
            differed=not is_same,
        )
        key = _key_of(parent.text) if parent and verdict == Verdict.SLIGHT else ""
        for _ in range(min(len(case.position.walk), _STEPS)):
            if origin := self._origin_of(key):
                ledger.count(origin.kind, differed=1)
                key = origin.parent

    def note_origin(self, urls: set[str], case: Case, parent: Url, *, is_entry: bool) -> None:
        """Remember the way to a page that has not paid, as it may yet lead to one that does."""
        origin = _Origin(_key_of(parent.text), str(case.kind), case.position.reach, is_entry)
        for url in urls:
            self._ledger.note(f"from {_key_of(url)}", list(origin))

    def credit(self, urls: set[str], kind: Kind, parent: Url | None) -> None:
        """Note that a page has paid, and so have the pages that led to it."""
        ledger = self._ledger
        ledger.count(SITE, paid=1)
        ledger.count(kind, paid=1)
        for url in urls:
            ledger.urls.put(url_key(url), CONTENT)
            ledger.note(f"from {_key_of(url)}", None)
        key = _key_of(parent.text) if parent else ""
        while origin := self._origin_of(key):
            ledger.note(f"from {key}", None)
            if ledger.urls.get(bytes.fromhex(key)) == FETCHED:
                ledger.urls.put(bytes.fromhex(key), PAID)
                ledger.count(SITE, led=1)
            ledger.count(origin.kind, paid=1)
            key = origin.parent

    def pattern(self, kind: Kind, link: Link | None = None) -> str | None:
        """Return a pattern for the members that were fetched or parked, the link included."""
        known: str | None = self._ledger.notes.get(f"= {kind}")
        if link and known != (own := link.callback + pattern_of(link.url)):
            start = len(link.callback)
            both = widened(known[start:], own[start:]) if known else "/**"
            # An odd member must not make it cover the whole site. The last members are samples.
            known = own if both.startswith("/**") else link.callback + both
            self._ledger.note(f"= {kind}", known)
        return known
