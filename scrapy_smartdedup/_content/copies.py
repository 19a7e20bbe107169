"""Know a view that shows another page's text again, such as an old revision or a print view."""

from __future__ import annotations

from collections import Counter
from zlib import crc32

from .._bounded import Bounded
from .._text.facts import FAMILY_TEXT, TITLED_TEXT, fact
from .._urls.canonical import Url
from .links import Link
from .novelty import Novelty
from .shapes import MAX_PARAMETERS
from .survey import Survey

_ANCHORS = 4  # clauses of a page by which its copies are known
_LARGEST_FRAME = 1000
_TITLED_ANCHORS = 8


class Copies:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._frames: Bounded[str, list[tuple[object, set[bytes]]]] = Bounded(32)

    @property
    def size(self) -> int:
        return sum(80 * len(facts) for frames in self._frames.values() for _, facts in frames)

    def claim(self, url: Url, names: list[str], found: Novelty) -> None:
        anchors = sorted(found.text)[:_ANCHORS]
        for subject in names[:3] if url.pairs else [url.path, *names[:3]]:
            for anchor in anchors:
                self._survey.ledger.learn(fact(subject.encode(errors="replace") + anchor))

    def is_copy(self, link: Link, found: Novelty) -> bool:
        # An item may share a clause with the listing that it was found on.
        enough = 1 if link.parent and self._survey.level(link.parent) else 2
        facts = self._survey.ledger.facts
        for subject in (link.url.path, *self._survey.shape(link.url).names):
            prefix = subject.encode(errors="replace")
            if sum(fact(prefix + key) in facts for key in found.rare) >= enough:
                return True
        return False

    def _section(self, url: Url) -> int:
        return crc32(self._survey.shape(url).section.encode(errors="replace")) & 15

    def claim_as_titled(self, url: Url, found: Novelty) -> None:
        """An anchor's fact holds four bits of the page's section, and four of its URL."""
        owner = self._section(url) << 4 | crc32(url.text.encode(errors="replace")) & 15
        for anchor in sorted(found.text or found.rare)[:_TITLED_ANCHORS]:
            self._survey.ledger.learn(fact(anchor, TITLED_TEXT), owner)

    def shows_a_titled_page(self, url: Url, found: Novelty) -> bool:
        """Much of the text of one in another section, and not just one row of a listing."""
        recall, section = self._survey.ledger.facts.get, self._section(url)
        shared = Counter(recall(fact(key, TITLED_TEXT)) for key in found.rare)
        return any(
            n > 2 for owner, n in shared.items() if owner is not None and owner >> 4 != section
        )

    def repeats_its_family(self, url: Url, found: Novelty) -> bool:
        """The URL with other numbers has shown this text: one file at two revisions."""
        shape = self._survey.shape(url)
        family = shape.family.encode(errors="replace")
        names = (name for name in shape.names if name in shape.family.lower())
        if b"#" not in family or all(map(self._survey.is_common, names)):
            return False
        anchors = sorted([*found.text, *found.rare])[:_ANCHORS]
        new = sum(
            self._survey.ledger.learn_once(fact(family + key, FAMILY_TEXT)) for key in anchors
        )
        return 2 * new < len(anchors)

    def discount_frame(self, url: Url, found: Novelty) -> None:
        """What the last such view of another subject also showed is its frame, not its text."""
        kind = "&".join([name for name, _ in url.pairs[:MAX_PARAMETERS]])
        subject = url.path, self._survey.shape(url).names
        latest = self._frames.get(kind, [])
        others = [frame for frame in latest if frame[0] != subject]
        if len(found.rare) + len(found.text) < _LARGEST_FRAME:
            self._frames.put(kind, [(subject, found.rare | {*found.text}), *others[:1]])
        if latest:
            found.rare = found.rare - (others or latest)[0][1]
