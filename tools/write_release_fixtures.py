"""Have a release write all that its users may hold, to tests/fixtures/release-VERSION. It needs Mosquitto.

Run this file in the release's own checkout and environment. The folder then stays as it is for good.
"""

import contextlib
import importlib.metadata
import io
import lzma
import runpy
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import msgspec
import numpy as np

sys.path.append(str(Path("tests").resolve()))
from edgewise_device import OnlineEstimator
from edgewise_device.link.answers import answer
from edgewise_host.link.pull import pull
from edgewise_shared.link.messages import MAX_BATCH_BYTES, GetLatest, GetRecords
from edgewise_shared.store.database import PARTS
from support.programs import needs
from support.services import Service
from support.stores import decoded

TESTS = Path(__file__).resolve().parents[1] / "tests"
FOLDER = TESTS / "fixtures" / f"release-{importlib.metadata.version('edgewise')}"
_rig = runpy.run_path(str(TESTS / "support/release_rig.py"))
CHANNELS, rig = _rig["CHANNELS"], _rig["rig"]

ESTIMATORS = {
    "default": ({}, rig(1500)),
    "memory-0": ({"memory": 0}, rig(1500)),
    "average-4": ({"average": 4}, rig(4804, slowed=4)[:-2]),
    "subgradient": ({"method": "subgradient"}, rig(3000, heat_lag=0)),
    # The heat's link acts only before the 41,000 samples that are held. Most of those are missing, for a small file.
    "long": ({"memory": 0}, np.vstack([rig(8000, heat_lag=1), np.full((42_000, 3), np.nan), rig(1000, seed=1)])),
    "chosen": ({"max_lag": 12, "memory": 2000, "false_link_rate": 0.01, "forbid": [("flow", "*")]}, rig(1500)),
}
SETTINGS = """\
[service]
sensor = "/dev/ttyACM0"
state = "state"
link_baud = 230400
window = 500
disk_mb = 50
keep_samples = true
queue_mb = 10
checkpoint_minutes = 60
prometheus = "edgewise.prom"

[sensor]
baud = 9600
drop = ["battery"]
failure_codes = [-127]
silence = 3600

[estimator]
budget_mb = 200

[mqtt]
host = "127.0.0.1"
port = 1883
tls = false
topic = "edgewise/pump-house"
"""


def write_compressed(name, data):
    (FOLDER / f"{name}.xz").parent.mkdir(parents=True, exist_ok=True)
    (FOLDER / f"{name}.xz").write_bytes(lzma.compress(data, preset=9 | lzma.PRESET_EXTREME))


def write_estimators():
    facts = {}
    for name, (settings, samples) in ESTIMATORS.items():
        estimator = OnlineEstimator(CHANNELS, **settings)
        estimator.update(samples)
        estimator.save(saved := io.BytesIO())
        write_compressed(f"estimators/{name}", saved.getvalue())
        facts[name] = {"settings": settings, "graph": estimator.graph().as_dict(), "events": estimator.take_events()}
    (FOLDER / "estimators.json").write_bytes(msgspec.json.encode(facts) + b"\n")


@contextlib.contextmanager
def broker():
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([needs("mosquitto"), "-p", str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            yield port
        finally:
            process.terminate()


def write_device(work):
    """Two runs. The broker is away for the second, so its events are still to be published."""
    samples = np.column_stack([rig(2000), np.full(2000, 3.3)])
    with contextlib.closing(Service(work, "--sensor", "sensor")) as service:
        with broker() as port:
            config = SETTINGS.replace("1883", str(port))
            service.start(config=config, fresh=True)
            service.send(samples[:1500], (*CHANNELS, "battery"))
            service.reaches(1500)
            service.stop()
        service.start(config=config, fresh=True)
        samples[1600:, 2] = -127
        service.send(samples[1500:1700])
        service.sensor.write(b"1450.0,4\xff\xfe,64.0,3.3\n")
        service.send(samples[1700:])
        service.reaches(2000)
        service.stop()
    pull(str(service.state), work / "archive.db", raw=True)
    device = service.status().device
    queries = {f"latest {graph} {whole}": GetLatest(graph, whole, 1000) for graph in (0, 1) for whole in (0, 1)}
    queries |= {stream: GetRecords(device, stream, 0, None, MAX_BATCH_BYTES) for stream in PARTS}
    replies = {name: answer(service.state, query) for name, query in queries.items()}
    write_compressed("replies.msgpack", msgspec.msgpack.encode(replies))
    write_compressed("contents.json", msgspec.json.encode(decoded(work / "archive.db")))
    write_compressed("archive.db", (work / "archive.db").read_bytes())
    (FOLDER / "edgewise.toml").write_text(SETTINGS)
    (FOLDER / "state").mkdir()
    for file in service.state.iterdir():
        if file.suffix == ".json":
            shutil.copy(file, FOLDER / "state")
        elif file.stat().st_size:
            write_compressed(f"state/{file.name}", file.read_bytes())


def write_frames():
    emulate = ["emulate", "--samples", "40", "--form", "frames", "--out", FOLDER / "frames.bin"]
    subprocess.run([sys.executable, "-m", "edgewise_host", *emulate], check=True)
    emulate[-3:] = ["csv", "--out", FOLDER / "frames.csv"]
    subprocess.run([sys.executable, "-m", "edgewise_host", *emulate], check=True)


if __name__ == "__main__":
    FOLDER.mkdir()
    write_estimators()
    write_frames()
    with tempfile.TemporaryDirectory() as work, contextlib.chdir(work):
        write_device(Path(work))
