"""List the steps that a rule may ask for. Only the scheduler takes them."""

from typing import Any, NamedTuple

from .._stores.base import Entry
from .._stores.labels import Lane
from .decision import Decision
from .note import Note


class Release(NamedTuple):
    """Move a lane's requests to another, or one of them that is drawn at random."""

    source: Lane
    target: Lane
    is_sample: bool = False


class Move(NamedTuple):
    entry: Entry
    target: Lane


class Discard(NamedTuple):
    lane: Lane


class Copy(NamedTuple):
    """Put a copy of a request into a lane, whether or not it has been seen."""

    request: Any
    key: bytes
    lane: Lane


class Resend(NamedTuple):
    """Queue a request that was fetched once more, at the note's URL."""

    request: Any
    note: Note
    lane: Lane | None = None
    decision: Decision | None = None  # to announce


class Ask(NamedTuple):
    """Fetch the note's URL for ourselves, by the route of a request that the spider made."""

    model: Any
    note: Note


class ForgetLinks(NamedTuple):
    """Forget which URLs were linked lately, as they are no longer seen."""


class SaveAndPost(NamedTuple):
    """Save the job, and only then tell the other workers."""

    table: str
    name: str
    value: str


class LetSpiderIdle(NamedTuple):
    """Let the spider hear that the crawl is idle, and keep the crawl open afterwards."""


Step = Release | Move | Discard | Copy | Resend | Ask | ForgetLinks | SaveAndPost | LetSpiderIdle
