"""The closing audit: its bound, and what a sample that pays brings back."""

import random
import re

import pytest
from support.sites import page, prose

from adaptive.frugal import simulate
from scrapy_smartdedup._learner.audit import RISK, risk_of, samples_needed


def haystack(size, good):
    """Links that nothing tells apart. Those in `good` lead to a text."""
    names = [f"k{n}x" for n in range(size)]
    home = page(prose("home"), [f"/?view={name}" for name in names])
    paying = {names[at] for at in good}
    empty = page("", ["/?view=a", "/?view=b", "/?view=c"])
    return lambda v: (
        page(prose(v.target)) if v.query.get("view") in paying else empty if v.query else home
    )


def stated_bound(crawl):
    found = re.search(r"with 95% confidence under ([\d.]+)% of them", crawl.log)
    return found and float(found[1]) / 100


def test_all_attempts_together_stay_within_the_risk():
    assert 0.999 * RISK < sum(map(risk_of, range(1, 10_000))) <= RISK


@pytest.mark.parametrize(
    ("bound", "parked", "samples"),
    [(None, 8000, 105), (None, 100, 0), (0.03, 100, 105), (0.01, 8000, 317), (0, 8000, 0)],
)
def test_how_many_samples_a_bound_takes(bound, parked, samples):
    assert samples_needed(bound, 1, parked) == samples


@pytest.mark.parametrize("bound", [0.08, 0.03])
def test_the_bound_that_was_asked_for_is_reached(bound):
    assert 0.9 * bound < stated_bound(simulate(haystack(600, []), audit=bound)) <= bound


def test_with_no_audit_no_bound_is_claimed():
    assert stated_bound(simulate(haystack(600, []), audit=0)) is None


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow(runs=1)
def test_good_pages_late_in_a_dry_kind_come_back(seed):
    good = random.Random(seed).sample(range(100, 600), 100)
    crawl = simulate(haystack(600, good), audit=0.03, seed=seed)
    missed = [at for at in good if f"/?view=k{at}x" not in crawl.targets]
    assert len(missed) <= 0.03 * crawl.stats["smartdedup/parked"]
