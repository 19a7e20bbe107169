"""Tell what an answer means: the page is the same or has changed, is missing, or is blocked."""

from typing import NamedTuple

from .._urls.keys import number_of
from .._urls.shapes import without_callback
from . import content
from .content import Own
from .history import Count, Fact, History
from .links import last_listed
from .records import CHANGED, NEW, Flag, Record
from .targets import Answer, Reason, Target, Visit

_BUSY = (408, 429, 502, 503, 504)  # statuses that say nothing about an address
_LASTING = 2  # rounds after its first, from which on a notice is what a page now says
_EDITS = 5  # short new texts, no two alike, after which a round expects no notice


class _Frame(NamedTuple):
    """Holds what a site's first start page says."""

    key: int
    shape: str
    texts: dict[str, int]


class _Notice(NamedTuple):
    """Holds the rounds in a row in which known pages gave one notice."""

    first: int
    last: int


def _frame(history: History, target: Target) -> _Frame:
    return _Frame(*history.noted(Fact.FRAME) or (target.key, target.shape, {}))


def _is_like_frame(frame: _Frame, target: Target) -> bool:
    return without_callback(frame.shape) == without_callback(target.shape)


def own_of(history: History, target: Target, answer: Answer) -> Own:
    """Return what the page says for itself, without its noise and its site's frame."""
    texts = content.without_noise(history, answer.content, answer.noise)
    if not _is_like_frame(frame := _frame(history, target), target):
        texts = content.without_frame(texts, frame.texts)
    return Own(answer.content, texts)


def digest_of(history: History, own: Own) -> bytes:
    return own.digest(set(history.noted(Fact.SHUFFLED) or ()))


def note_frame(history: History, visit: Visit) -> None:
    frame = _frame(history, target := visit.target)
    if frame.key == target.key and target.is_exempt and visit.own.texts:
        history.note(
            Fact.FRAME, value=list(frame._replace(texts=content.frame_of(visit.own.texts)))
        )


def note_probe(history: History, target: Target, answer: Answer) -> None:
    """Note what a made-up address gave. One that gets the notice of known pages shows an outage."""
    is_page = answer.status < 300
    name = own_of(history, target, answer).wording(answer.url) if is_page else answer.location
    if history.counted(Count.NOTICE, name):
        history.count(Count.NOTICE, name)
        return
    if name and not answer.flags & Flag.ASKS_PASSWORD:
        history.note(Fact.NOT_FOUND if is_page else Fact.NOT_FOUND_AT, name)
    # A "not found" page may be reworded, so only an answer without one ends the asking.
    if not is_page and answer.status not in _BUSY:
        history.note(Fact.PROBED, number_of(target.shape))


def _notice(history: History, name: str, number: int) -> _Notice:
    return _Notice(*history.noted(Fact.NOTICE, name) or (number, number))


def count_notice(history: History, name: str, number: int) -> None:
    """Count a known page that gave a short text of that wording, or a redirect to that URL."""
    history.count(Count.NOTICE, name)
    history.count(Count.NOTICES)
    known = _notice(history, name, number)
    first = known.first if known.last >= number - 1 else number
    history.note(Fact.NOTICE, name, value=list(_Notice(first, number)))


def has_lasted(history: History, name: str, number: int) -> bool:
    return number - _notice(history, name, number).first >= _LASTING


def judge(history: History, visit: Visit, record: Record, number: int) -> None:
    """Fill in the visit. `record` is the page's, or that of the page which has moved here."""
    answer, is_check = visit.answer, visit.reason == Reason.CHECK
    if answer.status >= 300:
        visit.is_missing = answer.status in (404, 410) and not visit.target.flags & Flag.NOT_GET
        visit.is_outage = not visit.is_missing and answer.status != 304
    else:
        visit.own = own_of(history, visit.target, answer)
        visit.digest = digest_of(history, visit.own)
        if not record.is_live or visit.digest != record.digest or visit.origin:
            _judge_other_content(history, visit, record, number)
    # One answer may be an outage, unless nothing links to the page any more either.
    visit.is_doubtful |= visit.is_missing and record.is_live and not is_check


def _judge_other_content(history: History, visit: Visit, record: Record, number: int) -> None:
    is_listed = last_listed(record) == number or bool(visit.target.flags & Flag.START)
    if record.born and _is_not_found(history, visit, record, is_listed=is_listed):
        visit.is_missing = True
        return
    if _may_be_notice(history, visit, record):
        _judge_notice(history, visit, record, number, is_listed=is_listed)
    if not visit.is_page:
        return
    if not (record.is_live and record.born < number) or visit.origin:
        visit.change = NEW
    elif record.read or record.open_cause:  # or else it has no digest to compare with
        visit.change = CHANGED


def _is_not_found(history: History, visit: Visit, record: Record, *, is_listed: bool) -> bool:
    """Return whether it is the site's "not found" page or its start page, or is now disowned."""
    answer = visit.answer
    if answer.flags & ~record.flags & Flag.NOINDEX and (record.gone or not is_listed):
        return True
    frame = _frame(history, visit.target)
    is_only_frame = not visit.own.texts and len(answer.content.texts) == len(frame.texts)
    if is_only_frame and not _is_like_frame(frame, visit.target):
        return True
    return bool(history.noted(Fact.NOT_FOUND, visit.own.wording(answer.url)))


def _name_of(visit: Visit) -> str:
    return visit.answer.url.text if visit.origin else visit.own.wording(visit.answer.url)


def _may_be_notice(history: History, visit: Visit, record: Record) -> bool:
    """Return whether a short text has taken the place of all that the page said."""
    notices, own = history.counted(Count.NOTICES), visit.own
    if visit.answer.is_file:
        return False
    if notices and history.counted(Count.NOTICE, _name_of(visit)):
        return True
    if not record.is_live:
        return False
    is_replaced = own.has_lost(record.signature) and own.may_be_notice(record.links)
    if visit.answer.is_empty or not is_replaced:
        return visit.answer.is_empty and any(record.signature)
    return visit.reason == Reason.CHECK or notices < _EDITS or max(history.all_of(Count.NOTICE)) > 1


def _judge_notice(
    history: History, visit: Visit, record: Record, number: int, *, is_listed: bool
) -> None:
    """Judge a short answer.

    A notice that other addresses give too is an outage. One of this page alone is an edit.
    """
    name, answer = _name_of(visit), visit.answer
    if visit.reason != Reason.CHECK:
        count_notice(history, name, number)
        visit.is_doubtful = True
    elif answer.flags & ~record.flags & Flag.ASKS_PASSWORD:
        visit.is_outage = True
    elif not is_listed and record.is_live:
        visit.is_outage, visit.is_missing = answer.is_empty, not answer.is_empty
    else:
        is_shared = history.counted(Count.NOTICE, name) > 1
        is_dead_end = visit.target.flags & Flag.START and record.links and not visit.own.links
        is_settled = has_lasted(history, name, number) and (
            history.counted(Count.ANSWERED) or not is_shared
        )
        visit.is_outage = bool(is_shared or is_dead_end or answer.is_empty) and not is_settled
