"""Tell what an answer means: the page is the same or has changed, is missing, or is blocked."""

from __future__ import annotations

from .._urls.keys import number_of
from .._urls.shapes import without_callback
from . import content
from .content import Own
from .history import History
from .links import last_listed
from .records import ASKS_PASSWORD, CHANGED, NEW, NOINDEX, NOT_GET, START, Record
from .targets import CHECK, Answer, Target, Visit

ANSWERED = "this round answered"  # counts the known pages, start pages aside, that were themselves
NOTICES = "this round notices"  # counts the known pages that may have given a notice

_BUSY = (408, 429, 502, 503, 504)  # statuses that say nothing about an address
_LASTING = 2  # rounds after its first, from which on a notice is what a page now says
_EDITS = 5  # short new texts, no two alike, after which a round expects no notice


def own_of(history: History, target: Target, answer: Answer) -> Own:
    """Return what the page says for itself. A site's first start page is its frame."""
    texts = content.without_noise(history, answer.content, answer.noise)
    _, shape, frame = history.notes.get("frame") or (0, target.shape, {})
    is_alike = without_callback(shape) == without_callback(target.shape)
    return Own(answer.content, texts if is_alike else content.without_frame(texts, frame))


def digest_of(history: History, own: Own) -> bytes:
    return own.digest(set(history.notes.get("shuffled", ())))


def note_frame(history: History, visit: Visit) -> None:
    target = visit.target
    key, shape, _ = history.notes.get("frame") or (target.key, target.shape, {})
    if key == target.key and target.is_exempt and visit.own.texts:
        history.note("frame", [key, shape, content.frame_of(visit.own.texts)])


def note_probe(history: History, target: Target, answer: Answer) -> None:
    """Note what a made-up address gave. One that gets the notice of known pages shows an outage."""
    is_page = answer.status < 300
    name = own_of(history, target, answer).wording(answer.url) if is_page else answer.location
    if history.counts[f"this round notice {name}"]:
        history.count(f"this round notice {name}")
        return
    if name and not answer.flags & ASKS_PASSWORD:
        history.note(f"not found {name}" if is_page else f"not found at {name}", True)
    # A "not found" page may be reworded, so only an answer without one ends the asking.
    if not is_page and answer.status not in _BUSY:
        history.note(f"probed {number_of(target.shape)}", True)


def count_notice(history: History, name: str, number: int) -> None:
    """Count a known page that gave a short text of that wording, or a redirect to that URL."""
    history.count(f"this round notice {name}")
    history.count(NOTICES)
    first, last = history.notes.get(f"notice {name}") or (number, number)
    history.note(f"notice {name}", [first if last >= number - 1 else number, number])


def has_lasted(history: History, name: str, number: int) -> bool:
    first, _ = history.notes.get(f"notice {name}") or (number, number)
    return bool(number - first >= _LASTING)


def judge(history: History, visit: Visit, record: Record, number: int) -> None:
    """Fill in the visit. `record` is the page's, or that of the page which has moved here."""
    answer, is_check = visit.answer, visit.reason == CHECK
    if answer.status >= 300:
        visit.is_missing = answer.status in (404, 410) and not visit.target.flags & NOT_GET
        visit.is_outage = not visit.is_missing and answer.status != 304
    else:
        visit.own = own_of(history, visit.target, answer)
        visit.digest = digest_of(history, visit.own)
        if not record.is_live or visit.digest != record.digest or visit.origin:
            _judge_other_content(history, visit, record, number)
    # One answer may be an outage, unless nothing links to the page any more either.
    visit.is_doubtful |= visit.is_missing and record.is_live and not is_check


def _judge_other_content(history: History, visit: Visit, record: Record, number: int) -> None:
    is_listed = last_listed(record) == number or bool(visit.target.flags & START)
    if record.born and _is_not_found(history, visit, record, is_listed=is_listed):
        visit.is_missing = True
        return
    if _may_be_notice(history, visit, record):
        _judge_notice(history, visit, record, number, is_listed=is_listed)
    if not visit.is_page:
        return
    if not (record.is_live and record.born < number) or visit.origin:
        visit.change = NEW
    elif record.read or record.open_cause:  # an earlier release took its digest in another way
        visit.change = CHANGED


def _is_not_found(history: History, visit: Visit, record: Record, *, is_listed: bool) -> bool:
    """Return whether it is the site's "not found" page or its start page, or is now disowned."""
    answer = visit.answer
    if answer.flags & ~record.flags & NOINDEX and (record.gone or not is_listed):
        return True
    _, shape, frame = history.notes.get("frame") or (0, visit.target.shape, {})
    is_other_shape = without_callback(shape) != without_callback(visit.target.shape)
    if is_other_shape and not visit.own.texts and len(answer.content.texts) == len(frame):
        return True
    return f"not found {visit.own.wording(answer.url)}" in history.notes


def _name_of(visit: Visit) -> str:
    return visit.answer.url.text if visit.origin else visit.own.wording(visit.answer.url)


def _may_be_notice(history: History, visit: Visit, record: Record) -> bool:
    """Return whether a short text has taken the place of all that the page said."""
    counts, own = history.counts, visit.own
    if visit.answer.is_file:
        return False
    if counts[NOTICES] and counts[f"this round notice {_name_of(visit)}"]:
        return True
    if not record.is_live:
        return False
    is_replaced = own.has_lost(record.signature) and own.may_be_notice(record.links)
    if visit.answer.is_empty or not is_replaced:
        return visit.answer.is_empty and any(record.signature)
    alike = (n for name, n in counts.items() if name.startswith("this round notice "))
    return visit.reason == CHECK or counts[NOTICES] < _EDITS or max(alike) > 1


def _judge_notice(
    history: History, visit: Visit, record: Record, number: int, *, is_listed: bool
) -> None:
    """Judge a short answer.

    A notice that other addresses give too is an outage. One of this page alone is an edit.
    """
    name, answer = _name_of(visit), visit.answer
    if visit.reason != CHECK:
        count_notice(history, name, number)
        visit.is_doubtful = True
    elif answer.flags & ~record.flags & ASKS_PASSWORD:
        visit.is_outage = True
    elif not is_listed and record.is_live:
        visit.is_outage, visit.is_missing = answer.is_empty, not answer.is_empty
    else:
        is_shared = history.counts[f"this round notice {name}"] > 1
        is_dead_end = visit.target.flags & START and record.links and not visit.own.links
        is_settled = has_lasted(history, name, number) and (
            history.counts[ANSWERED] or not is_shared
        )
        visit.is_outage = bool(is_shared or is_dead_end or answer.is_empty) and not is_settled
