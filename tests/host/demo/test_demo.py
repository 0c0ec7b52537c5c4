import os
import re
import signal
import subprocess
import sys

import pytest

from edgewise_host.demo.comparison import comparison
from edgewise_host.emulator.scenarios import TrueLink, scenario
from edgewise_shared.graph import Graph, Link
from edgewise_shared.store.folder import is_held
from support.programs import EDGEWISE, edgewise, wait_for
from support.reports import parts_of

WITHOUT_PTYS = [sys.executable, "-c", "import os; del os.openpty; from edgewise_host.cli import main; main()"]


@pytest.fixture
def start(tmp_path):
    """Starts the demo as a shell would, in a process group of its own. It must leave no process or scratch file."""
    (scratch := tmp_path / "scratch").mkdir()
    (tmp_path / "work").mkdir()
    started = []

    def start(program=EDGEWISE):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "start_new_session": True}
        environment = os.environ | {"TMPDIR": str(scratch)}
        started.append(subprocess.Popen([*program, "demo"], cwd=tmp_path / "work", env=environment, **options))
        return started[0]

    yield start
    with started[0], pytest.raises(ProcessLookupError):
        os.killpg(started[0].pid, signal.SIGKILL)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize(("program", "link"), [(EDGEWISE, "/dev/"), (WITHOUT_PTYS, "socket://127.0.0.1")])
def test_it_finds_the_plant_and_writes_a_report(start, tmp_path, program, link):
    demo = start(program)
    printed, errors = demo.communicate()
    assert (demo.returncode, errors) == (0, "")
    assert f"serial link {link}" in printed
    assert "4,000 samples, 8 channels, 0 lost" in printed
    found = re.findall(r"^(\w+) -> (\w+) +(\d+) +\d\.\d\d ", printed, re.MULTILINE)
    assert set(found) == {(true.source, true.target, str(true.lag)) for true in scenario("plant").links}
    assert re.search(r"^1 incident\n.* flow .*\n +flow fell .*temperature followed", printed, re.MULTILINE)
    assert "flow fell" in str(parts_of((tmp_path / "work" / "edgewise-demo.html").read_bytes()))


@pytest.mark.parametrize(
    ("send", "number", "log"),
    [(os.killpg, signal.SIGINT, "emulator"), (os.kill, signal.SIGTERM, "device"), (os.kill, signal.SIGHUP, "emulator")],
)
def test_a_signal_leaves_nothing_behind(start, tmp_path, send, number, log):
    demo = start()
    wait_for(lambda: list(tmp_path.glob(f"scratch/*/{log}.log")), 500)
    send(demo.pid, number)
    assert (demo.communicate()[1], demo.returncode) == ("", 128 + number)
    assert not list((tmp_path / "work").iterdir())


def test_its_children_end_even_if_it_is_killed(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([*EDGEWISE, "demo"], cwd=tmp_path, env=environment, stdout=subprocess.DEVNULL) as demo:
        (lock,) = wait_for(lambda: list(tmp_path.glob("*/state/lock")))
        wait_for(lambda: is_held(lock.parent))
        demo.kill()
    wait_for(lambda: not is_held(lock.parent))


def test_a_child_that_fails_is_named(start):
    demo = start(
        [sys.executable, "-c", "import sys; sys.executable = 'false'; from edgewise_host.cli import main; main()"]
    )
    (line,) = demo.communicate()[1].splitlines()
    assert (demo.returncode, "stopped with status 1" in line) == (1, True)


def test_a_report_that_cannot_be_written_is_refused_at_once(tmp_path):
    done = edgewise("demo", "--out", tmp_path / "no" / "r.html", status=1)
    assert (done.stdout, "Cannot write" in done.stderr) == ("", True)


def test_missed_and_false_links_are_told():
    links = (Link("a", "b", "lagged", True, 2, 0.5), Link("b", "c", "instant", False, 0, 0.25))
    text = comparison(Graph(("a", "b", "c"), 9, True, links, None), [TrueLink("a", "b", 1), TrueLink("b", "c", 3)])
    assert [line.split() for line in text.splitlines()[1:4]] == [
        ["a", "->", "b", "2", "0.50", "|", "a", "->", "b", "1"],
        ["b", "--", "c", "instant", "0.25", "|", "(none:", "a", "false", "link)"],
        ["(missed)", "|", "b", "->", "c", "3"],
    ]
    assert "Found 1 of the 2 true links, and 1 false" in text


def test_a_child_does_not_share_its_standard_input_with_the_tether(tmp_path):
    """On Windows, a read under way on it would hang the import of NumPy."""
    (tmp_path / "child.py").write_text("import os; print(os.path.samestat(os.fstat(0), os.stat(os.devnull)))")
    command, pipe = [EDGEWISE[0], "-m", "edgewise_host.tether", "child"], subprocess.PIPE
    with subprocess.Popen(command, cwd=tmp_path, stdin=pipe, stdout=pipe) as child:
        assert child.stdout.read() == b"True\n"
