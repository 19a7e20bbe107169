"""Say which site a host belongs to, and which entry of a dict by domain applies to it."""

from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from typing import Any, TypeVar

T = TypeVar("T")


@cache
def _extractor() -> Any:
    from tldextract import TLDExtract

    # The list that ships with the package: nothing is downloaded or cached.
    return TLDExtract(suffix_list_urls=(), cache_dir=None, include_psl_private_domains=True)


@lru_cache(maxsize=10_000)
def registrable_domain(host: str) -> str:
    parts = _extractor()(host)
    if parts.suffix and parts.domain:
        return f"{parts.domain}.{parts.suffix}"
    is_address = parts.domain == host
    return host if is_address else ".".join(host.split(".")[-2:])


def site_namer(kind: str) -> Callable[[str], str]:
    return registrable_domain if kind == "domain" else str


def domains_of(host: str) -> list[str]:
    """Return the host and each domain above it."""
    labels = host.split(".")
    return [".".join(labels[at:]) for at in range(len(labels))]


def for_site(by_domain: Mapping[str, T | None], site: str) -> T | None:
    """Return the entry of the nearest domain, else the one for "*"."""
    if len(by_domain) > ("*" in by_domain):
        for domain in domains_of(site):
            if domain in by_domain:
                return by_domain[domain]
    return by_domain.get("*")
