import pytest


@pytest.fixture
def crawl(crawl):
    """With no allowance, so that a small site has something to report."""
    crawl.defaults = {"allowance": 0}
    return crawl
