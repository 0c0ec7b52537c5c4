"""What a user can ask of the emulator. Importing this does not import Numba."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from edgewise_shared.errors import SettingError

SCENARIOS = {
    "plant": "a pumped heating loop with 8 named channels",
    "room": "a heated room with switches, slow beside its 5 s clock",
    "linear": "each channel follows two others, linearly",
    "additive": "each follows a sum of curves of two others",
    "interacting": "each follows two others jointly, as in a product",
    "switching": "as additive, but links change every 5,000 samples",
    "lorenz": "the Lorenz system, 3 channels, without noise",
    "lorenz96": "the Lorenz-96 ring",
}
SWITCH_EVERY = 5000
FILE_SAMPLES = 3000

INJECTIONS = {
    "load": "load:flow=-8@2000 pushes a channel, and all that it drives",
    "cut": "cut:pump:flow@2000 stops a link",
    "offset": "offset:air_C=2@30h..32h adds to a sensor's readings alone",
    "frozen": "frozen:flow@2000..2500 repeats one reading",
}

FORMS = {
    "csv": "21.5,48.0",
    "semicolons": "21.5;48.0;",
    "tabs": "21.5<tab>48.0",
    "spaces": "   21.5    48.0",
    "labels": "temp:21.5 rh:48.0",
    "spaced-labels": "temp: 21.5, rh: 48.0",
    "equals": "temp=21.5 rh=48.0",
    "units": "temp(V):21.5V,rh(V):48.0V",
    "shuffled": "rh:48.0 temp:21.5, leaving out missing values",
    "teleplot": ">temp:21.5, one channel a line",
    "tuples": "(21.5, 48.0)",
    "json": '{"temp": 21.5, "rh": nan}',
    "frames": "the sensor node's binary frames",
}
LINE_ENDS = {"lf": b"\n", "crlf": b"\r\n", "cr": b"\r"}
CLOCKS = ("counter", "millis", "date")

FAULTS = {
    "missing": "a value is nan, inf, ovf, - or empty",
    "failure-code": "the last channel reads -127",
    "spike": "a value is 1,000 too high",
    "stuck": "the first channel freezes, or thaws",
    "channels": "the last channel goes, or comes back",
    "drop": "5 samples are never sent",
    "cut": "a line loses its second half",
    "garble": "a line holds bytes that are not UTF-8",
    "chatter": "a log line or an echoed modem command",
    "flood": "a line of a megabyte",
    "reboot": "a boot banner, the header again, clocks from 0",
    "silence": "nothing is sent during an outage",
    "unplug": "the port vanishes during an outage",
    "clump": "samples are held back, then sent at once",
    "wrap": "the counter or millis clock wraps, first at that sample",
    "late": "the port is absent during an outage at the start",
    "partial": "the stream starts in the middle of a line",
    "crosstalk": "each channel leaks a tenth into the next, throughout",
    "wrong-baud": "bytes as seen at three times the baud rate, throughout",
}
DEFAULT_EVERY = 1000


@dataclass(frozen=True, kw_only=True)
class EmulatorSettings:
    samples: int | None = None
    """How many to send; None for all there are."""
    rate: float = 100.0
    """Samples a second; 0 for as fast as the reader takes them."""
    seed: int = 0
    form: str = "csv"
    line_end: str = "lf"
    header: bool = True
    clock: str | None = None
    period_s: float | None = None
    """The clock's step. By default it keeps real time at `rate`."""
    faults: Mapping[str, int] = field(default_factory=dict)
    """For each of `FAULTS` that is wanted, the number of samples from one time to the next."""
    outage: float = 2.0
    """Seconds."""

    def with_period(self, period_s: float | None) -> EmulatorSettings:
        """For a scenario with a clock of its own. Lines then start with the date, unless another clock is chosen."""
        clock = self.clock or ("date" if period_s and self.form != "frames" else None)
        return replace(self, period_s=period_s, clock=clock)

    def __post_init__(self) -> None:
        unknown = ", ".join(sorted(set(self.faults) - set(FAULTS)))
        problems = {
            f"No fault is named {unknown}. Choose from: {', '.join(FAULTS)}.": unknown,
            "A fault can come every 10 samples at most.": any(every < 10 for every in self.faults.values()),
            "The rate must be 0 (no limit) or from 0.001 to 1e9.": not (self.rate == 0 or 1e-3 <= self.rate <= 1e9),
            "The outage must be from 0 to 86,400 seconds.": not 0 <= self.outage <= 86_400,
            "Frames carry their own sequence number. Leave out --clock.": self.form == "frames" and self.clock,
            "Only a counter or millis clock wraps. Add --clock counter.": (
                "wrap" in self.faults and self.clock not in ("counter", "millis")
            ),
        }
        for message, found in problems.items():
            if found:
                raise SettingError(message)
