"""Which raw samples reach the card: all of a slow stream, and of a fast one those that are likely to be wanted."""

from collections import deque

import numpy as np
from msgspec.structs import replace

from edgewise_device.service.wear import DAY, RAW_BYTES_A_DAY, Allowance
from edgewise_shared.snapshot import RawSamples, samples_near_incident
from edgewise_shared.store.held import RAW_RECORD_BYTES, HeldRecords

RECENT_BYTES = 8_000_000
"""Of a fast stream's latest samples, which wait in memory for an incident, a `pull --raw` or the stop."""
SLOW_VALUES_A_SECOND = 200
_BURST_VALUES = 125_000
_ALLOWANCE_BYTES = 30e6
_KEPT_FOR_INCIDENTS = 0.5
_JOINED_BYTES = 32 << 10


class RawKeeper:
    """`keep` is True for all samples, False for none, and None for what the card can bear."""

    def __init__(self, records: HeldRecords, keep: bool | None) -> None:
        self._records = records
        self._keep = keep
        self._recent: deque[RawSamples] = deque()
        self._size = 0
        self._pace = Allowance(SLOW_VALUES_A_SECOND * DAY, _BURST_VALUES)
        self._allowance = Allowance(RAW_BYTES_A_DAY, _ALLOWANCE_BYTES)
        self._wanted_until: int | None = None
        self.whole_from = 0
        """Every sample from this one on goes to the card with the next commit, or is there."""

    @property
    def _keeps_all(self) -> bool:
        if self._keep is None:
            return self._pace.share > 0 and self._allowance.share > _KEPT_FOR_INCIDENTS
        return self._keep

    @property
    def uncommitted(self) -> tuple[RawSamples, ...]:
        """Those that the next commit would take."""
        return tuple(self._recent) if self._keeps_all else ()

    def add(self, raw: RawSamples) -> None:
        """Blocks of any size are welcome, and must not be changed afterwards."""
        self._pace.spend(raw.samples.size)
        keeps_all = self._keeps_all
        if not keeps_all:
            self.whole_from = raw.end_sample
        if self._keep is False or not raw.samples.size:
            return
        self._size += raw.samples.nbytes
        if self._recent and self._recent[-1].samples.nbytes < _JOINED_BYTES and _follows(self._recent[-1], raw):
            raw = _joined([self._recent.pop(), raw])
        self._recent.append(raw)
        if self._wanted_until is not None and raw.end_sample >= self._wanted_until:
            self._wanted_until = None
            self.hand_over()
        elif keeps_all and self._size >= (RAW_RECORD_BYTES if self._keep else 8 * _BURST_VALUES):
            self.hand_over()
        while self._size > RECENT_BYTES:
            self._size -= self._recent.popleft().samples.nbytes

    def keep_around(self, sample: int, channels: int) -> None:
        """An incident was raised there."""
        if self._allowance.share > 0:
            self.hand_over()
            self._wanted_until = sample + samples_near_incident(channels)

    def before_commit(self) -> None:
        if self._keeps_all or self._wanted_until is not None:
            self.hand_over()

    def on_request(self) -> None:
        if self._allowance.share > _KEPT_FOR_INCIDENTS:
            self.hand_over()

    def hand_over(self) -> None:
        """All that waits becomes records."""
        while self._recent:
            run = [self._recent.popleft()]
            while self._recent and len(run) < RAW_RECORD_BYTES // _JOINED_BYTES and _follows(run[-1], self._recent[0]):
                run.append(self._recent.popleft())
            self._allowance.spend(self._records.add_raw(_joined(run)))
        self._size = 0


def _follows(last: RawSamples, raw: RawSamples) -> bool:
    return not raw.gap and (raw.channels, raw.first_sample) == (last.channels, last.end_sample)


def _joined(run: list[RawSamples]) -> RawSamples:
    return replace(run[0], samples=np.concatenate([raw.samples for raw in run]))
