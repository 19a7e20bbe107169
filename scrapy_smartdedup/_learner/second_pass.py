"""Choose what to fetch of a site's parked requests, once it has nothing else left."""

from collections.abc import Collection, Mapping
from random import Random
from typing import NamedTuple

from .kinds import BLOCKED, BY_DOCUMENT, BY_MIRROR, BY_RULE, SITE, Kind
from .site import Site

WALK = 8  # steps
RULE_REFUTED = 2  # samples that paid; the first page of any kind brings the words of its frame
CLAIMED = "claims"  # the record that counts parked requests whose claim has grown
_BATCH = 8  # walks that begin at once, from one kind
_PAYING_BATCH = 64  # the same, from a kind that has paid often


class Review(NamedTuple):
    release: Collection[Kind] = ()  # their requests all go back to the queue
    samples: Collection[Kind] = ()  # one random request is fetched for each mention
    recheck: Collection[Kind] = ()  # of their requests, `Learner.is_misplaced` is to be asked
    wait: float = 0  # seconds after which to ask again


def review(
    site: Site, parked: Mapping[Kind, int], rules: Collection[Kind], random: Random
) -> Review:
    """Plan the next turn. `rules` are the kinds that the rule file has now."""
    site.in_flight.clear()
    site.drawing.clear()
    site.auditor.pause()
    sizes = {kind: size for kind, size in parked.items() if size > 0 and kind != BLOCKED}
    if release := [kind for kind in sizes if _is_due_whole(site, kind, rules)]:
        return Review(release)
    learned = {kind: size for kind, size in sizes.items() if kind.is_learned}
    if samples := _walks(site, learned):
        return Review(samples=samples)
    if sizes and _has_learned_more(site):
        return Review(recheck=sizes)
    if learned and (left := site.kinds.allowance_left) > 0:
        each = max(min(left // WALK, _PAYING_BATCH) // len(learned), 1)
        samples = [kind for kind, size in learned.items() for _ in range(min(each, size))]
        return Review(samples=random.sample(samples, min(left, len(samples))))
    if blocked := parked.get(BLOCKED):
        is_gone, count, wait = site.blocked_pages.review(blocked)
        if is_gone or count or wait:
            return Review([BLOCKED] * is_gone, [BLOCKED] * count, wait=wait)
    return Review(samples=_checks(site, sizes))


def _is_due_whole(site: Site, kind: Kind, rules: Collection[Kind]) -> bool:
    """Return whether all of a kind's requests are to be judged again."""
    ledger, record = site.ledger, site.ledger.record(kind)
    if kind.basis == BY_RULE:
        return record.paid >= RULE_REFUTED or kind not in rules
    if not kind.is_learned:
        return kind.basis not in (BY_MIRROR, BY_DOCUMENT)
    # They may all be put off again, so each release takes twice the evidence of the last.
    is_due = not record.unpaid and record.paid >= 2 * ledger.notes.get(f"released {kind}", 1)
    if is_due:
        ledger.note(f"released {kind}", record.paid)
    return is_due


def _walks(site: Site, parked: Mapping[Kind, int]) -> list[Kind]:
    """Return the kinds to walk from. Those that have just paid go before the rest."""
    sizes = {kind: size for kind, size in parked.items() if site.kinds.is_open(kind)}
    samples = []
    for kind in [kind for kind in sizes if not site.kinds.is_put_off(kind)] or sizes:
        batch = min(max(site.ledger.record(kind).paid, _BATCH), _PAYING_BATCH)
        samples += [kind] * min(sizes[kind], _BATCH if site.kinds.is_put_off(kind) else batch)
    return samples


def _has_learned_more(site: Site) -> bool:
    """Return whether a parked request may be judged otherwise than at the last call."""
    notes, record = site.ledger.notes, site.ledger.record
    led = record(SITE).led + record(CLAIMED).tried
    state = [led, len(notes.get("mirrors", ())), len(notes.get("idle", ()))]
    if has_changed := bool(notes.get("rechecked", [0, 0, 0]) != state):
        site.ledger.note("rechecked", state)
    return has_changed


def _checks(site: Site, sizes: Mapping[Kind, int]) -> list[Kind]:
    """Return a few samples of each rule and mirror, and then those of the audit."""
    samples = []
    for kind in (kind for kind in sizes if not kind.is_learned):
        if site.ledger.record(f"checks {kind}").tried < sizes[kind].bit_length() // 2:
            site.ledger.count(f"checks {kind}", tried=1)
            samples.append(kind)
    settled = {k: n for k, n in sizes.items() if not k.is_learned or site.kinds.is_settled(k)}
    return samples or site.auditor.samples(settled)
