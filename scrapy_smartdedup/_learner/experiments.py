"""Ask a site what is noise, and whether a folder makes pages up."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from .._bounded import Bounded
from .._pages.noise import Texts
from .._pages.page import Page
from .._urls.canonical import Url
from .judge import Judgement, Verdict
from .kinds import SITE, Case
from .ledger import Ledger, facts_of
from .links import PLAIN, Link
from .mazes import Mazes, Test
from .noise import Noise, sort_of
from .reading import Reading, clauses_of
from .series import Series

FIRST_REPEAT = 4  # pages before one is fetched twice; then again at each doubling
_MAX_OWN = 200  # clauses kept of a page that is to be repeated
_MAX_ASKED = 32  # under way; some are never answered

_Reader = Callable[[Url, int, Page], None]


class Experiment(NamedTuple):
    url: Url
    parent: Url  # a fetched page
    is_made_up: bool  # or else the spider has asked for it in this run


class _Repeat(NamedTuple):
    url: Url
    reader: _Reader


def _has_usual_query(url: Url, parent: Url | None) -> bool:
    """Return whether another path had these parameters too, as if all links have them."""
    if parent is None or parent.path == url.path:
        return False
    return dict(url.pairs).keys() <= dict(parent.pairs).keys()


class Experiments:
    def __init__(self, ledger: Ledger, noise: Noise, mazes: Mazes, series: Series) -> None:
        self._ledger, self._noise, self._mazes, self._series = ledger, noise, mazes, series
        self._frame: Texts = {}
        self._oldest: _Repeat | None = None
        self._changed: dict[str, Texts] = {}  # the oldest page, when it last lacked its first text
        self._asked: Bounded[str, _Reader] = Bounded(_MAX_ASKED)
        self._due: list[Experiment] = []

    def plan(self, link: Link, case: Case, page: Page, reading: Reading, judged: Judgement) -> None:
        """Ask what a page gives reason to ask."""
        ledger, at, url = self._ledger, case.position, link.url
        self._frame = self._frame or page.content
        pages, has_paid = ledger.record(SITE).tried, judged.verdict.pays or reading.has_text
        if link.parent:
            self._mazes.entered(url, link.parent)
        # A GET may act on the site, as `?add-to-cart=` does. Such a link has a query, and no
        # text of its own.
        is_named = not link.parent or at.role != PLAIN or (case.is_titled and reading.has_text)
        may_act = bool(url.pairs) and not is_named
        # A second GET may void the token in a form. If many pages have one, any GET would.
        if page.has_form and ledger.record("forms").tried < FIRST_REPEAT:
            ledger.count("forms", tried=1)
        elif has_paid and not may_act:
            self._repeat(url, page, reading, pages)
        else:
            self._repeat_oldest(url, pages)
        if not (link.parent and at.is_again) or (
            may_act and not _has_usual_query(url, link.parent)
        ):
            return
        if at.role != PLAIN and judged.verdict == Verdict.SLIGHT and judged.has_figures:
            for far in self._series.suspect(url, link.parent, at):
                self._ask(far, url, partial(self._series.answer, at), is_made_up=True)
        elif has_paid and any(anchor.place == at.place for anchor in page.anchors.values()):
            self._make_up(self._mazes.suspect(url, link.parent, at.place, pages))

    def _repeat(self, url: Url, page: Page, reading: Reading, pages: int) -> None:
        """Fetch a page again.

        The oldest page shows what changes slowly, and a new one shows another sort of page.
        """
        repeats = self._ledger.record("repeats").tried
        is_due = pages >= FIRST_REPEAT << repeats
        if is_due or not self._oldest:
            reader = partial(self._compare, page.content, reading.unseen[:_MAX_OWN])
            self._oldest = self._oldest or _Repeat(url, reader)
        if is_due:
            self._ledger.count("repeats", tried=1)
            if repeats % 2 == 0:
                self._ask(url, url, reader)
            if repeats:
                self._ask(self._oldest.url, url, self._oldest.reader)

    def _repeat_oldest(self, url: Url, pages: int) -> None:
        """Fetch the first page again.

        Where every link has a query, the first page may be the only one that is safe.
        """
        if self._oldest and pages >= 2 * FIRST_REPEAT << self._ledger.record("repeats").tried:
            self._ledger.count("repeats", tried=1)
            self._ask(self._oldest.url, url, self._oldest.reader)

    def _ask(self, url: Url, model: Url, reader: _Reader, *, is_made_up: bool = False) -> None:
        if url.text not in self._asked:
            self._asked.put(url.text, reader)
            self._due.append(Experiment(url, model, is_made_up))

    def take_due(self) -> list[Experiment]:
        """Return the GETs to make now. Their answers go to `answered`, and never to the spider."""
        due, self._due = self._due, []
        return due

    def answered(self, url: Url, status: int, page: Page | None) -> None:
        reader = self._asked.pop(url.text, None)
        if reader:
            reader(url, status, page or Page())

    def _compare(self, first: Texts, new: list[bytes], url: Url, status: int, page: Page) -> None:
        """Compare two answers for one URL. `new` has the clauses that the first answer brought."""
        if status >= 300 or not page.content:
            return
        shown_by = map(self._ledger.facts.get, facts_of(new))
        own = {one for one, pages in zip(new, shown_by, strict=True) if (pages or 0) < FIRST_REPEAT}
        kept = own.intersection(clauses_of(page.content))
        if 2 * sum(map(len, kept)) >= sum(map(len, own)):
            self._noise.compare(first, page.content, sort_of(url), own)
            return
        # Either that was noise or this is a block. What differs in yet another answer is noise, and
        # one from an earlier repeat shows what changes slowly, such as a headline.
        if earlier := self._changed.get(url.text):
            self._noise.compare(earlier, page.content, sort_of(url), set())
        else:
            self._ask(url, url, partial(self._compare, page.content, []))
        if self._oldest and url.text == self._oldest.url.text:
            self._changed = {url.text: page.content}

    def _make_up(self, test: Test | None) -> None:
        if test:
            reader = partial(self._read_made_up, test)
            self._ask(self._mazes.address(test), test.model, reader, is_made_up=True)

    def _read_made_up(self, test: Test, url: Url, status: int, page: Page) -> None:
        if status >= 300:
            return
        texts = dict(self._noise.without(page.content))
        # Titles that are drawn afresh pass for noise, but are followed.
        if test.place in page.texts:
            texts[test.place] = page.texts[test.place]
        self._make_up(self._mazes.answer(test, url, page, texts, self._frame))
