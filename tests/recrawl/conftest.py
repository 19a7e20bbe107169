import pytest

from .test_daily import Daily


@pytest.fixture
def daily_on(serve, crawl, tmp_path):
    def make(app, spider="Products", **settings):
        folder = {"JOBDIR": str(tmp_path / "job")}
        return Daily(crawl, serve(app), folder, spider, RETRY_TIMES=0, **settings)

    return make
