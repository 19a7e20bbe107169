"""Run `smartdedup filter` and `smartdedup explain`."""

import csv
import gc
import io
import os
import re
import stat
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from .._bounded import Bounded
from .._errors import SettingError
from .._policy.decision import KEEP
from .._reporting.advice import meaning
from .._reporting.digest import site_of
from .._settings.config import MODES, NAMES, PREFIX
from .._textfiles import READ_ERRORS, numbered_lines, unquoted
from .._urlfilter import INVALID, UrlFilter
from .._urls.display import printable, shown
from .context import Commands, Context

_REPORTED = 20  # lines that are no URL; more are only counted
_PATTERNS = 200_000
_CHUNK = 1 << 16
_HEAD = 4  # lines in which a table's first URL must stand
_IS_URL = re.compile(r"https?://\S+", re.I).fullmatch
# What follows a URL in a table with no header: words, a status, another URL or an empty cell.
_IS_MORE_CELLS = re.compile(r"[ \"]|^(?:[1-5]\d\d(?:[,;]|$)|https?://|[,;]*$)|text/html").search

Line = tuple[int, str]  # with its number


def register(commands: Commands) -> None:
    filtering = commands.add("filter", filter_urls, "urls.txt.gz > kept.txt")
    filtering.add_argument("files", nargs="*", metavar="FILE", help="default: standard input")
    filtering.add_argument(
        "--patterns", action="store_true", help="print the patterns, not the URLs"
    )
    explaining = commands.add("explain", explain, "'https://shop.example/item/12?utm_source=x'")
    explaining.add_argument("urls", nargs="+", metavar="URL")
    for parser in (filtering, explaining):
        parser.add_argument("--mode", choices=MODES, default="smart", help="default: smart")


def _filter_for(context: Context) -> UrlFilter:
    ours = (name for name in context.settings if name in NAMES and name != PREFIX + "MODE")
    settings = {name.removeprefix(PREFIX).lower(): context.settings[name] for name in ours}
    return UrlFilter(context.options.mode, **settings)


class _Source(io.RawIOBase):
    """Reads a file in chunks.

    Output is flushed before each read, which may wait: at once, yet not line by line.
    """

    def __init__(self, descriptor: int, progress: Callable[[int], object]) -> None:
        self._descriptor = descriptor
        self._progress = progress

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        sys.stdout.buffer.flush()
        data = os.read(self._descriptor, len(buffer))
        buffer[: len(data)] = data
        self._progress(len(data))
        return len(data)


def _streams(names: list[str]) -> Iterator[tuple[str, io.BufferedReader]]:
    with ExitStack() as stack:
        try:
            sizes = [None if name == "-" else Path(name).stat() for name in names]
        except OSError as error:
            raise SettingError(f"cannot read {error.filename}: {error.strerror}") from None
        progress: Callable[[int], object] = int
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress

            files = [size.st_size for size in sizes if size and stat.S_ISREG(size.st_mode)]
            total = sum(files) if len(files) == len(names) else None
            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            progress = partial(stack.enter_context(bar).advance, bar.add_task("", total=total))
        for name in names:
            with ExitStack() as opened:
                file = sys.stdin if name == "-" else opened.enter_context(Path(name).open("rb"))
                stream: io.BufferedReader = io.BufferedReader(
                    _Source(file.fileno(), progress), _CHUNK
                )
                yield "standard input" if name == "-" else name, stream


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except READ_ERRORS as error:
        raise SettingError(f"cannot read {name} to its end: {error}") from None


def _without_other_columns(name: str, lines: Iterator[Line]) -> Iterator[Line]:
    """Return the lines as they are, or the column of URLs if they are the rows of a table."""
    head: list[Line] = []
    for number, line in lines:  # a title and a header may come first
        head.append((number, line))
        if "://" in line or len(head) == _HEAD:
            break
    # A cell's text may hold another delimiter, so those of the header are tried first.
    *_, header, last = ["", "", *(line for _, line in head)]
    for delimiter in sorted("\t;,", key=lambda one: -header.count(one)) if head else "":
        rows = [next(csv.reader([line], delimiter=delimiter)) for _, line in head]
        column = next((at for at, one in enumerate(rows[-1]) if _IS_URL(one.strip())), None)
        has_header = len(rows) > 1 and len(rows[-2]) == len(rows[-1]) > 1
        # A URL may hold a comma or a semicolon, but no tab, and a row may have more after one.
        rest = delimiter.join(rows[-1][1:])
        is_row = len(rows[-1]) > 1 and (
            column or delimiter == "\t" or _IS_MORE_CELLS(rest) or last[0] == '"'
        )
        if column is not None and (has_header or is_row):
            return _column(name, chain(head[-1:], lines), delimiter, column)
    return chain(head, lines)


def _column(name: str, lines: Iterator[Line], delimiter: str, column: int) -> Iterator[Line]:
    number = 0

    def texts() -> Iterator[str]:
        nonlocal number
        for number, line in lines:  # noqa: B007
            yield line

    try:
        for row in csv.reader(texts(), delimiter=delimiter):
            if cell := "".join(row[column : column + 1]).strip():
                yield number, cell
    except csv.Error as error:
        raise SettingError(f"{name}, line {number}, is no row of a table: {error}") from None


def filter_urls(context: Context) -> None:
    """Print the URLs that are worth keeping, unchanged and in order."""
    # Routes are many small objects that stay, and the collector would walk them again and again.
    gc.set_threshold(100_000)
    urls = _filter_for(context)
    decide, write = urls.decide, sys.stdout.buffer.write
    wants_patterns = context.options.patterns
    if context.options.json and not wants_patterns:
        raise SettingError("--json needs --patterns: kept URLs are printed as they are")
    patterns: Bounded[tuple[str, str], dict[str, Any]] = Bounded(_PATTERNS)
    dropped: defaultdict[str, int] = defaultdict(int)
    kept, invalid = 0, INVALID.rule
    for name, stream in _streams(context.options.files or ["-"]):
        with _reading(name):
            for number, line in _without_other_columns(name, numbered_lines(stream)):
                url = line if line[0] == "h" else unquoted(line)
                action, rule, pattern, _ = decide(url)
                if action == KEEP:
                    kept += 1
                    if not wants_patterns:
                        write(url.encode(errors="surrogateescape") + b"\n")
                else:
                    dropped[rule] += 1
                    if rule == invalid and dropped[rule] <= _REPORTED:
                        print(
                            f"{name}, line {number}, is no URL: {shown(line)[:80]}", file=sys.stderr
                        )
                if wants_patterns and rule == "pattern":
                    key = (site := site_of(urls.canonical(url))), pattern or ""
                    row = patterns.get(key) or patterns.put(
                        key, {"count": 0, "site": site, "pattern": pattern or "", "example": url}
                    )
                    row["count"] += 1
    if wants_patterns:
        rows = sorted(patterns.values(), key=lambda row: -row["count"])
        context.show_table(rows, "No patterns were learned.")
    sys.stdout.flush()
    _print_totals(kept, Counter(dropped))


def _print_totals(kept: int, dropped: Counter[str]) -> None:
    why = ", ".join(f"{count} {rule}" for rule, count in dropped.most_common())
    totals = f"{kept + dropped.total()} read, {kept} kept, {dropped.total()} dropped"
    print(f"{totals} ({why})" if why else totals, file=sys.stderr)


def explain(context: Context) -> None:
    """Show each URL's canonical form, its marks and any trap rule."""
    for at, url in enumerate(context.options.urls):
        urls = _filter_for(context)
        decision = urls.decide(url)
        is_kept = decision.action == KEEP
        if at and not context.options.json:
            print()
        context.show_record(
            {
                "url": shown(url),
                "canonical": None if decision is INVALID else shown(urls.canonical(url)),
                "marks": printable(decision.pattern) if is_kept and decision.pattern else None,
                "verdict": "kept" if is_kept else "dropped",
                "rule": None if is_kept else decision.rule,
                "reason": None if is_kept else meaning(decision.rule, decision.figure),
            }
        )
