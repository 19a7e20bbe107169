"""Give each spider, and in Redis each set of arguments, a job of its own."""

import json
import re
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from hashlib import blake2b
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from scrapy.crawler import Crawler
from scrapy.settings import SETTINGS_PRIORITIES
from scrapy.utils.misc import load_object

from ..._errors import SettingError, StoreError
from ..._stores.sqlite.store import SPIDER_FOLDER, STATE_FILE, FolderStore
from ..unstable import internals

PATHS = ("log", "report", "rules", "deny_file", "top_archive", "redis_prefix")  # of our settings
_PLACEHOLDER = re.compile(r"%\((\w+)\)[-#0 +]*\d*[sdr]")


def spider_name(crawler: Crawler) -> str:
    return str(getattr(crawler.spider or crawler.spidercls, "name", None) or "default")


def expanded(crawler: Crawler, setting: str, path: object) -> str:
    """Fill in `%(name)s` and the spider's other attributes, as Scrapy does in a feed's URI."""

    def value_of(found: re.Match[str]) -> str:
        now = time.strftime("%Y-%m-%dT%H-%M-%S+00-00", time.gmtime())
        value = getattr(crawler.spider or crawler.spidercls, found[1], None)
        if value is None and found[1] != "time":
            raise SettingError(f"{setting} has {found[0]}, but the spider has no {found[1]!r}")
        return found[0] % {found[1]: now if found[1] == "time" else value}

    return _PLACEHOLDER.sub(value_of, str(path))


def hash_of_arguments(crawler: Crawler) -> str:
    """Return a hash of the spider's arguments. Those of scrapyd, such as `_job`, do not count."""
    given = internals.spider_arguments(crawler)
    plain: dict[str, Any] = {}
    for name in (name for name in given if not name.startswith("_")):
        with suppress(TypeError, ValueError):  # an object says nothing that another run could match
            plain[name] = json.dumps(given[name], sort_keys=True)
    return blake2b(json.dumps(plain, sort_keys=True).encode(), digest_size=4).hexdigest()


def job_folder(crawler: Crawler) -> Path:
    """Return `JOBDIR`, or a folder inside it if another spider has its job there."""
    folder = Path(expanded(crawler, "JOBDIR", crawler.settings["JOBDIR"]))
    own = folder / (SPIDER_FOLDER + quote(spider_name(crawler), safe=""))
    if own.is_dir():
        return own
    if not (folder / STATE_FILE).exists():
        return folder
    try:
        with closing(FolderStore(folder, None)) as store:
            owner = store.shape.get("owner")
            topics = store.journal.topics() if store.journal and not owner else []
    except StoreError:
        return folder  # opening it will say what is wrong
    return folder if (owner or _maker(crawler, folder, topics)) == spider_name(crawler) else own


def _maker(crawler: Crawler, folder: Path, topics: Iterable[str]) -> str:
    """Return the spider that made a job which does not name it, going by the job's sites."""
    name = spider_name(crawler)
    if crawler.settings.getpriority("JOBDIR") != SETTINGS_PRIORITIES["project"]:
        return name  # the folder was chosen for this spider
    hosts = {urlsplit("//" + re.split("[ /]", topic)[-1]).hostname or "" for topic in topics}

    def may_have_made_it(spider: object) -> bool:
        domains = [urlsplit(url).hostname for url in getattr(spider, "start_urls", None) or ()]
        domains += getattr(spider, "allowed_domains", None) or ()
        is_met = (f".{host}".endswith(f".{one}") for host in hosts for one in domains)
        return not (hosts and domains) or any(is_met)

    loader = load_object(crawler.settings["SPIDER_LOADER_CLASS"]).from_settings(crawler.settings)
    others = [one for one in loader.list() if one != name and may_have_made_it(loader.load(one))]
    if others and may_have_made_it(crawler.spider):
        raise StoreError(
            f"the job in {folder} does not say which spider made it: {', '.join([name, *others])}. "
            f"Run that spider once with -s JOBDIR={folder}"
        )
    return others[0] if others else name
