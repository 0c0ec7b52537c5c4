"""The link beside a running service."""

import msgspec

from edgewise_shared.link.frames import Ask, encode_frame
from edgewise_shared.link.messages import MAX_BATCH_BYTES, GetRecords
from support.programs import edgewise
from support.ptys import Pty, cable
from support.services import service, stream  # noqa: F401
from support.stores import contents


def test_a_host_that_stops_reading_holds_up_neither_samples_nor_a_later_pull(service, tmp_path):  # noqa: F811
    samples = stream(12_000)
    with Pty(tmp_path / "device-end") as host:
        service.start("--link", host.path, "--window", 20)
        service.send(samples[:8000])
        everything = GetRecords(service.reaches(8000).device, "snapshots", 0, None, MAX_BATCH_BYTES)
        assert sum(record.size for record in contents(service.state)["snapshots"]) > 100_000  # More than a pty holds.
        host.write(encode_frame(Ask(1, 1, msgspec.msgpack.encode(everything), 1024, ())))
        service.until(host.read)
        service.send(samples[8000:])
        assert service.reaches(12_000).lost_samples == 0
    with cable(tmp_path) as (_, port):
        edgewise("pull", port, tmp_path / "archive.db", "--raw")
    service.stop()
    assert contents(tmp_path / "archive.db") == contents(service.state)
