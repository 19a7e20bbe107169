"""Write and read the decision log: JSON Lines, plain or gzipped, whole up to its last flush."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from .._errors import SettingError
from .._policy.decision import Decision
from .._textfiles import READ_ERRORS, numbered_lines
from .._urls.display import shown

VERSION = 1
SUFFIX = ".runs"  # of the file beside a log that says how each run ended
Entry = dict[str, Any]
_BATCH = 500
_PIECE = 4096
_NEEDLESS_ESCAPE = re.compile("%(?:3[0-9]|[4-7])").search
_ACTIONS = ("keep", "drop", "park", "release")


def entry_for(url: str, referer: str | None, decision: Decision, news: int | None = None) -> Entry:
    entry = {
        "v": VERSION,
        "url": shown(url),
        "action": decision.action,
        "rule": decision.rule,
        "pattern": decision.pattern and shown(decision.pattern),
        "referer": referer and shown(referer),
        "figure": decision.figure,
    }
    return entry if news is None else {**entry, "dry_run": True, "news": news}


class LogWriter:
    """Writes the log.

    Each flush is one appending write, and in a `.gz` file one whole gzip member. So a resumed
    crawl, or a second worker, can add to the same file.
    """

    def __init__(self, path: str) -> None:
        self._is_packed = path.endswith(".gz")
        self._lines: list[str] = []
        self._error: OSError | None = None
        try:
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            self._file = Path(path).open("a+b", buffering=0)  # noqa: SIM115
            if not self._is_packed and self._file.seekable() and self._file.seek(0, 2):
                self._file.seek(-1, 2)
                if self._file.read(1) != b"\n":
                    self._lines.append("\n")  # a crash cut the last line short
        except OSError as error:
            raise SettingError(f"SMART_DEDUP_LOG: cannot write {path}: {error.strerror}") from None

    def write(self, entry: Entry) -> None:
        self._lines.append(json.dumps(entry) + "\n")
        if len(self._lines) >= _BATCH:
            self.flush()

    def flush(self) -> OSError | None:
        """Write the lines, and return the last error.

        A full disk costs lines, and not the crawl.
        """
        if self._lines and not self._file.closed:
            data = "".join(self._lines).encode()
            self._lines.clear()
            try:
                self._file.write(gzip.compress(data, 3) if self._is_packed else data)
            except OSError as error:
                self._error = error
        return self._error

    def close(self) -> None:
        self.flush()
        self._file.close()


def _checked(line: str) -> Entry | None:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        return None
    if not isinstance(entry, dict):
        return None
    if isinstance(entry.get("v"), int) and entry["v"] > VERSION:
        raise SettingError(f"has format {entry['v']}: upgrade scrapy-smartdedup")
    if not isinstance(entry.get("figure"), int):
        entry["figure"] = None
    is_sound = (
        entry.get("action") in _ACTIONS
        and type(entry.get("url")) is type(entry.get("rule")) is str
        and isinstance(entry.setdefault("pattern", None), str | None)
        and isinstance(entry.setdefault("referer", None), str | None)
        and isinstance(entry.get("news", 0), int)
    )
    return entry if is_sound else None


def _members(data: bytes) -> Iterator[tuple[bool, bytearray]]:
    """Yield each whole member of a gzip file, and whether one that a full disk tore lies before it.

    The gzip module stops at the first tear, and so misses what later runs have added.
    """
    at, is_torn = 0, False
    while (at := data.find(b"\x1f\x8b\x08", at)) >= 0:
        unpacker, end, text = zlib.decompressobj(31), at, bytearray()
        with suppress(zlib.error):
            while not unpacker.eof and (piece := data[end : end + _PIECE]):
                text += unpacker.decompress(piece)
                end += len(piece)
        if unpacker.eof:
            yield is_torn, text
        is_torn |= not unpacker.eof
        at = end - len(unpacker.unused_data) if unpacker.eof else at + 1


def _lines(path: str, warnings: list[str]) -> Iterator[tuple[int, str]]:
    read = 0
    try:
        with Path(path).open("rb") as stream:
            for read, line in numbered_lines(stream):
                yield read, line
    except (EOFError, zlib.error, gzip.BadGzipFile):
        data, whole = Path(path).read_bytes(), 0
        for is_after_tear, text in _members(data):
            for line in text.decode(errors="replace").splitlines():
                if (whole := whole + 1) > read or is_after_tear:
                    yield whole, line
        if not (read or whole):
            raise SettingError("is a damaged gzip file") from None
        warnings.append(f"{path} is cut short after line {read}, and some decisions are missing")


def read_log(path: str, warnings: list[str], clue: str = "") -> Iterator[Entry]:
    """Read a log.

    Lines that cannot be read are passed over, with a warning that names the first. After the first
    decision, only lines that look torn, or have the `clue` or an escape, are read.
    """
    bad, good = [], 0
    try:
        for number, line in _lines(path, warnings):
            is_whole = line[-1] == "}" and line.find('{"', 1) < 0
            if good and is_whole and clue not in line and not _NEEDLESS_ESCAPE(line):
                continue
            if entry := _checked(line):
                good += 1
                yield entry
            else:
                bad.append(number)
    except READ_ERRORS as error:
        raise SettingError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    except SettingError as error:
        raise SettingError(f"{path} {error}") from None
    if bad and not good:
        raise SettingError(f"{path} is no decision log: line {bad[0]} is not a decision")
    if bad:
        warnings.append(
            f"{path}: {len(bad)} lines are not decisions, the first being line {bad[0]}"
        )
