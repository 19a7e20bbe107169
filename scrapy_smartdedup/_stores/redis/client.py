"""Build a client for one server, a Sentinel group or a Cluster from a URL."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from redis import Redis, RedisCluster, Sentinel
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.connection import parse_url
from redis.retry import Retry

from ..._errors import StoreError

TIMEOUT = 5.0  # seconds without an answer, after which Redis counts as down


class _KeptNodes(dict[str, Any]):
    """Keeps a node that has failed. redis-py 5 forgets it, and finds none after an outage."""

    def pop(self, name: str, default: Any = None) -> Any:
        return self.get(name, default)


def without_secrets(url: str) -> str:
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{rest.rpartition('@')[2].partition('?')[0]}"


def options() -> dict[str, Any]:
    """Return the client's options.

    We wait for Redis between the crawl's own steps, so the client must not.
    """
    return {
        "socket_timeout": TIMEOUT,
        "socket_connect_timeout": TIMEOUT,
        "retry": Retry(NoBackoff(), 0),
        "decode_responses": False,
        "protocol": 2,
    }


def client_for(url: str, extra: Mapping[str, Any] | None = None) -> Any:
    """Build a client.

    `extra` is passed on to the client, as scrapy-redis does with `REDIS_PARAMS`.
    """
    # An option in the URL would beat ours, and we read bytes.
    url = re.sub(r"(?<=[?&])(?:decode_responses|protocol)=[^&]*&?", "", url)
    scheme, _, rest = url.partition("://")
    base, _, topology = scheme.partition("+")
    given = {**options(), **(extra or {})}
    try:
        if not topology:
            return Redis.from_url(url, **given)
        parts = urlsplit(f"{base}://{rest}")
        login, at, hosts = parts.netloc.rpartition("@")
        service, _, database = parts.path.strip("/").partition("/")
        given |= parse_url(f"{base}://{login}{at}host/{database}?{parts.query}")
        del given["host"]
        if given.pop("connection_class", None):
            given["ssl"] = True
        port = 26379 if topology == "sentinel" else 6379
        nodes = [urlsplit(f"//{host}") for host in hosts.split(",")]
        addresses = [(node.hostname or "", node.port or port) for node in nodes]
    except (ValueError, TypeError):
        # The parser's own message may quote the password.
        raise StoreError(
            f"cannot read the Redis URL {without_secrets(url)}: check its port, and percent-encode "
            "any of / ? # @ in the password"
        ) from None
    if topology == "cluster":
        given["retry"] = Retry(NoBackoff(), 1)  # the second try follows a slot that has moved
        seeds = [ClusterNode(*one) for one in addresses]
        cluster = RedisCluster(startup_nodes=seeds, dynamic_startup_nodes=False, **given)
        manager = cluster.nodes_manager
        manager.startup_nodes = _KeptNodes({**manager.startup_nodes, **manager.nodes_cache})
        return cluster
    if not service:
        raise StoreError(f"a Sentinel URL names its service, as in {scheme}://host:26379/mymaster")
    asking = {name: value for name, value in given.items() if name.startswith(("ssl", "socket"))}
    asking |= {"password": given.pop("sentinel_password", None), "retry": given["retry"]}
    asking["username"] = given.pop("sentinel_username", None)
    return Sentinel(addresses, sentinel_kwargs=asking, **given).master_for(service)
