"""Know a login page, a challenge or an outage where a real page was due, and when to ask again."""

from __future__ import annotations

from typing import NamedTuple
from zlib import crc32

from .._bounded import Bounded
from .._pages.page import Page
from .._pages.text import rough_digest
from .._policy.decision import PARK, Decision
from .._urls.canonical import Url
from .._urls.dates import is_dated
from .kinds import ON_PAYING, Case, Kind
from .ledger import Ledger, fact
from .links import DATED, LIST, PLAIN, STEP
from .noise import Noise
from .reading import Reading, clauses_of
from .repeats import Repeats

PARKED_AS_BLOCKED = Decision(PARK, "wall", "(a login, challenge or 503 page)")
OUTAGES = (408, 429, 502, 503, 504)
RUN = 4  # equal answers in a row, for different URLs, that look like a block
MAX_TRIES = 31  # at a block that nothing gets past, with pauses of 1, 2, 4 and 8 seconds
_REMEMBERED = 200


class _Answer(NamedTuple):
    exact: int  # equal for pages that differ only in stamps, and in the counters of the site
    words: int = 0  # blind to all figures, and so the same as more noise is learned
    noise: int = 0  # the version of the noise that `exact` leaves out

    def is_like(self, other: _Answer) -> bool:
        return self.exact == other.exact or (
            self.noise != other.noise and self.words == other.words
        )


class _Run(NamedTuple):
    """Holds equal answers in a row."""

    answer: _Answer = _Answer(0)
    length: int = 0
    kind: Kind | None = None  # of the last link


def _links_in(page: Page, case: Case) -> int:
    return sum(anchor.place == case.position.place for anchor in page.anchors.values())


def _is_listed_page(url: Url, case: Case) -> bool:
    """Return whether a real page was listed here.

    A calendar's empty days differ only in their dates, as the answers of a block may.
    """
    is_day = not case.position.label and is_dated(url.target)
    return case.is_row and case.position.role != DATED and not is_day


class BlockedPages:
    __slots__ = ("_ledger", "_noise", "_recent", "_repeats", "_run", "_tries", "_waited")

    def __init__(self, ledger: Ledger, noise: Noise, repeats: Repeats) -> None:
        self._ledger, self._noise, self._repeats = ledger, noise, repeats
        self._recent: Bounded[str, _Answer] = Bounded(_REMEMBERED)  # that may have been blocked
        self._run = _Run()
        self._tries = self._waited = 0  # requests and seconds, since the last success

    def was_blocked(self, url: str) -> bool:
        return "wall" in self._ledger.notes and bool(self._ledger.facts.get(fact("wall " + url)))

    def _is_due(self, case: Case) -> bool:
        """Return whether a real page was to be expected."""
        at, record = case.position, self._ledger.record(case.kind)
        is_likely = case.is_row or case.is_titled or at.role != PLAIN or record.paid > 1
        return is_likely and (case.kind.basis == ON_PAYING or not at.is_behind_view)

    def observe_failure(self, url: Url, case: Case, status: int) -> tuple[str, ...]:
        is_blocked = status in OUTAGES and (self._is_due(case) or self.was_blocked(url.text))
        return self._block({url.text: _Answer(status)}) if is_blocked else ()

    def observe(
        self,
        url: Url,
        case: Case,
        final: Url,
        status: int,
        page: Page,
        reading: Reading,
        *,
        is_listing: bool,
    ) -> tuple[str, ...]:
        """Return the URLs that are now taken to have been blocked.

        This one need not be among them.
        """
        ledger, is_moved = self._ledger, final.path != url.path
        is_login = self._is_login(final, page, reading)
        was_blocked = ledger.facts.get(fact("wall " + url.text)) if "wall" in ledger.notes else None
        is_own = (reading.has_text or is_listing) and not (is_login or is_moved or status >= 300)
        if not was_blocked and (is_own or not self._is_due(case)):
            return self._end_run(case) if is_own else ()
        said = filter(None, clauses_of(self._repeats.without_counters(url, reading.texts)))
        exact = final.path.encode(errors="replace") if is_moved else b",".join(said)
        answer = _Answer(crc32(exact), rough_digest(page.texts.values()), self._noise.version)
        is_cut_off = case.position.role in (STEP, DATED) and not _links_in(page, case)
        if status in (401, 403) or (is_login and is_cut_off):
            self._recent.put(url.text, answer)
            return self._block_recent(answer)
        if was_blocked:
            return self._try_again(url.text, answer)
        length = self._run.length + 1 if answer.is_like(self._run.answer) else 1
        self._run = _Run(answer, length, case.kind)
        is_suspect = _is_listed_page(url, case) and _links_in(page, case) < LIST
        is_suspect = is_suspect or bool(is_moved and ledger.record(case.kind).paid)
        is_gone = status in (404, 410) or (is_moved and final.path == "/")
        if is_gone or not is_suspect or was_blocked == 0:  # it has been fetched again once
            return ()
        self._recent.put(url.text, answer)
        is_known = ledger.facts.get(fact(f"wall answer {answer.exact}"))
        is_blocked = is_known or length >= self._run_needed(case, url, final, is_login=is_login)
        return self._block_recent(answer) if is_blocked else ()

    def _is_login(self, url: Url, page: Page, reading: Reading) -> bool:
        """Return whether the page asks for a login.

        A password box that stands on pages of their own belongs to the template.
        """
        ledger = self._ledger
        if not page.asks_password or ledger.record("login boxes").tried >= LIST:
            return False
        if reading.unseen and (reading.has_text or page.anchors or len(page.texts) > 2):
            ledger.count("login boxes", tried=1)
        ledger.facts.put(fact("login " + url.path))
        return True

    def _run_needed(self, case: Case, url: Url, final: Url, *, is_login: bool) -> int:
        """Return how many equal answers in a row make a block."""
        paid = self._ledger.record(case.kind).paid
        if is_login:
            return 2
        # Only the first redirect to a login page is followed, and it may be answered last.
        # Its path alone says nothing, as one script may serve all of a site's pages.
        if paid and final.text != url.text and self._ledger.facts.get(fact("login " + final.path)):
            return 1
        return RUN if paid > 2 and case.is_row else _REMEMBERED

    def _end_run(self, case: Case) -> tuple[str, ...]:
        """End a run of equal answers.

        A block may have stood from the first item on, when nothing was known of their kind.
        """
        run, self._run = self._run, _Run()
        is_blocked = run.length >= RUN and run.kind == case.kind and case.is_row
        return self._block_recent(run.answer) if is_blocked else ()

    def _block_recent(self, answer: _Answer) -> tuple[str, ...]:
        return self._block({url: one for url, one in self._recent.items() if one.is_like(answer)})

    def _block(self, answers: dict[str, _Answer]) -> tuple[str, ...]:
        ledger = self._ledger
        for url, answer in answers.items():
            if not self.was_blocked(url) and ledger.notes.get("wall") != "passed":
                ledger.note("wall", "stands")
            for name in (url, f"answer {answer.exact}", f"words {answer.words}"):
                ledger.facts.put(fact("wall " + name))
            self._recent.pop(url, None)
        return tuple(answers)

    def _try_again(self, url: str, answer: _Answer) -> tuple[str, ...]:
        """Judge the answer to a URL that has been blocked before."""
        facts = self._ledger.facts
        known = facts.get(fact(f"wall answer {answer.exact}"))
        if known or (answer.words and facts.get(fact(f"wall words {answer.words}"))):
            return self._block({url: answer})
        facts.put(fact("wall " + url), 0)
        self._ledger.note("wall", "passed")
        self._tries = self._waited = 0
        return ()

    def got_past(self) -> None:
        """Note that a page has paid, so that there is nothing to wait for."""
        if self._ledger.notes.get("wall") == "stands":
            self._ledger.note("wall", "partial")

    def review(self, blocked: int) -> tuple[bool, int, float]:
        """Return whether to release the requests, how many to try, and how long to wait."""
        state = self._ledger.notes.get("wall")
        if state == "passed":
            self._ledger.note("wall", "partial")
            return True, 0, 0
        stands = state == "stands"
        if self._tries >= (MAX_TRIES if stands else min(blocked, MAX_TRIES)):
            return False, 0, 0
        if stands and self._tries > 2 * self._waited:
            wait, self._waited = self._waited + 1, 2 * self._waited + 1
            return False, 0, wait
        count = min(
            blocked, (2 * self._waited + 1 if stands else MAX_TRIES) - self._tries, self._tries + 1
        )
        self._tries += count
        return False, count, 0
