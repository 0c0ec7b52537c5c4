"""Archives whose story is known, written by the device's own writer and fetched by `pull`."""

import numpy as np
from msgspec.structs import replace

from edgewise_host.link.pull import pull
from edgewise_shared.events import Event
from edgewise_shared.graph import ChannelNote, Evidence, Graph, Link, Response, StepResponse
from edgewise_shared.incidents import Incident, Trace
from edgewise_shared.snapshot import Snapshot, Span, Status
from edgewise_shared.store.archive import Archive
from edgewise_shared.store.writer import StoreWriter
from edgewise_shared.window_sums import WindowSums

START = 1_800_000_000.0
"""2027-01-15 08:00 UTC"""
WINDOW = 60
"""Samples in a snapshot, at one a second."""

AWKWARD_NAMES = (
    "=HYPERLINK(1)",
    "</script><img src=x onerror=alert(1)>",
    'say "hi", \\N; @x \\',
    "T °C &amp; {{7*7}} [red]",
    "\x1b[2Jbell\x07\nline",
    "-007",
)


BOILER = ("burner_kW", "tap_lpm", "water_C", "radiator_C", "spare")


def boiler_link(source, target, gain, delay, time_constant, support=1.0):
    """A first-order link with a dead time, both in samples."""
    times = np.linspace(0, delay + 4 * time_constant, 25)
    changes = gain * (1 - np.exp(-(times - delay).clip(0) / time_constant))
    shape = Response(0.0, 8.0, (tuple((gain * np.linspace(-4, 4, 9)).tolist()),) * 3)
    step = StepResponse(tuple(times.tolist()), tuple(changes.tolist()))
    return Link(
        source, target, "lagged", True, delay, 0.4, shape, gain, delay, delay + time_constant, "", support, step
    )


BOILER_LINKS = (
    boiler_link("water_C", "radiator_C", 0.7, 150, 300),
    boiler_link("burner_kW", "water_C", 2.5, 40, 120),
    boiler_link("tap_lpm", "water_C", -1.5, 10, 120, support=0.6),
)


class Rig:
    """A device. Each channel drives the next, and the first and last are linked at the same instant."""

    def __init__(self, folder, name="rig"):
        folder.mkdir(parents=True)
        self.folder, self.writer = folder, StoreWriter(folder, name=name)
        self.samples, self.lost, self.time, self.gap = 0, 0, START, False
        self.rng = np.random.default_rng(0)
        self.channels, self.graph = (), None

    def run(self, channels, snapshots, *, cut=False, ready=True, spoil=None, links=None, **facts):
        """With `cut` the first link is gone, and the first channel moves with the last, not with the second.

        `facts` are further fields of the graph.
        """
        self.channels = names = tuple(channels)
        ramp = np.linspace(-1, 1, 9)
        shape = Response(10.0, 20.0, tuple(tuple((gain * ramp**2).tolist()) for gain in (0.5, 1.0, 1.5)))
        chain = [
            Link(names[n], names[n + 1], "lagged", True, n % 8 + 1, 0.5 / (1 + n % 4), shape)
            for n in range(cut, len(names) - 1)
        ]
        links = [*chain, Link(names[0], names[-1], "instant", False, 0, 0.3)] if links is None else links
        for _ in range(snapshots):
            samples = self.rng.normal(size=(WINDOW, len(names)))
            samples[:, 1::2] = samples[:, :-1:2] + 0.3 * samples[:, 1::2]
            if cut:
                samples[:, 0] = samples[:, -1] + 0.2 * self.rng.normal(size=WINDOW)
            if spoil:
                spoil(samples)
            self.time += WINDOW
            span = Span(names, self.samples, WINDOW, self.time, self.gap, self.lost)
            self.samples, self.gap = span.end_sample, False
            evidence = Evidence(*self.rng.exponential(3, (2, len(names), len(names))).astype(np.float32))
            self.graph = Graph(names, self.samples, ready, tuple(links) if ready else (), evidence, **facts)
            self.writer.add_snapshot(Snapshot(span, WindowSums.of(samples), self.graph))
            if self.writer.due:
                self.commit()
        return self

    def event(self, kind, **facts):
        self.writer.add_events([Event(self.samples, kind, time=self.time, **facts)])
        return self

    def incident(self, cause, *others, seconds=None):
        """Raised now, and over after `seconds`. Each channel's trace steps from 32 down to 29."""
        channels, end = (cause, *others), seconds and self.samples + seconds
        traces = tuple(Trace(name, self.samples - 40, 2, (32.0,) * 18 + (None,) + (29.0,) * 11) for name in channels)
        facts = {"time": self.time, "end_time": seconds and self.time + seconds, "traces": traces}
        detail = f"{cause} fell from 32 to 29"
        self.writer.add_incidents([Incident(self.samples, cause, channels, channels, detail, end, **facts)])
        return self

    def outage(self, seconds, lost=0):
        self.time, self.lost, self.gap = self.time + seconds, self.lost + lost, True
        return self

    def commit(self, **facts):
        self.writer.commit(Status(channels=self.channels, samples=self.samples, lost_samples=self.lost, **facts))

    def pull_into(self, archive):
        self.commit()
        self.writer.close()
        status = pull(str(self.folder), archive).status
        with Archive(archive) as opened:  # The writer has stamped the status with the real clock.
            opened.set_latest(opened.history(status.device), replace(status, time=self.time), None)
        return archive


def boiler_story(folder):
    """An hour of a boiler, with two incidents and an outage. The burner's link ends after 40 minutes."""

    def spoil(samples):
        samples[:30, -1] = np.nan

    rig = Rig(folder).run(BOILER, 2, ready=False).run(BOILER, 18, links=BOILER_LINKS, period_s=1.0)
    rig.incident("tap_lpm", "water_C", seconds=720).event("channel_deviates", channel="tap_lpm", detail="fell to 29")
    rig.outage(7200, lost=12).run(BOILER, 20, links=BOILER_LINKS, period_s=1.0)
    rig.event("link_vanished", source="burner_kW", target="water_C").incident("water_C", "radiator_C")
    rest = {"links": BOILER_LINKS[::2], "period_s": 1.0, "cut": True}
    notes = (ChannelNote("tap_lpm", "stuck", "is stuck"),)
    return rig.run(BOILER, 10, spoil=spoil, **rest).run(BOILER, 10, notes=notes, **rest)
