"""Answer "did I get everything?" in the words that the summary and the report share."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from .._learner.audit import LOOSEST_BOUND
from .._rules import rule_named
from .._settings.config import ALLOWANCE
from .advice import NOT_BY_ALLOW, allow_entry, allow_option, counted, described, meaning
from .outcome import Family, Group, Outcome, SiteAudit

_MORE = 5  # times the allowance, that is advised where it ran out
_SHOWN = 5  # sites, and kinds
_LOSSES = ("quota", "period_quota", "given_up")  # rules that drop a URL whatever it holds
_UNREADABLE = "smartdedup_unreadable_requests"
_ENDINGS = {
    "shutdown": "it was told to stop",
    "smartdedup_site_given_up": "a site kept refusing requests, and was given up",
    "smartdedup_period_quota": "a site has reached its quota for the period",
    "smartdedup_store_failed": "its job could not be saved",
    _UNREADABLE: "some stored requests could not be loaded",
}


class Finding(NamedTuple):
    text: str
    is_loss: bool = False  # real pages are probably missing
    details: Sequence[Group] = ()
    advice: str = ""
    to_type: str = ""  # a command, or an option for `scrapy crawl`; it follows the advice


def findings(outcome: Outcome, dropped: Iterable[Group]) -> list[Finding]:
    """Return what there is to tell. `dropped` has a group for each rule."""
    told_elsewhere = ("unchanged", "quota") if outcome.over_quota else ("unchanged",)
    dropped = [group for group in dropped if group.reason not in told_elsewhere]
    found = [*_unfinished(outcome), *_failed(outcome), *_parked(outcome), *map(_dropped, dropped)]
    return sorted(found, key=lambda one: not one.is_loss)


def _unfinished(outcome: Outcome) -> Iterator[Finding]:
    again = "Run the same command again to go on" if outcome.job else ""
    if outcome.ending not in (None, "finished"):
        why = _ENDINGS.get(outcome.ending or "", f"its finish reason is {outcome.ending}")
        left = f", with {counted(outcome.queued, 'request')} still queued" * bool(outcome.queued)
        yield Finding(f"The crawl stopped before its end{left}: {why}", True, advice=again)
    if outcome.over_quota and outcome.ending != _UNREADABLE:  # those are held in the same way
        text = f"The job holds {counted(outcome.over_quota, 'request')} over a site's quota"
        yield Finding(
            text, True, advice="To fetch them, raise SMART_DEDUP_SITE_QUOTA and run again"
        )


def _failed(outcome: Outcome) -> Iterator[Finding]:
    advice = "To queue them for the next run" if outcome.retry else ""
    if total := sum(group.size for group in outcome.failed):
        causes = ", ".join(f"{group.size:,} {group.reason}" for group in outcome.failed)
        text = f"{counted(total, 'request')} failed for good ({causes})"
        yield Finding(text, True, outcome.failed[:_SHOWN], advice, outcome.retry)
    if outcome.walled:
        text = f"{counted(outcome.walled, 'URL')} gave only a login, challenge or error page"
        advice = f"If you want them, {NOT_BY_ALLOW['wall']}"
        advice += ". Then queue them for the next run" * bool(outcome.retry)
        example = Group("", outcome.walled, outcome.walled_example)
        yield Finding(text, True, [example], advice, outcome.retry)


def audit_sentence(audit: SiteAudit) -> str:
    """Say what was left out of a site, and what the fetched pages of the same kinds held."""
    text = f"{audit.site}: {counted(audit.parked, 'URL')} left out"
    if settled := audit.parked - audit.doubtful:
        which = f"For {settled:,} of them, the" if audit.doubtful else "The"
        text += (
            f". {which} last pages fetched of each kind were copies, lists of known pages, "
            "empty or missing"
        )
    if audit.bound is None or audit.bound >= LOOSEST_BOUND or not settled:
        return text
    percent = math.ceil(audit.bound * 1000 - 1e-9) / 10  # a bound is never rounded down
    return text + (
        f". None of {audit.sampled:,} sampled was new: "
        f"with 95% confidence under {percent:g}% of them are"
    )


def _largest(families: Iterable[Family]) -> list[Group]:
    kinds: dict[str, Group] = {}  # kinds that differ only in their place on the page look alike
    for one in families:
        name = f"{one.site} {described(one.pattern)}"
        _, size, example = kinds.get(name, Group(name, 0))
        kinds[name] = Group(name, size + one.size, example or one.example)
    return sorted(kinds.values(), key=lambda group: -group.size)[:_SHOWN]


def _doubtful(outcome: Outcome) -> Iterator[Finding]:
    """Warn of slight kinds.

    A crawl that stopped early has a warning already, and its kinds have not had their turn.
    """
    total = sum(audit.doubtful for audit in outcome.audits)
    if total and outcome.ending == "finished":
        text = (
            f"Real pages may be missing. The allowance ran out with {counted(total, 'URL')} "
            "left, of kinds whose pages still differed a little"
        )
        kinds = _largest(one for one in outcome.families if one.is_doubtful)
        option = f"-s SMART_DEDUP_ALLOWANCE={_MORE * max(outcome.allowance, ALLOWANCE)}"
        yield Finding(text, True, kinds, "To go on with them, crawl again with", option)


def _parked(outcome: Outcome) -> Iterator[Finding]:
    if not outcome.families:
        return
    yield from _doubtful(outcome)
    yield from (Finding(audit_sentence(audit)) for audit in outcome.audits[:_SHOWN])
    if others := outcome.audits[_SHOWN:]:
        total = counted(sum(audit.parked for audit in others), "URL")
        yield Finding(f"{total} left out on {counted(len(others), 'more site')}")
    largest = _largest(outcome.families)
    total = counted(outcome.parked - outcome.walled, "URL")
    text = f"{total} stayed parked. The largest kinds are these"
    if not (example := largest[0].example):
        yield Finding(text, details=largest)
        return
    pattern = next(one.pattern for one in outcome.families if one.example == example)
    option = allow_option([*outcome.allowed, allow_entry(pattern, example)])
    yield Finding(text, False, largest, "To fetch the first kind too, crawl again with", option)


def _dropped(group: Group) -> Finding:
    rule, is_loss = group.reason, group.reason in _LOSSES
    name = f"{'trap ' * rule_named(rule).is_trap}rule {rule}"
    text = f"The {name} dropped {counted(group.size, 'URL')}. It drops a URL if {meaning(rule)}"
    advice = f"To fetch them, {NOT_BY_ALLOW[rule]}" if is_loss else ""
    return Finding(text, is_loss, [group._replace(reason="")], advice)


def verdict(outcome: Outcome, found: Sequence[Finding], dropped: Iterable[str]) -> tuple[str, str]:
    """Return a class for the report's style sheet, and a sentence. `dropped` names rules."""
    doubts = list(_doubtful(outcome))
    if any(one.is_loss and one not in doubts for one in found):
        return "no", "No. Some pages are missing."
    if doubts:
        return "unsure", "Perhaps not. The allowance ran out while pages still differed a little."
    if outcome.ending is None:
        return "unsure", "That is not known. No record says that the crawl came to its end."
    if "pattern" in dropped:
        return "unsure", "One page of each route. This mode drops the others on purpose."
    if "unchanged" in dropped:
        return "yes", "Yes, apart from known pages that showed no sign of a change."
    if outcome.audits:
        return "yes", "Yes, as far as the fetched pages of each parked kind can tell."
    return (
        "yes",
        "Yes, apart from the URLs below." if found else "Yes. Nothing failed or is parked.",
    )
