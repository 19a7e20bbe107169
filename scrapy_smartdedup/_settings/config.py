"""List every setting, with its default and its reader."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from typing import Any

from .._errors import SettingError
from .._urls.aliases import SESSION_PARAMS, TRACKING_PARAMS, Aliases
from .._urls.matchers import UrlMatcher
from . import values as v

PREFIX = "SMART_DEDUP_"
MODES = ("adaptive", "simple", "smart", "strict")
REDIS_SCHEMES = (
    *("redis", "rediss", "unix"),
    *("redis+sentinel", "rediss+sentinel", "redis+cluster", "rediss+cluster"),
)
STATIC_EXTENSIONS = tuple(
    "png jpg jpeg gif webp avif svg ico bmp tif tiff css woff woff2 ttf otf eot".split()
)
# Names that people who map a site look for, and names that stand for the caller's own id.
FIXED_NAMES = tuple(
    """.* _* wp-* admin* *admin api backup backups cgi-bin config console debug graphql internal
    login logout oauth phpinfo private server-status setup swagger* test current default me mine my
    self""".split()
)
THRESHOLDS = {
    "name_set_repeats": 8,
    "name_set_values": 3,
    "site_values": 10,
    "marked_values": 5,
    "empty_names": 10,
    "children": 32,
}
TRAP_LIMITS = {
    "url_length": 2083,
    "depth": 32,
    "calendar_steps": 36,
    "growth_steps": 24,
    "subdomains": 10_000,
}
ALLOWANCE = 1000  # pages of a site that must fail to pay, before anything is left out
_SECRET = ("redis_url", "alert_webhook", "alert_smtp")


def _setting(read: v.Reader[Any], default: Any = None) -> Any:
    return field(default_factory=lambda: default, metadata={"read": read})


@dataclass(frozen=True, repr=False)
class Config:
    """Holds the settings. `docs/reference.md` says what each one means."""

    mode: str = _setting(v.choice(*MODES), "adaptive")
    allow: tuple[UrlMatcher, ...] = _setting(v.allow_list, ())
    deny: tuple[UrlMatcher, ...] = _setting(v.regexes, ())
    deny_file: str | None = _setting(v.text)
    trap_limits: dict[str, int] = _setting(v.counts(TRAP_LIMITS), TRAP_LIMITS)

    tracking_params: tuple[str, ...] = _setting(v.extending(TRACKING_PARAMS), TRACKING_PARAMS)
    session_params: tuple[str, ...] = _setting(v.extending(SESSION_PARAMS), SESSION_PARAMS)
    mirrors: dict[str, str] = _setting(v.mirrors, {})
    default_documents: tuple[str, ...] = _setting(v.words, ())
    fragment_routes: bool | None = _setting(v.boolean)

    allowed_hosts: tuple[str, ...] = _setting(v.domains, ())
    static_extensions: tuple[str, ...] = _setting(v.extending(STATIC_EXTENSIONS), STATIC_EXTENSIONS)
    fixed_names: tuple[str, ...] = _setting(v.extending(FIXED_NAMES), FIXED_NAMES)
    custom_values: tuple[str, ...] = _setting(v.words, ())
    thresholds: dict[str, int] = _setting(v.counts(THRESHOLDS), THRESHOLDS)

    evidence: str = _setting(v.choice("content", "items"), "content")
    drop_repeats: bool = _setting(v.boolean, False)
    rules: str | None = _setting(v.text)
    allowance: dict[str, int | None] = _setting(v.by_domain(v.whole(0)), {})
    audit: float | None = _setting(v.share, None)
    experiments: bool = _setting(v.boolean, True)

    recrawl: bool = _setting(v.boolean, False)
    full_round: bool = _setting(v.boolean, False)
    round_gap: float = _setting(v.duration_or_zero, 60.0)
    item_key: dict[str, tuple[str, ...]] = _setting(v.fields_by_class, {})
    ignore_fields: tuple[str, ...] = _setting(v.words, ())

    seen: str = _setting(v.choice("exact", "bloom"), "exact")
    bloom_capacity: int = _setting(v.whole(1), 1_000_000)
    bloom_error_rate: float = _setting(v.fraction, 0.001)
    revisit_after: dict[UrlMatcher, float | None] = _setting(
        v.keyed(lambda key: v.regex("" if key == "*" else key), v.duration, "*"), {}
    )
    redis_url: str | None = _setting(v.address(*REDIS_SCHEMES))
    redis_prefix: str | None = _setting(v.text)
    redis_shards: int | None = _setting(v.whole(1))
    lease: float = _setting(v.duration, 30.0)

    site: str = _setting(v.choice("host", "domain"), "host")
    site_quota: dict[str, int | None] = _setting(v.by_domain(v.whole(0)), {})
    period_quota: dict[str, v.Rate | None] = _setting(v.by_domain(v.rate), {})
    rate: dict[str, v.Rate | None] = _setting(v.by_domain(v.rate), {})
    burst: dict[str, int | None] = _setting(v.by_domain(v.whole(0)), {})
    crawl_delay: bool = _setting(v.boolean, False)
    ban_limit: int = _setting(v.whole(0), 6)
    ban_max: float = _setting(v.duration, 600.0)
    top_archive: str | None = _setting(v.text)

    alert_hourly: dict[str, int | None] = _setting(v.by_domain(v.whole(1)), {"*": 10_000})
    alert_webhook: str | None = _setting(v.address("http", "https"))
    alert_smtp: str | None = _setting(v.address("smtp", "smtp+starttls", "smtps"))
    alert_from: str = _setting(v.text, "smartdedup@localhost")
    alert_to: tuple[str, ...] = _setting(v.words, ())

    any_scrapy: bool = _setting(v.boolean, False)
    dry_run: bool = _setting(v.boolean, False)
    log: str | None = _setting(v.text)
    log_duplicates: bool = _setting(v.boolean, False)
    report: str | None = _setting(v.text)

    def __post_init__(self) -> None:
        if self.seen == "bloom" and self.revisit_after:
            raise SettingError(
                f"{PREFIX}REVISIT_AFTER needs {PREFIX}SEEN = 'exact': a Bloom filter cannot forget"
            )
        if self.recrawl and (self.uses_patterns or self.dry_run):
            raise SettingError(
                f"{PREFIX}RECRAWL needs the mode 'adaptive' or 'simple', and no dry run"
            )
        if self.full_round and not self.recrawl:
            raise SettingError(f"{PREFIX}FULL_ROUND needs {PREFIX}RECRAWL = True")
        if bool(self.alert_smtp) != bool(self.alert_to):
            raise SettingError(f"{PREFIX}ALERT_SMTP and {PREFIX}ALERT_TO must be set together")

    @classmethod
    def read(cls, settings: Mapping[Any, Any]) -> Config:
        given = {}
        for setting in fields(cls):
            name = PREFIX + setting.name.upper()
            value = settings.get(name)
            if value is not None and value != "":
                read, is_secret = setting.metadata["read"], setting.name in _SECRET
                given[setting.name] = v.named(name, read, value, is_secret=is_secret)
        stock = settings.get("URLLENGTH_LIMIT")
        if stock is not None and "url_length" not in (
            v.decoded(settings.get(PREFIX + "TRAP_LIMITS")) or {}
        ):
            # A project that has raised Scrapy's own limit means to fetch such URLs.
            longest = v.named("URLLENGTH_LIMIT", v.whole(0), stock) or 1 << 20
            limits = given.get("trap_limits", TRAP_LIMITS)
            given["trap_limits"] = {**limits, "url_length": max(limits["url_length"], longest)}
        return cls(**given)

    @property
    def uses_patterns(self) -> bool:
        return self.mode in ("smart", "strict")

    def max_age(self, url: str) -> float | None:
        """Return when a URL may be revisited.

        The first regex that matches decides, and "*" comes last.
        """
        regexes = sorted(self.revisit_after, key=lambda regex: not regex.pattern)
        return next((self.revisit_after[regex] for regex in regexes if regex.search(url)), None)

    def aliases(self) -> Aliases:
        routes = self.uses_patterns if self.fragment_routes is None else self.fragment_routes
        return Aliases(
            self.tracking_params,
            self.session_params,
            self.mirrors,
            self.default_documents,
            routes,
            self.mode != "adaptive",
        )


NAMES = tuple(PREFIX + setting.name.upper() for setting in fields(Config))


def misspellings(settings: Mapping[Any, Any]) -> Iterator[str]:
    """Return a warning for each name that looks like one of ours and is not."""
    for name in map(str, settings):
        if name.replace("_", "").upper().startswith("SMARTDEDUP") and name not in NAMES:
            nearest = get_close_matches(name.upper(), NAMES, n=1, cutoff=0)[0]
            yield f"{name} is not a setting and has no effect. Did you mean {nearest}?"
