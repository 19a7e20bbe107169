"""Define what we remember about a request, as it travels in `meta` and through the stores."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .._stores.upgrades import note_fields

KEY = "_smart_dedup"
VERSION = 2

# Why a request is fetched, if not because the spider asked and the learner agreed.
SAMPLE = "sample"  # drawn from the parked requests
EXPERIMENT = "experiment"  # ours, and never shown to the spider
REPLACEMENT = "replacement"  # a guarantee covers it, and an equal request is parked
REFETCH = "refetch"  # its first answer was a block
KNOWN = "known"  # an earlier round fetched it
UNDELIVERED = "undelivered"  # a round's own, and never shown to the spider
SECOND_FETCH = "second fetch"  # a round's own, whose callback's output is only compared
OURS = (EXPERIMENT, UNDELIVERED, SECOND_FETCH)  # they wait in memory, and never count as failed


class Note(NamedTuple):
    """Holds what we know of a request. Fields may only be added, at the end and with a default.

    It is stored as a plain sequence, so that any serializer takes it. Copies of a request share
    it, so it is replaced and never changed.
    """

    version: int = VERSION
    parent: str | None = None  # the page whose callback made the request
    inherited: int = 0  # how many of `redirect_urls` the spider copied over with that page's meta
    url: str | None = None  # as it was last scheduled; with `hops`, tells a retry from a redirect
    hops: int = 0
    place: Sequence[Any] = ()  # where the link stood, in the learner's words
    step: Sequence[Any] | None = None  # where it stands in a chain of empty pages
    role: str = ""
    is_retry: bool = False
    was_filtered: bool = False  # a retry sets `dont_filter`, whatever the first try had
    refusals: int = 0  # answers that paused the site
    refused_at: float | None = None
    would: Sequence[Any] | None = None  # in a dry run, the decision that was not carried out
    visit: Sequence[Any] | None = None  # in a round, why it is fetched, and for which page
    is_anonymous: bool = False  # it carries no cookie and no credential


_EMPTY = Note()


def note_in(meta: Mapping[str, Any]) -> Note:
    stored = meta.get(KEY)
    if stored is None:
        return _EMPTY
    return Note(**note_fields(stored, meta)) if isinstance(stored, dict) else Note(*stored)


def amend(meta: dict[str, Any], **changes: Any) -> None:
    meta[KEY] = tuple(note_in(meta)._replace(**changes))
