import gzip
import os
import pty
import subprocess
import sys

import pytest
from support.crawls import command, command_json, help_of

URLS = [
    "https://a.test/item/1",
    "https://a.test/item/2",
    "https://a.test/café?q=1",
    "https://a.test/x",
]
KEPT = [URLS[0], *URLS[2:]]
TEXT = "\n".join(URLS) + "\n"
FILTER = [sys.executable, "-m", "scrapy_smartdedup", "filter"]


@pytest.mark.parametrize(
    "data",
    [
        TEXT.encode(),
        gzip.compress(TEXT.encode("utf-16")),
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.replace("\n", "\r").encode("utf-16-be"),
        ("URLs to scan\n# a comment\n\n" + "".join(f'  "{url}"\t\n' for url in URLS)).encode(),
    ],
    ids=["plain", "gzip", "crlf", "utf-16", "untidy"],
)
@pytest.mark.slow(runs=2)
def test_lists_as_people_save_them(data, tmp_path):
    (tmp_path / "urls").write_bytes(data)
    assert command("filter", tmp_path / "urls").out.split() == KEPT
    assert command("filter", stdin=data).out.split() == KEPT


def test_lines_go_out_unchanged_and_bad_ones_are_reported():
    done = command("filter", stdin=b"a.test/i/1\nHTTPS://A.test/i/2\nno url\nhttp://b.test/\xff\n")
    assert done.stdout == b"a.test/i/1\nhttp://b.test/\xff\n"
    assert "line 3, is no URL" in done.err
    assert "4 read, 2 kept, 2 dropped" in done.err


def test_modes_settings_and_patterns():
    assert (
        command(
            "filter", "--mode", "simple", "-s", "SMART_DEDUP_DENY=/x", stdin=TEXT.encode()
        ).out.split()
        == URLS[:3]
    )
    first = command_json("filter", "--patterns", stdin=TEXT.encode())[0]
    assert first == {"count": 2, "site": "a.test", "pattern": "/item/{number}", "example": URLS[0]}


@pytest.mark.parametrize(
    "data", [None, gzip.compress(TEXT.encode())[:-9]], ids=["missing", "cut short"]
)
def test_a_file_that_cannot_be_read(tmp_path, data):
    if data:
        (tmp_path / "urls").write_bytes(data)
    assert command("filter", tmp_path / "urls", status=2).err.startswith("smartdedup: cannot read")


def test_lines_come_at_once_and_a_closed_pipe_is_quiet():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(FILTER, **pipes, bufsize=0) as process:
        process.stdin.write(b"http://a.test/one\n")
        assert process.stdout.readline() == b"http://a.test/one\n"
        process.stdout.close()
        process.stdin.write(b"http://a.test/two\n")
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_terminal_gets_a_progress_bar(tmp_path):
    (tmp_path / "urls").write_text(TEXT)
    ours, theirs = pty.openpty()
    sized = {**os.environ, "TERM": "xterm"}
    subprocess.run(
        [*FILTER, tmp_path / "urls"],
        stdout=subprocess.DEVNULL,
        stderr=theirs,
        env=sized,
        check=True,
    )
    assert b"100%" in os.read(ours, 9999)


def test_explain():
    found = command_json("explain", "HTTP://a.test:80/item/7?utm_id=1&b=2")
    assert (found["canonical"], found["marks"]) == (
        "http://a.test/item/7?b=2",
        "/item/{number}?b={number}",
    )
    assert "repeated_segments" in command("explain", "http://a.test/a/a/a/a/a/").out


@pytest.mark.parametrize(
    "name", "filter explain status reset top ban unban deny allow why report rules".split()
)
def test_each_command_has_an_example(name):
    assert f"example: smartdedup {name} " in help_of(name)


LISTED = ["https://a.test/a?x=1,2", "https://a.test/b;c"]


@pytest.mark.parametrize(
    "text",
    [
        'Address,Status\r\n"{}",200\r\n{},404\r\n',
        '"Internal - All"\n"Title","Address"\n"One, two","{}"\n"Two\nlines","{}"\n',
        "{}\t200\n{}\t404\n",
        'Nr;URL;Titel\n1;{};Eins\n2;"{}";Zwei\n',
        '"{}",200,text/html\n{},404,text/html\n',
        "{}\n{}\n",
    ],
    ids=["header", "title and quotes", "tabs", "semicolons", "no header", "plain"],
)
@pytest.mark.slow(runs=4)
def test_a_table_gives_the_urls_of_a_plain_list(text):
    assert command("filter", stdin=text.format(*LISTED).encode()).out.split() == LISTED
