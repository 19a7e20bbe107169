"""The tables of right answers in `tests/cases`."""

from pathlib import Path


def rows(name):
    lines = (Path(__file__).parents[1] / "cases" / name).read_text("utf-8").splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")][1:]
