"""The estimator's state on disk, written rarely enough for an SD card."""

import contextlib
import itertools
import logging
import time
from pathlib import Path

import msgspec

from edgewise_device.estimator.settings import EstimatorSettings
from edgewise_device.online import OnlineEstimator
from edgewise_device.service.wear import CHECKPOINT_BYTES_A_DAY, DAY
from edgewise_shared.atomic import replacing
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.store.folder import make_private
from edgewise_shared.store.reader import open_store

log = logging.getLogger("edgewise.service")

FILE_NAME = "checkpoint"
INTERVAL = 590.0
_STORED_VALUE_BYTES = 2
# A young model has most to lose, so its first checkpoints come after these shares of the interval.
_EARLY_SHARES = (1 / 256, 1 / 32, 1 / 4)


class Bookmark(msgspec.Struct, frozen=True):
    """Where a saved model stands in the device's stream."""

    channels: tuple[str, ...]
    model_samples: int
    device_samples: int
    incidents: dict[int, int]
    """The `numbers` of the `IncidentLog`."""


class Checkpoint:
    def __init__(self, folder: Path, minutes: float | None = None) -> None:
        self._path = folder / FILE_NAME
        self._bookmarks = folder / f"{FILE_NAME}.json"
        self._minutes = minutes
        self._size = 0
        self.problem: str | None = None
        self.bookmark: Bookmark | None = None
        """That of the model on the disk."""
        self.begin_model()

    def begin_model(self) -> None:
        self._saved_samples, self._saved_core = 0, False
        self._shares = list(_EARLY_SHARES)
        self._since = time.monotonic()

    def load(self, wanted: EstimatorSettings) -> OnlineEstimator | None:
        """The saved estimator, if any. One that cannot be read is set aside, and the error says where."""
        try:
            with self._path.open("rb") as file:
                estimator = OnlineEstimator.load(file, wanted=wanted)
        except FileNotFoundError:
            return None
        except (EdgewiseError, OSError) as error:
            log.warning("Cannot use %s: %s", self._path, error)
            names = (self._path.with_name(f"{FILE_NAME}.damaged-{number}") for number in itertools.count(1))
            aside = self._path.rename(next(name for name in names if not name.exists()))
            raise EdgewiseError(f"the checkpoint could not be read, and is kept as {aside.name}") from error
        self._saved_samples, self._shares = estimator.samples, []
        with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
            for bookmark in msgspec.json.decode(self._bookmarks.read_bytes(), type=list[Bookmark]):
                if (bookmark.channels, bookmark.model_samples) == (estimator.channels, estimator.samples):
                    self.bookmark = bookmark
        return estimator

    def replay(self, estimator: OnlineEstimator, end: int) -> int:
        """Give the loaded model the stored samples that came after it was saved, up to `end`. Returns their number."""
        before = estimator.samples
        if self.bookmark and (place := self.bookmark.device_samples) < end:
            with contextlib.suppress(EdgewiseError), open_store(self._path.parent) as store:
                for raw in store.history().raw(since=place):
                    if raw.channels != estimator.channels:
                        break
                    if raw.first_sample > place or (raw.gap and raw.first_sample == place):
                        estimator.gap()
                    estimator.update(raw.samples[max(0, place - raw.first_sample) :])
                    place = raw.end_sample
        estimator.take_events()  # They are in the store already.
        return estimator.samples - before

    def due(self, estimator: OnlineEstimator, stored_from: int) -> bool:
        """While all samples are stored for a replay, from `stored_from` on, it waits until they outweigh it."""
        waited, unsaved = time.monotonic() - self._since, estimator.samples - self._saved_samples
        wait = (60 * self._minutes if self._minutes else INTERVAL) * (self._shares[0] if self._shares else 1)
        if not unsaved or waited < wait:
            return False
        if self._minutes:
            return True
        mark = None if self._shares else self.bookmark
        if mark and mark.channels == estimator.channels and stored_from <= mark.device_samples:
            stored = _STORED_VALUE_BYTES * unsaved * len(estimator.channels)
            return stored >= self._size and self._is_affordable(waited)
        return self._is_affordable(waited)

    def _is_affordable(self, waited: float) -> bool:
        return waited >= DAY * self._size / CHECKPOINT_BYTES_A_DAY

    def save(self, estimator: OnlineEstimator, bookmark: Bookmark, *, whole: bool) -> None:
        """Unless `whole`, only the model's durable core is written. A failure leaves the last checkpoint in place."""
        if estimator.samples == self._saved_samples and not (whole and self._saved_core):
            return
        try:
            with replacing(self._bookmarks) as file:  # With both, it fits whichever model a crash leaves.
                make_private(Path(file.name))
                file.write(msgspec.json.encode([*filter(None, [self.bookmark]), bookmark]))
            with replacing(self._path) as file:
                make_private(Path(file.name))
                estimator.save(file, whole)
            self._saved_samples, self._size = estimator.samples, self._path.stat().st_size
            self.bookmark, self.problem, self._saved_core = bookmark, None, not whole
        except OSError as error:
            if whole:  # There may be room for the core.
                self.save(estimator, bookmark, whole=False)
                return
            if not self.problem:
                log.warning("Cannot write %s: %s. The model lives on in memory.", self._path, error.strerror)
            self.problem = f"Cannot save the model in {self._path}: {error.strerror}. Check the disk's free space."
        self._since = time.monotonic()
        del self._shares[:1]
