"""The rule on the architecture page, added as that page says."""

import pytest
from support.simulation import simulate
from support.sites import page, prose

from scrapy_smartdedup._learner.rules.parking import Parking
from scrapy_smartdedup._policy.rule import Rule
from scrapy_smartdedup._rules import RULES

from .test_doc_examples import BLOCK, ROOT


def test_one_file_and_one_line_add_a_rule():
    blocks = BLOCK.findall((ROOT / "docs/architecture.md").read_text())
    exec(next(block for _, _, block in blocks if "(Rule)" in block), names := {})
    RULES.insert(RULES.index(Parking), names["PrintViews"])
    try:
        crawl = simulate(lambda visit: page(prose(visit.path), ["/a", "/a?print=yes"]))
    finally:
        RULES.remove(names["PrintViews"])
    assert crawl.targets == {"/", "/a"}
    assert crawl.stats["smartdedup/drop/print_view"]
    assert "It drops a URL if it is a view for printing" in crawl.log


@pytest.mark.parametrize("hook", ["on_link", "on_enqueue", "on_dequeue", "on_send", "on_done"])
@pytest.mark.slow(runs=2)
def test_a_rule_that_raises_costs_no_page(hook):
    def fail(self, candidate, *_, **__):
        if candidate.url.path == "/a":
            raise KeyError("the fault")

    RULES.insert(0, broken := type("Broken", (Rule,), {hook: fail}))
    try:
        crawl = simulate(lambda visit: page(prose(visit.path), ["/a", "/b"]), clean=False)
    finally:
        RULES.remove(broken)
    assert (crawl.ended, crawl.targets) == (True, {"/", "/a", "/b"})
    assert crawl.log.count("KeyError: 'the fault'") == 1
