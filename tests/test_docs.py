"""The manual's examples run, and its links lead somewhere.

A page's `sh` and `python` blocks run in order in one empty folder. A `console` block needs hardware or a checkout, so
only its commands and options are looked up.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.commands import unknown_words
from support.programs import installed_environment

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
RUNNERS = {"sh": ["sh", "-e", "-c"], "python": [sys.executable, "-W", "error", "-c"]}


def for_pages(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def examples(page):
    return [[*RUNNERS[kind], code] for kind, code in BLOCK.findall(page.read_text("utf-8")) if kind in RUNNERS]


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))) if "://" not in link]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@for_pages([page for page in PAGES if examples(page)])
def test_examples_run(page, tmp_path):
    for command in examples(page):
        done = subprocess.run(
            command, cwd=tmp_path, env=installed_environment(), stdin=subprocess.DEVNULL, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{command[-1]}\n{done.stderr}"


def test_commands_on_show_exist():
    lines = [line for page in PAGES for line in re.findall(r"^\$ (edgewise.*)", page.read_text("utf-8"), re.MULTILINE)]
    assert lines
    assert [line for line in lines if unknown_words(line)] == []


@for_pages(PAGES)
def test_links_resolve(page):
    for link in links(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    listed = {ROOT / link.partition("#")[0] for link in links(PAGES[0])}
    assert [page.name for page in PAGES[1:] if page not in listed] == []
