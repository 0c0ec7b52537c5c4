"""Two long trials of the real service on a pty. Linux only. Example: python tools/soak.py --kills 100 --samples 0

Kills: the service runs with a 2 MB budget, short windows and frequent checkpoints, so that it is nearly always
committing, thinning or saving. It gets SIGKILL at a random moment of its own CPU time, every fourth time while it
starts. Each tenth kill also takes the spool away, as a power cut would. (A kill cannot show what a card does with
writes that it has confirmed.) Every record that a reader saw must then still be there, unless the budget has since
merged it or marked it as expired.

Memory: one process with default settings takes all the samples. Its resident size is read after each tenth of them.
"""

import contextlib
import itertools
import os
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import click

from edgewise_shared.events import Event
from edgewise_shared.packing import unpack
from edgewise_shared.store.database import PARTS, Record, Stream
from edgewise_shared.store.reader import open_store
from edgewise_shared.store.spool import read_pending, remove_spool
from edgewise_shared.store.thinning import span_of

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.services import Service, lines, stream

BUSY = "[service]\ndisk_mb = 2\nwindow = 50\nkeep_samples = true\ncheckpoint_minutes = 0.002"
LONGEST_LIFE = 0.08
"""CPU seconds after the start is over."""
QUEUED_BYTES = 10e6
FLAT_MB = 5


class Witness:
    """Remembers what it has read in a store, and finds out whether any of it goes missing."""

    def __init__(self, state: Path) -> None:
        self._state = state
        self._unchecked: dict[Stream, list[Record]] = {name: [] for name in PARTS}
        self._newest: Counter[Stream] = Counter()
        self._covered = 0
        self.seen: Counter[Stream] = Counter()
        self.faults: list[str] = []

    def read(self) -> None:
        with open_store(self._state) as store:
            history = store.history()
            for name in PARTS:
                for record in history.records(name, self._newest[name]):
                    self._unchecked[name].append(record)
                    self._newest[name] = record.sequence
                    self.seen[name] += 1

    def check(self) -> None:
        with open_store(self._state) as store:
            history = store.history()
            spans = [span for _, span in history.numbered_spans()]
            if any(old.end_sample > new.first_sample for old, new in itertools.pairwise(spans)):
                self.faults.append("a sample is in two snapshots")
            if (covered := sum(span.samples for span in spans)) < self._covered:
                self.faults.append(f"the snapshots cover {self._covered - covered} samples fewer")
            self._covered = covered
            for name, records in self._unchecked.items():
                for record in records:
                    found = next(history.records(name, record.sequence - 1), None)
                    if name == "incidents":
                        kept = found is not None  # A later copy replaces it.
                    elif name == "snapshots" and found:
                        kept = found == record or _merged_into(record, found)
                    else:
                        kept = found == record or record.sequence <= history.status.store.expired.get(name, 0)
                    if not kept:
                        self.faults.append(f"{name} {record.sequence} is lost")
                    event = unpack(record.parts[0], Event) if name == "events" else None
                    if event and event.type in ("storage_fault", "model_restarted", "channels_changed"):
                        self.faults.append(str(event))
                records.clear()


def _merged_into(record: Record, found: Record) -> bool:
    part, whole = span_of(record), span_of(found)
    return whole.snapshots > part.snapshots and whole.first_sample <= part.first_sample < whole.end_sample


def cpu_seconds(service: Service) -> float:
    return int(Path(f"/proc/{service.pid}/schedstat").read_text().split()[0]) / 1e9


def resident_mb(service: Service) -> float:
    return int(Path(f"/proc/{service.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def soak_kills(service: Service, kills: int, channels: int, seed: int) -> bool:
    chance, witness = random.Random(seed), Witness(service.state)
    text, sent, start_up = lines(stream(20_000, channels, seed)), 0, 0.0
    os.set_blocking(service.sensor.fd, False)
    for kill in range(1, kills + 1):
        if kill % 4:
            start_up = cpu_seconds(service.start(config=BUSY))
            moment = start_up + chance.uniform(0, LONGEST_LIFE)
        else:
            service.start(config=BUSY, until="")
            moment = chance.uniform(0, start_up)
        while cpu_seconds(service) < moment:
            assert service.exit_status is None, service.log
            with contextlib.suppress(BlockingIOError):
                sent = (sent + os.write(service.sensor.fd, text[sent : sent + 16_384])) % len(text)
            time.sleep(0.003)
        witness.read()
        time.sleep(chance.uniform(0, 0.005))
        service.kill()
        if kill % 10 == 0:
            remove_spool(service.state)
        if kill % 3 == 0:  # Otherwise the service itself is the first to open what the kill left.
            witness.check()
        if kill % 100 == 0:
            print(f"{kill:,} kills, {len(witness.faults)} faults", flush=True)
    service.start(config=BUSY).stop()
    witness.read()
    witness.check()
    with open_store(service.state) as store:
        if (verdict := store.value("PRAGMA integrity_check")) != "ok":
            witness.faults.append(verdict)
        status = store.history().status
    print(f"{kills:,} kills, {status.store.commits:,} commits, {status.samples:,} samples.")
    print(f"Records seen: {dict(witness.seen)}. Faults: {len(witness.faults)}.", *witness.faults[:20], sep="\n")
    return not witness.faults and witness.seen.total() > 0


def soak_memory(service: Service, samples: int, channels: int, seed: int) -> bool:
    """The same 250,000 samples come again and again, as making up new ones would take most of the time."""
    rows, sent, sizes = 10_000, 0, []
    pieces = itertools.cycle(map(lines, stream(25 * rows, channels, seed).reshape(25, rows, channels)))

    def wait_for_sample(count: float) -> None:
        while not ((pending := read_pending(service.state)) and pending.status.samples >= count):
            assert service.exit_status is None and not (pending and pending.status.lost_samples), service.log
            time.sleep(0.2)

    service.start(fresh=True)
    for tenth in range(1, 11):
        while sent < samples * tenth / 10:
            if sent % (5 * rows) == 0:
                wait_for_sample(sent - QUEUED_BYTES / (8 * channels))
            service.sensor.write(next(pieces))
            sent += rows
        wait_for_sample(sent)
        sizes.append(resident_mb(service))
        print(f"{sent:,} samples: {sizes[-1]:.1f} MB", flush=True)
    service.stop()
    growth = max(sizes[5:]) - max(sizes[:5])
    print(f"The second half's largest size is {growth:+.1f} MB from the first's. Flat is at most {FLAT_MB:+} MB.")
    return growth <= FLAT_MB


@click.command(help=__doc__)
@click.option("--kills", default=1000, show_default=True)
@click.option("--samples", default=100_000_000, show_default=True)
@click.option("--channels", default=3, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(kills: int, samples: int, channels: int, seed: int) -> None:
    passed = True
    for trial, size in ((soak_kills, kills), (soak_memory, samples)):
        if size:
            with (
                tempfile.TemporaryDirectory() as folder,
                contextlib.closing(Service(Path(folder), "--silence", 3600)) as service,
            ):
                passed &= trial(service, size, channels, seed)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
