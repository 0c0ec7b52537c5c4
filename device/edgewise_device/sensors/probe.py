"""A look at the ports, and at what one of them sends."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
from serial.tools import list_ports

from edgewise_device.sensors import frames
from edgewise_device.sensors.rig import Rig, Sensor
from edgewise_device.sensors.settings import SensorSettings
from edgewise_shared.port_users import other_readers
from edgewise_shared.ports import Port, PortError
from edgewise_shared.samples import Block
from edgewise_shared.text import printable, table

# Most likely first. Not 1200, which starts the bootloader of some boards.
COMMON_BAUDS = (
    9600,
    115200,
    57600,
    38400,
    19200,
    230400,
    460800,
    921600,
    250000,
    500000,
    1000000,
    2000000,
    74880,
    4800,
)

_SHOWN_LINES, _SHOWN_BYTES, _SHOWN_CHANNELS = 6, 100, 24
_BYTES_TO_JUDGE = 200
_BYTES_OF_NOISE = 2000  # More than a boot ROM prints at its own rate.
_SECONDS_PER_BAUD = 1.5
_TEXT = bytes(range(32, 127)) + b"\t\r\n"


class FoundPort(msgspec.Struct):
    port: str
    """The name that survives unplugging, where the system offers one."""
    device: str
    description: str


class Findings(msgspec.Struct, kw_only=True):
    port: str
    baud: int
    bytes: int = 0
    seconds: float = 0.0
    raw: list[str] = []
    """The first lines, with all but plain text spelled out."""
    form: str = ""
    channels: tuple[str, ...] = ()
    set_aside: dict[str, str] = {}
    first_samples: list[list[float]] = []
    samples: int = 0
    lost_samples: int = 0
    rejected_lines: int = 0
    problem: str | None
    right_baud: int | None = None

    def __str__(self) -> str:
        parts = [f"{self.bytes:,} bytes in {self.seconds:.1f} s at {self.baud} baud", *(f"  {raw}" for raw in self.raw)]
        if self.samples:
            parts.append(f"\nRead as {self.form}:")
            columns = zip(self.channels[:_SHOWN_CHANNELS], *self.first_samples, strict=False)
            parts.append(table([[f"  {name}", *(f"{value:.10g}" for value in values)] for name, *values in columns]))
            if (hidden := len(self.channels) - _SHOWN_CHANNELS) > 0:
                parts.append(f"  and {hidden} more channels")
            parts += [printable(f"Set aside: {name} ({why})") for name, why in self.set_aside.items()]
            parts.append(
                f"\n{self.samples:,} samples (about {self.samples / self.seconds:,.1f} a second), "
                f"{self.lost_samples:,} lost, {self.rejected_lines:,} lines rejected"
            )
        return "\n".join(parts)


class Survey(msgspec.Struct):
    sensors: list[Findings]
    channels: tuple[str, ...]
    """As the service would name them."""

    @property
    def problems(self) -> list[str]:
        return [
            one.problem if len(self.sensors) == 1 or one.port in one.problem else f"{one.port}: {one.problem}"
            for one in self.sensors
            if one.problem
        ]

    def __str__(self) -> str:
        parts = [f"{printable(one.port)}: {one}" for one in self.sensors]
        return "\n\n".join([*parts, printable(f"Channels together: {', '.join(self.channels) or 'none'}")])


def find_ports() -> list[FoundPort]:
    stable = {
        str(link.resolve()): str(link) for kind in ("by-path", "by-id") for link in Path("/dev/serial", kind).glob("*")
    }
    return [
        FoundPort(stable.get(port.device, port.device), port.device, port.description.removeprefix("n/a"))
        for port in sorted(list_ports.comports())
    ]


def probe_rig(rig: Rig, seconds: float, progress: Callable[[str], None]) -> Survey:
    """Listen to all its sensors at once. Among several, one that cannot be opened is a finding like any other."""

    def look(sensor: Sensor) -> Findings:
        try:
            return probe(sensor.port, sensor.settings, seconds, progress)
        except PortError as error:
            if len(rig.sensors) == 1:
                raise
            return Findings(port=sensor.port, baud=sensor.settings.baud, problem=str(error))

    if len(rig.sensors) == 1:  # In this thread, which Ctrl-C stops at once.
        found = [look(rig.sensors[0])]
    else:
        with ThreadPoolExecutor(len(rig.sensors)) as threads:
            found = list(threads.map(look, rig.sensors))
    return Survey(found, tuple(rig.joined_channels([one.channels for one in found]).values()))


def probe(name: str, settings: SensorSettings, seconds: float, progress: Callable[[str], None]) -> Findings:
    """Listen until the format is clear, for at most `seconds`. If only noise comes, try the other common baud rates."""
    from edgewise_device.sensors.decoder import StreamDecoder, warm_up

    decoder, raw, items = StreamDecoder(settings), bytearray(), []
    warm_up()
    with Port(name, settings.baud) as port:
        progress(f"Listening to {name} for up to {seconds:g} s")
        if port.is_wire:
            decoder.join_in_flow()
        start, failure = time.monotonic(), None
        while (elapsed := time.monotonic() - start) < seconds:
            if elapsed > 1 if decoder.samples else len(raw) > _BYTES_OF_NOISE and not _makes_sense(bytes(raw)):
                break
            try:
                data = port.read(min(0.2, seconds - elapsed))
            except PortError as error:
                failure = str(error)
                break
            raw += data
            items += decoder.feed(data)
        others = other_readers(port.device) if port.device else []
        elapsed = max(time.monotonic() - start, 1e-3)
        items += decoder.interrupt() + decoder.finish()
        noise = not decoder.samples and bool(raw) and not _makes_sense(bytes(raw))
        right_baud = _find_baud(port, settings.baud, progress) if noise and not failure else None
    if others:
        problem: str | None = f"{' and '.join(others)} reads {name} too, and takes samples away. Close it."
    elif decoder.samples or decoder.problem:
        problem = decoder.problem
    elif right_baud:
        problem = f"The baud rate is wrong: the sensor sends at {right_baud}. Use --baud {right_baud}."
    elif noise:
        problem = (
            f"This is noise, as from a wrong baud rate, at {settings.baud} and the other common rates. "
            "Set --baud to the sensor's, and check the ground wire."
        )
    elif raw:
        problem = "Too few lines agree on a form. For a slow sensor raise --seconds; docs/sensors.md lists the forms."
    else:
        problem = failure or f"{name} is silent. Check the sensor's power, program and TX wire, or raise --seconds."
    blocks = [item for item in items if isinstance(item, Block) and item.channels == decoder.channels]
    lines = bytes(raw[: 1 << 16]).splitlines(keepends=True)[:_SHOWN_LINES]
    return Findings(
        port=name,
        baud=settings.baud,
        bytes=len(raw),
        seconds=elapsed,
        raw=[repr(line[:_SHOWN_BYTES])[2:-1] + "..." * (len(line) > _SHOWN_BYTES) for line in lines],
        form=decoder.form,
        channels=decoder.channels,
        set_aside=decoder.set_aside,
        first_samples=[row for block in blocks[:3] for row in block.samples[:3].tolist()][:3],
        samples=decoder.samples,
        lost_samples=decoder.lost,
        rejected_lines=decoder.rejected,
        problem=problem,
        right_baud=right_baud,
    )


def _makes_sense(raw: bytes) -> bool:
    """Whether it holds an intact frame, or is text. At a wrong rate, about every other byte is no text at all."""
    if any(frames.unpack(body) for line in raw.splitlines() for body in line.split(frames.MARK)[1:]):
        return True
    return bool(raw) and len(raw.translate(None, _TEXT)) <= 0.15 * len(raw)


def _find_baud(port: Port, tried: int, progress: Callable[[str], None]) -> int | None:
    for baud in COMMON_BAUDS:
        if baud == tried or port.name.startswith("socket://"):
            continue
        progress(f"Trying {baud} baud")
        try:
            port.set_baud(baud)
            port.read(0.05)  # Received at the rate before.
            raw, deadline = b"", time.monotonic() + _SECONDS_PER_BAUD
            while len(raw) < _BYTES_TO_JUDGE and time.monotonic() < deadline:
                raw += port.read(0.1)
        except PortError:  # The adapter lacks this rate.
            continue
        if _makes_sense(raw) and len(raw.splitlines()) > 1:
            return baud
    return None
