"""Describe the pages that a round asks for, why it does, and what they answer."""

from dataclasses import dataclass
from typing import NamedTuple

from .._pages.noise import Marks
from .._urls.canonical import Url
from .content import Content, Own


class Reason:
    """Says why a page is fetched. It is stored with the request."""

    ALWAYS = "always"  # a start request, a POST, or one that the spider exempted
    UNKNOWN = "unknown"  # no round has fetched it, so the learner decides
    LISTING = "listing"  # it leads to other pages
    WHOLE = "whole"  # its request carries something new
    ROW = "row"  # the text around its link has changed
    DUE = "due"  # by its rate of change; only these requests are conditional
    OVERDUE = "overdue"  # by its age, by a full round, or because many of its shape have changed
    SAMPLE = "sample"
    CHECK = "check"  # nothing links to it any more, or an earlier answer left a doubt
    PROBE = "probe"  # a made-up address, which shows the site's "not found" page
    TWICE = "twice"  # this round has fetched it, and what differs now is noise
    CONTROL = "control"  # a linked page, which shows whether its like can be seen without a login
    # Not reasons.
    AGAIN = "again"  # given for a page whose answer proved to be a login or a challenge
    DONE = "done"  # this round has fetched it already
    TRAP = "trap"  # the learner fetched it only to find a trap, so it is not even sampled


class Target(NamedTuple):
    """Holds a page that the spider asks for."""

    site: str
    key: int
    url: str
    shape: str
    flags: int = 0
    is_exempt: bool = False


class Answer(NamedTuple):
    status: int
    url: Url
    content: Content = Content({})
    noise: Marks = {}
    etag: str = ""
    last_modified: str = ""
    flags: int = 0  # those of a record that its content gives
    location: str = ""  # of a redirect that was not followed
    canonical: str = ""
    is_file: bool = False
    is_empty: bool = False


@dataclass
class Visit:
    """Holds what an answer means.

    It enters the record only once the callback's output is handled.
    """

    target: Target
    reason: str
    answer: Answer
    own: Own = Own(Content({}), {})  # noqa: RUF009
    digest: bytes = b""
    origin: Target | None = None  # a known page that has moved here
    change: str | None = None
    is_missing: bool = False
    is_doubtful: bool = False  # it is asked once more
    is_outage: bool = False  # it says nothing about the page
    is_undelivered: bool = False  # the request was our own, and had no callback to go to
    is_dry: bool | None = None
    has_items: bool = False

    @property
    def is_page(self) -> bool:
        """Return whether the answer is the page itself, so that its items can be believed."""
        return self.answer.status < 300 and not (
            self.is_missing or self.is_doubtful or self.is_outage
        )
