import contextlib
import io
import re
import shlex
import signal
import subprocess
import time

import pytest
from rich.cells import cell_len
from rich.console import Console

from edgewise_device.link.server import LinkServer
from edgewise_host.link.client import connect
from edgewise_host.watch.feed import News
from edgewise_host.watch.screen import Screen
from edgewise_shared.graph import HiddenCause
from edgewise_shared.store.folder import hold_folder
from support.archives import AWKWARD_NAMES, BOILER, BOILER_LINKS, Rig
from support.programs import EDGEWISE, edgewise, needs, wait_for
from support.ptys import cable

WIDE = [f"e{n}" for n in range(76)]


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path / "state")
    with rig.writer:
        yield rig


def screen(rig, width, height, channels=(), encoding="utf-8"):
    rig.commit(rejected_lines=7)
    with connect(str(rig.folder)) as client:
        news = News(client.latest(whole=False), time.monotonic())
    output = io.TextIOWrapper(io.BytesIO(), encoding)
    Console(file=output, width=width, height=height).print(Screen(news, channels))
    output.seek(0)
    return output.read()


@pytest.mark.parametrize(("width", "height"), [(20, 5), (40, 12), (80, 24), (200, 50)])
@pytest.mark.parametrize("names", [WIDE, AWKWARD_NAMES, ["温度" * 30, "湿度"]])
def test_it_fits_any_terminal(rig, width, height, names):
    rig.run(names, 1)
    for name in names:
        rig.event("channel_stuck", channel=name)
    text = screen(rig, width, height)
    assert len(text.splitlines()) <= height
    assert max(map(cell_len, text.splitlines())) <= width
    assert text.replace("\n", "").isprintable()
    assert height < 12 or "channel stuck" in text


def test_a_large_terminal_shows_all_76_links_and_a_small_one_the_strongest(rig):
    rig.run(WIDE, 1)
    assert len(re.findall(r"e\d+ -[->] e\d+", screen(rig, 160, 40))) == 76
    small = screen(rig, 80, 24, encoding="ascii")
    strengths = re.findall(r"strength ([\d.]+)", small)
    assert f"showing the {len(strengths)} strongest" in small
    assert set(strengths) == {"0.50"}
    assert "0 lost, 7 rejected" in small


def test_links_are_in_as_many_words_as_fit(rig):
    rig.run(BOILER, 1, links=BOILER_LINKS, period_s=1.0, hidden_causes=(HiddenCause(BOILER[:3]),))
    wide, narrow = (" ".join(screen(rig, width, 24).split()) for width in (120, 50))
    assert "burner_kW -> water_C +2.5 per unit, starts after 40 s, 63% there after 2.7 min support 1.00" in wide
    assert "Hidden cause of burner_kW, tap_lpm, water_C" in wide
    assert ("tap_lpm -> water_C ? -1.5 in 2.2 min" in narrow, "1 doubtful (?)" in narrow) == (True, True)


def test_open_incidents_come_first(rig):
    rig.run(BOILER, 1).incident("tap_lpm").run(BOILER, 1).incident("spare", seconds=30)
    text = screen(rig, 100, 24)
    marks = ["Incidents: 1 open", "tap_lpm  (still open)  tap_lpm fell from 32 to 29", "spare  (lasted 30 s)", "Links"]
    assert sorted(marks, key=text.index) == marks
    assert "tap_lpm fell" not in screen(rig, 100, 24, ["spare"])


def test_chosen_channels(rig):
    rig.run(WIDE, 1).event("channel_stuck", channel="e9").event("channel_missing", channel="e5").event("sensor_lost")
    text = screen(rig, 80, 24, ["e5"])
    assert re.findall(r"(e\d+) +-> (e\d+)", text) == [("e4", "e5"), ("e5", "e6")]
    assert ("e9" in text, "missing: e5" in text, "sensor lost" in text) == (False, True, True)


def test_too_little_data_is_not_shown_as_no_links(rig):
    assert "Not enough data" in screen(rig, 80, 24)
    assert "Not enough data" in screen(rig.run("ab", 1, ready=False), 80, 24)


def test_a_wrong_device_or_channel_is_an_error(rig, tmp_path):
    assert len(edgewise("watch", tmp_path / "absent", status=1).stderr.splitlines()) == 1
    rig.run(["pump", "flow"], 1).commit()
    assert "pump, flow" in edgewise("watch", rig.folder, "--channel", "pmup", status=2).stderr


def test_into_a_pipe_it_prints_each_change_once(rig):
    rig.run(["pump", "flow", "level"], 1).event("sensor_back").commit()
    with subprocess.Popen([*EDGEWISE, "watch", rig.folder, "--every", "0.2"], stdout=subprocess.PIPE, text=True) as run:
        try:
            first = read_until(run.stdout, "sensor back")
            rig.run(["pump", "flow", "level"], 1, cut=True).incident("flow")
            rig.event("channel_stuck", channel="flow").commit()
            second = read_until(run.stdout, "channel stuck")
        finally:
            run.send_signal(signal.SIGINT)
    assert run.returncode == 0
    assert "pump -> flow" in first
    assert second.count("flow fell from 32 to 29") == 1
    assert ("2 links" in second, "pump -> flow" in second, "sensor back" in second) == (True, False, False)


def read_until(lines, words):
    text = ""
    while words not in text:
        text += next(lines)
    return text


@contextlib.contextmanager
def served(rig, folder):
    with cable(folder) as (device_end, _):
        server = LinkServer(device_end, rig.folder)
        server.start()
        try:
            yield
        finally:
            server.stop()


def test_in_a_terminal_it_survives_a_lost_link(rig, tmp_path):
    def tmux(*arguments):
        command = [needs("tmux"), "-f", "/dev/null", "-S", "tmux.socket", *arguments]
        return subprocess.run(command, capture_output=True, text=True, cwd=tmp_path).stdout

    def shows(words):
        return wait_for(lambda: words in (text := tmux("capture-pane", "-p")) and text)

    rig.run(["pump", "flow", "level"], 1).commit(sensor_connected=True)
    watch = shlex.join([*EDGEWISE, "watch", str(tmp_path / "host-end"), "--every", "0.2"])
    with hold_folder(rig.folder), contextlib.ExitStack() as stack:
        with served(rig, tmp_path):
            tmux("new-session", "-d", "-x80", "-y24", "sh", "-c", f"trap : INT; {watch}; echo ended $?; sleep 600")
            stack.callback(tmux, "kill-server")
            assert "No answer" not in shows("pump -> flow")
        assert "pump -> flow" in shows("No answer")
        rig.event("channel_stuck", channel="level").commit(sensor_connected=True)
        with served(rig, tmp_path):
            assert "No answer" not in shows("channel stuck: level")
            tmux("send-keys", "C-c")
            assert "pump" not in shows("ended 0")
