"""Everything that the README, the manual, the docstrings and the examples show is run here.

A page that shows `images/name.svg` must save `name.svg` in its code, and the two must have the same texts.
To draw the manual's pictures anew, run `REFRESH_IMAGES=1 python -m pytest tests/test_docs.py`.
"""

import doctest
import importlib
import os
import pkgutil
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import polars as pl
import pytest

import errframe as ef

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```\n(?:\s*^```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
PICTURE = re.compile(r"images/([\w-]+\.svg)\)")
MODULES = [module.name for module in pkgutil.walk_packages(ef.__path__, "errframe.")]


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    """A directory that has the examples, and that pages may write into."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def lines(text):
    return [line.rstrip() for line in text.strip("\n").splitlines()]


def texts(picture):
    return list(ElementTree.parse(picture).getroot().itertext())


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text("utf-8")], ids=lambda page: page.name
)
def test_a_page_prints_what_it_shows(page, workplace, capsys):
    namespace = {}
    with pl.Config():
        for code, shown in BLOCK.findall(page.read_text("utf-8")):
            exec(compile(code, page.name, "exec"), namespace)
            printed = capsys.readouterr().out
            if shown:
                assert lines(printed) == lines(shown)
    for name in PICTURE.findall(page.read_text("utf-8")):
        kept = ROOT / "docs" / "images" / name
        if os.environ.get("REFRESH_IMAGES"):
            shutil.copy(workplace / name, kept)
        assert texts(workplace / name) == texts(kept), f"{name} is out of date: see the top of this file"


def test_docstring_examples(workplace):
    houses = pl.DataFrame(
        {
            "house_id": [1, 2, 3, 4, 5],
            "city": ["Pune", "Delhi", "Pune", "Delhi", "Pune"],
            "area": [700, 820, 950, 1200, 1350],
            "price": [52, 60, 71, 88, 95],
            "ols": [49, 61, 69, 92, 95],
            "gbm": [51, 61, 70, 89, 94],
        }
    )
    names = {"pl": pl, "pd": pd, "ef": ef, "houses": houses}
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    results = [
        doctest.testmod(importlib.import_module(name), globs=names, optionflags=flags) for name in MODULES
    ]
    assert sum(result.failed for result in results) == 0
    assert sum(result.attempted for result in results) > 20


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.name)
def test_an_example_runs_without_warnings(example, tmp_path):
    runner = (
        ["-m", "pytest", "-q", "-n0", "-p", "no:cacheprovider"] if example.name.startswith("test_") else []
    )
    done = subprocess.run(
        [sys.executable, "-W", "error", *runner, example], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.strip()
