"""Find where the last whole record of a feed file ends, and cut off what a kill left after it."""

import csv
import logging
import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

logger = logging.getLogger("scrapy_smartdedup")

_ANY_FIELD_SIZE = 2**31 - 1  # the csv module writes fields that by default it will not read


def repair_lines(path: Path) -> None:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        end, size = data.rfind(b"\n") + 1, len(data)
    _cut(path, end, size)


def repair_csv(path: Path, encoding: str, dialect: Any) -> list[str] | None:
    """Repair a file, and return its first row.

    A line break may stand inside quotes, so all is parsed.
    """
    size = end = 0
    is_exhausted = False

    def lines() -> Iterator[str]:
        nonlocal size, is_exhausted
        with path.open("rb") as file:
            for line in file:
                size += len(line)
                if line.endswith(b"\n"):
                    yield line.decode(encoding, "replace")
        is_exhausted = True

    first = None
    limit = csv.field_size_limit(_ANY_FIELD_SIZE)
    try:
        for row in csv.reader(lines(), dialect, strict=False):
            if not is_exhausted:  # or else the file ended inside this row
                first, end = first or row, size
    finally:
        csv.field_size_limit(limit)
    _cut(path, end, size)
    return first


def _cut(path: Path, end: int, size: int) -> None:
    # A file that has grown meanwhile is being written by another worker, and is not torn.
    if not end < size == path.stat().st_size:
        return
    with path.open("r+b") as file:
        file.seek(end)
        # Several lines may also be good rows after a stray quote, so they are not thrown away.
        if b"\n" in (torn := file.read()):
            with (aside := path.with_name(path.name + ".torn")).open("ab") as kept:
                kept.write(torn)
            logger.warning("%s ended in an unfinished row, which is now in %s", path, aside)
        file.truncate(end)
