"""The shape of the package, and the promise that the reference pages match it."""

import ast
import graphlib
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from support.crawls import help_of

import scrapy_smartdedup
from scrapy_smartdedup import Decision, signals
from scrapy_smartdedup._policy import meta
from scrapy_smartdedup._rules import RULES
from scrapy_smartdedup._settings.config import NAMES

ROOT = Path(__file__).parents[2]
PACKAGE = Path(scrapy_smartdedup.__file__).parent
SOURCES = {
    ".".join(file.relative_to(PACKAGE).with_suffix("").parts): file.read_text("utf-8")
    for file in PACKAGE.rglob("*.py")
}


def imports_of(module):
    for node in ast.walk(ast.parse(SOURCES[module])):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = module.split(".")[: -node.level] if node.level else []
            yield (target := ".".join([*base, *filter(None, [node.module])]))
            yield from (f"{target}.{alias.name}".lstrip(".") for alias in node.names)


def users_of(*libraries):
    return {
        module
        for module in SOURCES
        if any(name.split(".")[0] in libraries for name in imports_of(module))
    }


def test_scrapy_and_redis_stay_at_the_edge():
    edge = ("_scrapy.", "_cli.context", "_cli.changes")
    assert all(one.startswith(edge) for one in users_of("scrapy", "scrapy_redis", "twisted"))
    edge = ("_stores.redis.", "_scrapy.job.scrapy_redis")
    assert all(one.startswith(edge) for one in users_of("redis"))


def test_imports_go_down_the_layout():
    layout = re.findall(r"^\| `(_\w+)", (ROOT / "docs/architecture.md").read_text(), re.MULTILINE)
    assert {one.name for one in PACKAGE.glob("_[a-z]*") if one.is_dir()} <= set(layout)
    for module in SOURCES:
        own, *others = (name.split(".")[0] for name in (module, *imports_of(module)))
        if own in layout:
            assert not set(others) & set(layout[: layout.index(own)]), module


def test_no_folder_has_more_than_twenty_files():
    assert max(Counter(name.rpartition(".")[0] for name in SOURCES).values()) <= 20


def test_only_components_reach_for_the_parts_of_a_crawl():
    users = {module for module in SOURCES if "_scrapy.crawl" in imports_of(module)}
    components = ("_scrapy.middlewares.", "_scrapy.scheduler", "_scrapy.dupefilter")
    assert users and all(module.startswith(components) for module in users)


def test_no_import_cycle():
    graph = {module: set(imports_of(module)) & set(SOURCES) for module in SOURCES}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(SOURCES)


# Scrapy's documentation names none of these, though they have no underscore.
UNDOCUMENTED = {"inprogress", "nextcall", "downloader", "scraper", "slots"}


def reaches_inside(module):
    """Whether it reads a private attribute of any object but `self`, or imports a private name."""
    for node in ast.walk(ast.parse(SOURCES[module])):
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") not in ("self", "cls"):
            is_private = re.match("_[a-z]", node.attr) and not hasattr(Decision, node.attr)
            if is_private or node.attr in UNDOCUMENTED:
                return True
    return any(re.match(r"scrapy\..*\b_|pydispatch", name) for name in imports_of(module))


def test_scrapys_private_api_is_used_in_one_folder():
    users = [
        one for one in SOURCES if one.startswith(("_scrapy.", "_cli.")) and reaches_inside(one)
    ]
    assert users and all(one.startswith("_scrapy.unstable.") for one in users)


def test_the_command_starts_without_scrapy_or_redis():
    code = "import sys; from scrapy_smartdedup._cli.main import main; main(['filter'])"
    code += "; print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", code], input="a.test", text=True, cwd=ROOT
    )
    assert not {"scrapy", "redis", "twisted"} & set(loaded.split())


def documented(name, pattern):
    return set(re.findall(pattern, (ROOT / "docs" / name).read_text("utf-8"), re.MULTILINE))


def in_source(pattern, package=""):
    texts = [text for name, text in SOURCES.items() if name.startswith(package)]
    return {found for text in texts for found in re.findall(pattern, text)}


def test_the_settings_reference():
    assert documented("reference.md", r"^\| `(SMART_DEDUP_\w+)`") == set(NAMES)


def test_the_reference_of_names_meta_keys_and_signals():
    assert documented("reference.md", r"^\| `([A-Z][a-z]\w+)`") == set(scrapy_smartdedup.__all__)
    assert documented("reference.md", r"^\| `(smart_dedup\w*)`") == {
        meta.SWITCH,
        meta.FRUITFUL,
        meta.REPEATS,
        meta.CHANGE,
    }
    assert documented("reference.md", r"^\| `signals\.(\w+)`") == {
        name for name in vars(signals) if name[0] != "_"
    }
    assert all(
        getattr(scrapy_smartdedup, name).__name__ == name for name in scrapy_smartdedup.__all__
    )


def test_the_stats_reference():
    counted = in_source(
        r'(?:(?<!history\.)(?<!ledger\.)\b_?count\("|inc_value\("smartdedup/)([a-z][\w/]+)"'
    ) - {
        "dequeued",
        "enqueued",
    }
    assert documented("reference.md", r"`smartdedup/([a-z_/]+)`") == counted
    skips = in_source(r'Decision\(\s*(?:DROP|PARK), "(\w+)"')
    meanings = {"duplicate", "invalid", *(name for rule in RULES for name in rule.meanings)}
    assert skips <= meanings <= documented("reference.md", r"`(\w+)`")
    assert documented("control.md", r"^\| `([a-z_]+)` \|") == in_source(r'\._?alert\(\s*"(\w+)"')


@pytest.mark.parametrize(
    "name",
    [
        *"filter explain watch status items changes retry reset top".split(),
        *"ban unban deny allow why report rules".split(),
    ],
)
def test_the_command_reference(name):
    usage = help_of(name).partition("\n\n")[0]
    (row,) = documented("reference.md", rf"^\| `{name} [A-Z\[].*")
    assert set(re.findall(r"--[a-z]+", row)) == set(re.findall(r"--[a-z]+", usage))
