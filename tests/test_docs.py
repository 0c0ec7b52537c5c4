"""The manual's examples run, and its links lead somewhere.

A page's `sh` and `python` blocks run in order in one empty folder. A `console` block needs hardware or a checkout, so
only its commands and options are looked up.

A `text` block that is the next block after an example, under the same heading, shows some of what the example prints.
Each of its lines must be printed, in that order. Numbers and spacing may differ, and `...` stands for anything.
"""

import contextlib
import itertools
import os
import re
import signal
import subprocess
import sys
import tempfile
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
    """Each example's command, and the lines that the page shows of its output."""
    _, *parts = BLOCK.split(page.read_text("utf-8"))
    blocks = [*zip(parts[::3], parts[1::3], parts[2::3], strict=True), ("", "", "")]
    return [
        ([*RUNNERS[kind], code], shown.splitlines() if next_kind == "text" and "\n#" not in between else [])
        for (kind, code, between), (next_kind, shown, _) in itertools.pairwise(blocks)
        if kind in RUNNERS
    ]


def run_example(command, folder):
    """Its exit status and all that it printed. Whatever it left running in the background is ended."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as printed:
        streams = {"stdin": subprocess.DEVNULL, "stdout": printed, "stderr": printed}
        with subprocess.Popen(command, cwd=folder, env=installed_environment(), process_group=0, **streams) as process:
            try:
                process.wait()
            finally:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        printed.seek(0)
        return process.returncode, printed.read()


def first_not_printed(shown, printed):
    def wording(line):
        return " ".join(re.sub(r"\d+([.,]\d+)*", "0", line).split())

    remaining = map(wording, printed.splitlines())
    for line in shown:
        pattern = ".*".join(re.escape(part.strip()) for part in wording(line).split("..."))
        if line.strip(". ") and not any(re.fullmatch(pattern, candidate) for candidate in remaining):
            return line
    return None


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))) if "://" not in link]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@for_pages([page for page in PAGES if examples(page)])
def test_examples_run(page, tmp_path):
    for command, shown in examples(page):
        status, printed = run_example(command, tmp_path)
        assert status == 0, f"{command[-1]}\n{printed}"
        assert first_not_printed(shown, printed) is None, printed


def test_shown_output_may_differ_only_in_numbers_spacing_and_what_it_leaves_out():
    printed = "2 links (1,200 samples)\npump -> flow   +2.5 per unit\nflow -> heat   -1 per unit\n"
    assert first_not_printed(["3 links (90 samples)", "...", "flow -> heat -1.5 ..."], printed) is None
    assert first_not_printed(["flow -> heat +1 per unit"], printed)
    assert first_not_printed(["flow -> heat ...", "pump -> flow ..."], printed) == "pump -> flow ..."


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
