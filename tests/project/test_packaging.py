"""The built package, installed outside the checkout, holds all that it needs."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from support.sites import tree

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "scrapy_smartdedup"
DATA = [
    file.relative_to(PACKAGE)
    for file in PACKAGE.rglob("*.*")
    if file.is_file() and file.suffix not in (".py", ".pyc")
]
SPIDER = """
import scrapy, scrapy_smartdedup
class Spider(scrapy.Spider):
    name = "one"
    start_urls = [{url!r}]
    custom_settings = {{
        "ADDONS": {{"scrapy_smartdedup.Addon": 100}},
        "SMART_DEDUP_REPORT": "report.html",
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
    }}
    def parse(self, response):
        print(scrapy_smartdedup.__file__)
"""


def run(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
@pytest.mark.slow(runs=1)
def test_an_installed_copy_runs(serve, tmp_path, origin):
    source, target = tmp_path / "source", tmp_path / "installed"
    shutil.copytree(
        ROOT / "scrapy_smartdedup",
        source / "scrapy_smartdedup",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE", "MANIFEST.in"):
        shutil.copy(ROOT / name, source)
    if origin == "wheel":
        run(
            sys.executable, "-m", "build", "--no-isolation", source
        )  # the wheel comes from the sdist
        with tarfile.open(next(source.glob("dist/*.tar.gz"))) as sdist:
            assert any(name.endswith("mark.lua") for name in sdist.getnames())
        package = next(source.glob("dist/*.whl"))
    else:
        author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        for words in (["init"], ["add", "."], [*author, "commit", "-m", "Copy"]):
            run("git", *words, cwd=source)
        package = f"git+{source.as_uri()}"
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        target,
        package,
    )
    assert all((target / "scrapy_smartdedup" / name).is_file() for name in DATA)

    there = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(target)}}
    assert (
        run(target / "bin/smartdedup", "filter", input="a.test/1\na.test/2\n", **there)
        == "a.test/1\n"
    )
    (tmp_path / "spider.py").write_text(SPIDER.format(url=serve(tree(1)).url("/p/1")))
    assert str(target) in run(sys.executable, "-m", "scrapy", "runspider", "spider.py", **there)
    assert (tmp_path / "report.html").is_file()
