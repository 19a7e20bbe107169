"""End a round once the crawl is idle. One worker does it, and the others wait."""

from collections import Counter, defaultdict

from ..._learner.rules.requests import RecentPages
from ..._policy.context import Context
from ..._policy.note import UNDELIVERED, Note
from ..._policy.plan import Ask, Discard, LetSpiderIdle, Release
from ..._stores.base import UNCHANGED
from ..._stores.labels import DUE_NOW, OWED, ROUND_SAMPLE, Lane
from ..content import missing_like
from ..ending import Check, Ending, Sampling, plan_sample
from ..history import Fact
from ..numbering import Numbering
from ..records import GONE, Flag
from ..round import Round
from ..table import Row
from ..targets import Reason, Target
from .kept_items import table_for
from .reading import RoundReader

_BYTES_A_SECOND = 300_000  # of records, that a slow machine sums up
OWED_LANE = "owed"  # copies of requests that are wanted after all, for when the crawl is idle


class RoundEnd:
    def __init__(
        self,
        context: Context,
        numbering: Numbering,
        this_round: Round,
        reader: RoundReader,
        *,
        is_fed: bool,
    ) -> None:
        self._context = context
        self._numbering = numbering
        self._round = this_round
        self._reader = reader
        self._ending = Ending(this_round, keeps_starts=is_fed)
        self._drawn: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self._has_probed = not context.config.experiments
        self._requests, self._idles = -1, 0  # the spider's, when it last made a request

    def goes_on(self, requests: int, idles: int) -> bool:
        """Return whether there is more to do, given how often the spider has asked and idled."""
        numbering, histories = self._numbering, self._round.histories
        must_wait = numbering.is_other_spider_busy()  # first, so that the sync brings all it did
        self._reader.redigest(self._round)
        histories.sites.sync_now()
        if numbering.has_work():
            return True
        may_end = numbering.may_end()
        if may_end and (self._probe() or self._release_owed() or self._sample()):
            return True
        # A spider may ask for more once it is idle, and what it has not linked yet is not gone.
        if self._requests != requests:
            self._requests, self._idles = requests, idles
        if self._idles == idles:
            self._context.plan.append(LetSpiderIdle())
            return False
        numbering.tell(is_busy=False)
        if must_wait or not may_end:
            return True
        # No lock can be renewed while all records are gone through.
        size = sum(history.size for _, history in histories.each(histories.names()))
        if not numbering.may_end(size / _BYTES_A_SECOND):
            return True
        checks = self._ending.to_check()
        for check in checks:
            self._ask(check, check.record.url)
        if not checks:
            self._finish()
        return True

    def _key_of(self, url: str) -> int:
        return self._reader.key_of(self._context.parse(url))

    def _waiting(self) -> dict[str, dict[int, int]]:
        sites: defaultdict[str, dict[int, int]] = defaultdict(dict)
        for lane, size in self._context.lanes(UNCHANGED).items():
            if lane.slot != OWED_LANE:
                sites[lane.host][int(lane.slot)] = size
        return sites

    def _release_owed(self) -> bool:
        owed = [lane for lane in self._context.lanes(UNCHANGED) if lane.slot == OWED_LANE]
        self._context.plan += [Release(lane, lane.as_queued(OWED)) for lane in owed]
        return bool(owed)

    def _probe(self) -> bool:
        examples = [] if self._has_probed else list(self._ending.to_probe())
        self._has_probed = True
        for site, record in examples:
            if url := missing_like(self._context.parse(record.url)):
                self._ask(Check(site, self._key_of(url), record, Reason.PROBE), url)
        return bool(examples)

    def _sample(self) -> bool:
        steps = []
        for site, waiting in self._waiting().items():
            drawn = plan_sample(self._round.histories[site], waiting, self._drawn[site])
            if self._numbering.current.get("is_full"):  # perhaps only since a later worker joined
                drawn = Sampling([], list(waiting))
            self._drawn[site].update(drawn.samples)
            for flag, shapes in ((ROUND_SAMPLE, drawn.samples), (DUE_NOW, drawn.release)):
                lanes = [Lane(UNCHANGED, site, str(shape)) for shape in shapes]
                steps += [Release(one, one.as_queued(flag), flag == ROUND_SAMPLE) for one in lanes]
        self._context.plan += steps
        return bool(steps)

    def _ask(self, check: Check, url: str) -> None:
        site, key, record, reason = check
        shape = self._round.histories[site].noted(Fact.SHAPE, record.shape) or ""
        target = Target(site, key, url, shape, record.flags & ~(Flag.LEADS | Flag.OF_CONTENT))
        note = Note(url=url, role=UNDELIVERED, visit=[reason, *target], is_anonymous=True)
        self._context.plan.append(Ask(self._context.shared(RecentPages).by_site.get(site), note))

    def _finish(self) -> None:
        context, table = self._context, self._context.shared(table_for)
        tally, rows, failed, repeats = self._ending.finish(
            self._waiting(), self._key_of, lambda url: context.events.page_changed(url, GONE)
        )
        table.put({key: Row() for key in repeats})
        items = table.sweep(
            self._round.number, rows.__contains__, failed.__contains__, context.events.item_changed
        )
        self._ending.prepare_next()
        context.plan += map(Discard, context.lanes(UNCHANGED))
        context.plan.append(self._numbering.ending({**tally._asdict(), "items": items}))
