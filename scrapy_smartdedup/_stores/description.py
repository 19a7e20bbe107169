"""Store with a job the format and the settings on which its keys depend."""

import json
from collections.abc import Mapping
from typing import Any

from .._errors import StoreError
from .._settings.config import PREFIX, Config
from .._urls.aliases import SESSION_PARAMS, TRACKING_PARAMS

FORMAT = 3
_SAME_KEYS = ("adaptive", "simple")  # modes between which a stored job may change


def description_of(config: Config, fingerprinter: str | None = None) -> dict[str, Any]:
    is_bloom = config.seen == "bloom"
    return {
        "format": FORMAT,
        "mode": config.mode,
        "seen": config.seen,
        "bloom_capacity": config.bloom_capacity if is_bloom else None,
        "bloom_error_rate": config.bloom_error_rate if is_bloom else None,
        # Only the user's changes, so that a longer built-in list will not shut out old jobs.
        "tracking_params": sorted({*config.tracking_params} ^ {*TRACKING_PARAMS}),
        "session_params": sorted({*config.session_params} ^ {*SESSION_PARAMS}),
        "mirrors": dict(config.mirrors),
        "default_documents": sorted(config.default_documents),
        "fragment_routes": config.aliases().fragment_routes,
        "dry_run": config.dry_run,
        "fingerprinter": fingerprinter,
    }


def settings_of(shape: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of a `Config` that give the keys of a stored job."""
    return {
        "mode": shape["mode"],
        "tracking_params": tuple({*shape["tracking_params"]} ^ {*TRACKING_PARAMS}),
        "session_params": tuple({*shape["session_params"]} ^ {*SESSION_PARAMS}),
        "mirrors": shape["mirrors"],
        "default_documents": tuple(shape["default_documents"]),
        "fragment_routes": shape["fragment_routes"],
    }


def refuse_newer(where: str, version: int, newest: int = FORMAT) -> None:
    if version > newest:
        raise StoreError(
            f"{where} has format {version}, and this release reads format {newest}: "
            "upgrade scrapy-smartdedup"
        )


def checked(stored: str | bytes, wanted: Mapping[str, Any] | None, where: str) -> dict[str, Any]:
    """Return the stored shape, if this release can read it and a crawl's settings agree with it.

    For a crawl, it comes back with this release's format and that crawl's mode.
    """
    try:
        shape = dict(json.loads(stored))
        version = int(shape["format"])
    except (ValueError, TypeError, KeyError, RecursionError, OverflowError):
        raise StoreError(f"{where} is damaged: its description cannot be read") from None
    refuse_newer(where, version)
    if not wanted:
        return shape
    shape.setdefault("first_format", version)
    shape["format"] = FORMAT
    if "owner" in wanted:  # the spider whose job a folder holds
        shape.setdefault("owner", wanted["owner"])
    if shape.get("mode") in _SAME_KEYS and wanted["mode"] in _SAME_KEYS:
        shape["mode"] = wanted["mode"]
    for name, value in wanted.items():
        # A filter keeps the size it was made with, and grows as it must.
        if shape.get(name) != value and not name.startswith(("bloom_", "owner", "format")):
            setting = "REQUEST_FINGERPRINTER_CLASS" if name == "fingerprinter" else PREFIX + name
            raise StoreError(
                f"{where} was begun with {setting.upper()} giving {shape.get(name)!r}, not "
                f"{value!r}. Set it back, start another job, or run `smartdedup reset`"
            )
    return shape
