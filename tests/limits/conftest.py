import pytest


@pytest.fixture
def crawl(crawl):
    """These tests count what the server saw, so the learner makes no requests of its own."""
    crawl.defaults["SMART_DEDUP_EXPERIMENTS"] = False
    return crawl
