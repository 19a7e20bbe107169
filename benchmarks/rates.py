"""One rate over three workers on Redis, and a free site beside a throttled one."""

import sys
import tempfile
from pathlib import Path

from common import own_redis

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.crawls import Crawls
from support.sites import Sites, tree, wait_for

PAGES = 200


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Sites() as sites, Crawls(folder) as crawls:
        with own_redis() as url:
            site = sites.serve(tree(PAGES))
            shared = {"redis_url": url, "rate": "20/1s", "burst": 5}
            starts = {"start": site.url("/p/1"), "arguments": {"filtered_start": True}}
            for worker in [crawls.start(**starts, **shared) for _ in range(3)]:
                worker.wait()
        moments = [visit.at for visit in site.visits]
        most = max(sum(0 <= later - at < 2 for later in moments) for at in moments)
        print(f"at most {most} in 2 s, {len(moments) / (moments[-1] - moments[0]):.1f} a second")

        seconds = []
        for hosts in (["free.test"], ["free.test", "slow.test"]):
            site = sites.serve(tree(PAGES, pause=0.2))
            crawl = crawls.start(
                [site.url("/p/1", one) for one in hosts], rate={"slow.test": "1/s"}
            )
            wait_for(lambda site=site: len(free_visits(site)) == PAGES)
            crawl.kill()
            seconds.append(free_visits(site)[-1] - free_visits(site)[0])
        print(f"the free site takes {seconds[1] / seconds[0]:.2f}× its time alone")


def free_visits(site) -> list[float]:
    return [visit.at for visit in site.visits if visit.host == "free.test"]


if __name__ == "__main__":
    main()
