"""Write the HTML report: one file that needs no network."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from .._urls.display import without_tokens
from . import tree
from .advice import NOT_BY_ALLOW, allow_entry, allow_option, counted, described, meaning
from .digest import Digest, Row
from .files import replace_file
from .findings import Finding, audit_sentence, findings, verdict
from .outcome import Group, Outcome
from .rounds import estimate, unchecked

ROWS_SHOWN = 300  # of one site
ROWS_IN_ALL = 3000
_WIDTH, _HEIGHT = 600, 200
_COSTLY = 100  # pages of one pattern, of which nine in ten brought nothing new
_CONCERNS = 5


def _concerns(digest: Digest) -> Iterator[Finding]:
    rows = [(site, row) for site, some in digest.sites.items() for row in some.values()]

    def groups(sizes: list[int]) -> list[Group]:
        found = (
            Group(f"{site} {described(row.pattern)}", size, "".join(row.examples[:1]))
            for (site, row), size in zip(rows, sizes, strict=True)
            if size
        )
        return sorted(found, key=lambda group: -group.size)[:_CONCERNS]

    if missed := groups([row.fruitful * bool(row.rule) for _, row in rows]):
        yield Finding(
            "These kinds would be skipped, though some of their pages were new", True, missed
        )
    costly = [not row.rule and row.count >= max(_COSTLY, 10 * row.fruitful) for _, row in rows]
    wasted = groups([row.count * is_so for (_, row), is_so in zip(rows, costly, strict=True)])
    if wasted and digest.fruitful:
        yield Finding("Many pages of these kinds were fetched, and few were new", False, wasted)


def _advice(row: Row, allowed: Sequence[str]) -> tuple[str, str]:
    """Return words, or else something to type."""
    if row.state not in (tree.PARKED, tree.DROPPED) or row.rule == "ignored" or not row.examples:
        return "", ""
    if words := NOT_BY_ALLOW.get(row.rule):
        return words, ""
    return "", allow_option([*allowed, allow_entry(row.pattern, without_tokens(row.examples[0]))])


def _sites(digest: Digest, outcome: Outcome) -> Iterator[dict[str, Any]]:
    room = min(ROWS_SHOWN, max(ROWS_IN_ALL // max(len(digest.sites), 1), 10))
    audits = {audit.site: audit_sentence(audit) for audit in outcome.audits}
    for site, every in digest.sites.items():
        rows = sorted((row for row in every.values() if row.count), key=lambda row: -row.count)
        yield {
            "name": site,
            "audit": audits.get(site),
            "tree": tree.folded(digest.forest.roots[site]),
            "hidden": max(len(rows) - room, 0),
            "rows": [(row, *_advice(row, outcome.allowed)) for row in rows[:room]],
        }


def day(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def _plot(digest: Digest) -> str:
    points = [*digest.curve, (digest.fetched, digest.fruitful)]
    across, up = _WIDTH / max(digest.fetched, 1), _HEIGHT / max(digest.fruitful, 1)
    return " ".join(f"{x * across:.1f},{_HEIGHT - y * up:.1f}" for x, y in points)


def write_report(digest: Digest, outcome: Outcome | None, path: str) -> None:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("scrapy_smartdedup._reporting"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers = (meaning, described, counted, estimate, day)
    environment.filters |= {"number": "{:,}".format, **{one.__name__: one for one in helpers}}
    # A report is made to be passed on.
    environment.filters |= {"printable": without_tokens, "shown": without_tokens}
    outcome = outcome if outcome and outcome.ending else digest.outcome()
    dropped = digest.groups(tree.DROPPED)
    skipped = sum(group.size for group in dropped)
    if digest.is_dry_run:
        skipped += sum(group.size for group in digest.groups(tree.PARKED))
        found = [*_concerns(digest), *findings(outcome, ())]
        answer = "unsure", "This was a dry run. It shows what a real crawl would skip."
    else:
        skipped += outcome.parked
        found = [
            *(Finding(text, True) for one in outcome.rounds[:1] if (text := unchecked(one))),
            *findings(outcome, dropped),
        ]
        answer = verdict(outcome, found, [group.reason for group in dropped])
        found += _concerns(digest)
    page = environment.get_template("report.html").render(
        digest=digest,
        answer=answer,
        findings=found,
        skipped=skipped,
        failed=sum(group.size for group in outcome.failed),
        rounds=[one for one in outcome.rounds if "ended" in one],
        states=tree.STATES,
        plot=_plot(digest),
        sites=sorted(_sites(digest, outcome), key=lambda site: -site["tree"].size),
    )
    replace_file(path, page)
