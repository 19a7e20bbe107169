"""Every example in the README and the docs is run, or checked as far as it can be without a site.

- `python`: the blocks of a page run in order, in one namespace and an empty folder. The settings
  that they assign must be valid. A comment after an expression must be its value, if it reads
  as Python.
- `sh`: the shell must parse it. Each `smartdedup` line must be accepted by the command's parser,
  each `-s` setting must be valid, and each script that is named must exist.
- `text` that starts as a rule file must be one, and `json` must parse.
"""

import ast
import json
import re
import shlex
import subprocess
from argparse import ArgumentParser
from itertools import pairwise
from pathlib import Path
from textwrap import dedent

import pytest
from scrapy.utils.misc import load_object

import scrapy_smartdedup
from scrapy_smartdedup._cli.main import add_commands
from scrapy_smartdedup._learner.rule_files import HEADER, read_rules
from scrapy_smartdedup._settings.config import Config, misspellings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "example_project/README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
INLINE_SETTING = re.compile(r"`(SMART_DEDUP_\w+ = [^`]+)`")


def check_settings(names):
    assert not list(misspellings(names))
    Config.read(names)
    for path in re.findall(r"'(scrapy_smartdedup\.[\w.]+)'", repr(names.get("ADDONS", ""))):
        load_object(path)


def stated_value(line, names):
    """What the comment after an expression says that it gives, in a list; or an empty list."""
    try:
        return [eval(line.partition("  # ")[2], {**vars(scrapy_smartdedup), **names})]
    except (SyntaxError, NameError):
        return []


def run_python(text, names):
    earlier = dict(names)
    for statement in ast.parse(text).body:
        source = ast.unparse(statement)
        if isinstance(statement, ast.Expr):
            value = eval(source, names)
            assert stated_value(text.splitlines()[statement.end_lineno - 1], names) in ([], [value])
        else:
            exec(source, names)
    check_settings({k: v for k, v in names.items() if k.isupper() and earlier.get(k) is not v})


def commands_in(text):
    for line in text.replace("\\\n", " ").splitlines():
        words = shlex.shlex(line, posix=True, punctuation_chars=True)
        words.whitespace_split = True
        command = []
        for word in [*words, ";"]:
            if set(word) <= set(";&|<>") and word:
                yield command
                command = []
            else:
                command.append(word)


def check_shell(text, _):
    subprocess.run(["bash", "-n"], input=text, text=True, check=True)
    for words in filter(None, commands_in(text)):
        pairs = [after for word, after in pairwise(words) if word == "-s"]
        check_settings(dict(pair.split("=", 1) for pair in pairs if "=" in pair))
        if "smartdedup" in words[:2] and words[0] in ("smartdedup", "scrapy"):
            add_commands(parser := ArgumentParser(), "smartdedup")
            parser.parse_args(words[words.index("smartdedup") + 1 :])
        elif words[0].startswith("scripts/"):
            assert (ROOT / words[0]).is_file()


def check_text(text, _):
    if HEADER.split()[0] in text:
        Path("rules").write_text(text, "utf-8")
        assert read_rules("rules")


CHECKS = {
    "python": run_python,
    "sh": check_shell,
    "text": check_text,
    "json": lambda text, _: json.loads(text),
    "mermaid": None,
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, names = page.read_text("utf-8"), {"__name__": "example"}
    for _, language, block in BLOCK.findall(text):
        assert language in CHECKS, f"mark this block as one of {', '.join(CHECKS)}:\n{block}"
        if check := CHECKS[language]:
            check(dedent(block), names)
    for setting in INLINE_SETTING.findall(BLOCK.sub("", text)):
        run_python(" ".join(setting.split()), {})
    for value in names.values():
        if isinstance(value, scrapy_smartdedup.Guard):
            value.close()


def test_the_guard_example_bans_a_client_that_keeps_coming(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = (block for page in PAGES for _, _, block in BLOCK.findall(page.read_text("utf-8")))
    example = next(dedent(block) for block in blocks if ".throttle(" in block)
    bans = []
    for _ in range(12):
        exec(example, names := {})
        bans.append(names["guard"].banned_for("203.0.113.7"))
        names["guard"].close()
    assert not bans[0]
    assert any(bans)
