"""Samples as the bytes that a board would print."""

import itertools
import random
import re
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import msgspec
import numpy as np

from edgewise_device.sensors.frames import FrameEncoder
from edgewise_host.emulator.catalogue import LINE_ENDS, EmulatorSettings
from edgewise_host.export.tables import FORMULA
from edgewise_shared.arrays import Floats
from edgewise_shared.text import printable


class Printer(Protocol):
    boundary: bytes
    """What ends a line or frame. More of them mean nothing."""

    def describe(self, channels: Sequence[str]) -> bytes:
        """Take on these channels, and give the header, if the form has one."""

    def reboot(self) -> None: ...

    def encode(self, samples: Floats, tick: int) -> bytes:
        """`tick` numbers the first sample since the board started, samples that were never sent included."""


def printer(settings: EmulatorSettings) -> Printer:
    return FramePrinter(settings) if settings.form == "frames" else LinePrinter(settings)


class FramePrinter:
    boundary = b"\n"

    def __init__(self, settings: EmulatorSettings) -> None:
        # Seeded, so that a file is the same each time; a board's boots are still told apart.
        self._boots = random.Random(settings.seed)
        self._boot = self._boots.getrandbits(32)
        self._encoder = FrameEncoder(())
        self._tick = 0

    def describe(self, channels: Sequence[str]) -> bytes:
        self._encoder, self._tick = FrameEncoder(channels, self._boot), 0
        return b""  # The encoder sends the description with the first sample.

    def reboot(self) -> None:
        self._boot = self._boots.getrandbits(32)

    def encode(self, samples: Floats, tick: int) -> bytes:
        self._encoder.skip(tick - self._tick)
        self._tick = tick + len(samples)
        return self._encoder.encode(samples)


class _Form(NamedTuple):
    between: str
    field: str = "%s"
    start: str = ""
    end: str = ""


_FORMS = {
    "csv": _Form(","),
    "semicolons": _Form(";", end=";"),
    "tabs": _Form("\t"),
    "spaces": _Form(" ", "%12s"),
    "labels": _Form(" ", "NAME:%s"),
    "spaced-labels": _Form(", ", "NAME: %s"),
    "equals": _Form(" ", "NAME=%s"),
    "units": _Form(",", "NAME(V):%sV"),
    "shuffled": _Form(" ", "NAME:%s"),
    "teleplot": _Form("\n", ">NAME:%s"),
    "tuples": _Form(", ", start="(", end=")"),
    "json": _Form(", ", "NAME: %s", "{", "}"),
}
_CLOCK_NAMES = {"counter": "count", "millis": "millis", "date": "time"}
_FIRST_DATE = np.datetime64("2026-03-01T10:00:00", "ms")


class LinePrinter:
    def __init__(self, settings: EmulatorSettings) -> None:
        self._settings = settings
        self._form = _FORMS[settings.form]
        self._end = LINE_ENDS[settings.line_end]
        self.boundary = self._end[-1:]
        self._template = b""
        self._random = random.Random(settings.seed)
        varied = "missing" in settings.faults and settings.form in ("csv", "semicolons", "tabs")
        self._no_value = itertools.cycle([b"nan", b"inf", b"ovf", b"-", b""] if varied else [b"nan"])

    def describe(self, channels: Sequence[str]) -> bytes:
        form, clock = self._form, self._settings.clock
        names = [self._name(name) for name in ([_CLOCK_NAMES[clock]] if clock else []) + list(channels)]
        fields = [form.field.replace("NAME", name.replace("%", "%%")) for name in names]
        if clock:
            fields[0] = fields[0].replace("(V)", "").removesuffix("V")
        self._template = (form.start + form.between.join(fields) + form.end + "\n").encode().replace(b"\n", self._end)
        if "NAME" in form.field or form.start or not self._settings.header:
            return b""
        return self._template % tuple(name.encode() for name in names)

    def reboot(self) -> None:
        pass

    def encode(self, samples: Floats, tick: int) -> bytes:
        # A JSON encoder is the fastest way to the shortest digits that read back as the same number.
        text = msgspec.json.encode(samples.ravel().tolist())[1:-1]
        cells = (text + b",").replace(b".0,", b",").split(b",")[:-1]
        for index in np.flatnonzero(~np.isfinite(samples)):
            cells[index] = next(self._no_value)
        if self._settings.clock:
            width = samples.shape[1]
            columns = [self._clock(tick, len(samples)), *(cells[n::width] for n in range(width))]
            cells = list(itertools.chain.from_iterable(zip(*columns, strict=True)))
        lines = (self._template * len(samples)) % tuple(cells)
        return b"".join(map(self._shuffled, lines.splitlines())) if self._settings.form == "shuffled" else lines

    def _name(self, name: str) -> str:
        if self._settings.form == "json":
            return msgspec.json.encode(name).decode()
        name = FORMULA.sub(r"\1_", printable(name))
        if self._form.between in ",;\t":
            return '"' + name.replace('"', '""') + '"' if re.search('[",;]', name) else name
        return re.sub(r"[\s,;:=|>\"]+", "_", name)

    def _clock(self, tick: int, count: int) -> list[bytes]:
        settings = self._settings
        milliseconds = 1000 * settings.period_s if settings.period_s else 1000 / (settings.rate or 100)
        step = 1 if settings.clock == "counter" else milliseconds
        ticks = tick + np.arange(count)
        if settings.clock == "date":
            dates = np.datetime_as_string(_FIRST_DATE + (ticks * step).round().astype(np.int64))
            quote = '"' * (settings.form in ("json", "tuples"))
            space = " " if self._form.between in ",;\t" else "T"
            return [(quote + date.replace("T", space) + quote).encode() for date in dates.tolist()]
        values = np.floor((ticks - settings.faults.get("wrap", 0)) * step).astype(np.int64)
        modulus = 2**16 if settings.clock == "counter" and "wrap" in settings.faults else 2**32
        return [b"%d" % value for value in (values % modulus).tolist()]

    def _shuffled(self, line: bytes) -> bytes:
        fields = [field for field in line.split() if not field.endswith(b":nan")]
        self._random.shuffle(fields)
        return b" ".join(fields) + self._end
