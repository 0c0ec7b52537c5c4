"""Pulls between real processes, over ptys."""

import random
import signal
import subprocess
import threading
import zlib

import msgspec
import pytest
from cobs import cobs

from edgewise_host.link.client import Client
from edgewise_host.link.exchange import Exchanger, Timing
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.link.frames import MAX_REPLY_BYTES, Ask, FrameParser, Piece, encode_frame
from edgewise_shared.link.messages import MAX_BATCH_BYTES, GetRecords
from edgewise_shared.ports import Port
from edgewise_shared.samples import MAX_CHANNELS
from edgewise_shared.store.reader import open_store
from support.links import Noise, paced, serving
from support.programs import EDGEWISE, edgewise, wait_for
from support.ptys import Pty, cable
from support.stores import contents, write_store


@pytest.fixture
def state(tmp_path):
    write_store(tmp_path / "state", 150, channels=6)
    return tmp_path / "state"


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "archive.db"


def archived(archive):
    try:
        return len(contents(archive)["snapshots"])
    except EdgewiseError:
        return 0


def hasty(port):
    return Client(Exchanger(port, "rig", Timing(1024, 0.05, 1.0)))


@pytest.mark.parametrize(
    ("faults", "every"),
    [(["dropped"], 5000), (["flipped"], 5000), (["foreign"], 5000), (["dropped", "flipped", "foreign"], 800)],
)
def test_a_noisy_line_gives_an_equal_archive(tmp_path, state, archive, faults, every):
    noise, lock = Noise(faults, every), threading.Lock()

    def alter(data):
        with lock:
            return noise(data)

    with cable(tmp_path, alter) as (device_end, port), serving(device_end, state):
        edgewise("pull", port, archive, "--raw")
        assert "nothing new" in edgewise("pull", port, archive, "--raw").stdout
    assert noise.count > 20
    assert contents(archive) == contents(state)


@pytest.mark.parametrize("interruption", ["unplug", "kill the host"])
def test_a_broken_pull_keeps_its_work_and_resumes(tmp_path, state, archive, interruption):
    carried = 0

    def block_midway(data):
        nonlocal carried
        carried += len(data)
        return data if carried < 60_000 else b""

    with serving(tmp_path / "device-end", state):  # The port is absent at first, and comes back as another pty.
        with cable(tmp_path, block_midway) as (_, port):
            pulling = subprocess.Popen([*EDGEWISE, "pull", port, archive, "--raw"], stderr=subprocess.PIPE, text=True)
            wait_for(lambda: carried >= 60_000)
            if interruption == "kill the host":
                pulling.kill()
        complaint = pulling.communicate()[1]
        if interruption == "unplug":
            assert pulling.returncode == 1
            assert "disconnected" in complaint and "next pull goes on" in complaint and complaint.count("\n") == 1
        kept = archived(archive)
        assert 0 < kept < 150
        with cable(tmp_path) as (_, port):
            assert f"pulled {150 - kept} snapshots" in edgewise("pull", port, archive, "--raw").stdout
    assert contents(archive) == contents(state)


def test_a_host_that_stopped_reading_does_not_spoil_the_next_pull(tmp_path, archive):
    state = tmp_path / "state"
    write_store(state, 100, channels=30)
    with open_store(state) as store:
        everything = GetRecords(store.history().status.device, "snapshots", 0, None, MAX_BATCH_BYTES)
    with cable(tmp_path) as (device_end, port), serving(device_end, state):
        with Port(port) as deaf:
            deaf.write(encode_frame(Ask(1, 1, msgspec.msgpack.encode(everything), 1024, ())))
            wait_for(lambda: deaf.read(0.1))
        write_store(state, 5, channels=30)  # The store is not locked by the reply that is stuck.
        edgewise("pull", port, archive, "--raw")
    assert contents(archive) == contents(state)


def test_the_widest_snapshots_cross_the_link(tmp_path, archive):
    write_store(tmp_path / "state", 2, channels=MAX_CHANNELS)
    with cable(tmp_path) as (device_end, port), serving(device_end, tmp_path / "state"):
        edgewise("pull", port, archive, "--raw")
    assert contents(archive) == contents(tmp_path / "state")


def test_a_line_much_slower_than_its_baud_rate(tmp_path, archive):
    write_store(tmp_path / "state", 30)
    with cable(tmp_path, paced(6000)) as (device_end, port), serving(device_end, tmp_path / "state"):
        edgewise("pull", port, archive, "--raw", "--baud", 2_000_000)
    assert contents(archive) == contents(tmp_path / "state")


def test_the_device_outlives_oversize_frames_and_nonsense(tmp_path, state):
    with cable(tmp_path) as (device_end, name), serving(device_end, state), Port(name, write_seconds=60) as port:
        port.write(b"x" * 1_000_000 + random.Random(0).randbytes(100_000))
        port.write(encode_frame(Ask(1, 1, b"\xc1", 48, ((MAX_REPLY_BYTES, 0),))))
        parser, pieces = FrameParser(), []
        wait_for(lambda: pieces.extend(parser.feed(port.read(0.1))) or any(piece.ends_turn for piece in pieces))
        assert b"does not know this query" in b"".join(piece.data for piece in pieces)
        assert Client(Exchanger(port, "rig", Timing.serial(115200))).status().snapshots == 150


def test_follow_reconnects_and_ends_cleanly(tmp_path, state, archive):
    command = [*EDGEWISE, "pull", tmp_path / "host-end", archive, "--follow", "--raw"]
    pipe = subprocess.PIPE
    with (
        serving(tmp_path / "device-end", state),
        subprocess.Popen(
            command,
            stdout=pipe,
            stderr=pipe,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as following,
    ):
        try:
            with cable(tmp_path):
                assert "pulled 150 snapshots" in following.stdout.readline()
            assert "host-end" in following.stderr.readline()
            write_store(state, 4, channels=6)
            with cable(tmp_path):
                assert "pulled 4 snapshots" in following.stdout.readline()
                following.send_signal(signal.SIGINT)
                assert following.wait() == 0
        finally:
            following.kill()
    assert contents(archive) == contents(state)


@pytest.mark.parametrize(
    ("sent", "message"),
    [
        (b"", "does not answer"),
        (b"21.5,48.0\n", "sends bytes, but no answer"),
        (b"\0" + cobs.encode(b"\2hello" + zlib.crc32(b"\2hello").to_bytes(4, "little")) + b"\0", "speaks version 2"),
    ],
)
def test_silence_noise_and_another_version_get_their_own_messages(tmp_path, sent, message):
    with Pty(tmp_path / "port") as far, Port(str(far.path)) as port:
        far.write(sent)
        with pytest.raises(EdgewiseError, match=message):
            hasty(port).status()


def test_an_echo_is_not_an_answer():
    with Port("loop://") as port, pytest.raises(EdgewiseError, match="no answer"):
        hasty(port).status()


def test_pieces_from_before_a_restart_are_not_joined_to_those_after():
    old, new = (msgspec.msgpack.encode(["refusal", letter * 100]) for letter in "ab")

    class Restarting:
        arriving = b""

        def write(self, data):
            (ask,) = FrameParser().feed(data)
            reply, ranges = (old, [(0, 50)]) if ask.turn == 1 else (new, ask.ranges)
            start, end = ranges[0]
            self.arriving = encode_frame(
                Piece(ask.exchange, ask.turn, zlib.crc32(reply), len(reply), start, reply[start:end])
            )

        def read(self, seconds):
            return self.arriving

    with pytest.raises(EdgewiseError, match=r"^b{100}$"):
        Client(Exchanger(Restarting(), "rig", Timing.serial(115200))).status()
