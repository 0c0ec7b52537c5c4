"""The estimator's state on disk, written rarely enough for an SD card."""

import itertools
import logging
import time
from pathlib import Path

from edgewise_device.estimator.online import OnlineEstimator
from edgewise_shared.atomic import replacing
from edgewise_shared.errors import EdgewiseError

log = logging.getLogger("edgewise.service")

FILE_NAME = "checkpoint"
BYTES_PER_DAY = 100e6
SHORTEST_INTERVAL = 600.0
# A young model has most to lose, so its first checkpoints come after these shares of the interval.
_EARLY_SHARES = (1 / 256, 1 / 32, 1 / 4)


def default_interval(size: int) -> float:
    """Seconds between checkpoints of `size` bytes."""
    return max(SHORTEST_INTERVAL, 86400 * size / BYTES_PER_DAY)


class Checkpoint:
    def __init__(self, folder: Path, minutes: float | None = None) -> None:
        self._path = folder / FILE_NAME
        self._minutes = minutes
        self.begin_model()

    def begin_model(self) -> None:
        self._saved_samples = 0
        self._size = 0
        self._shares = list(_EARLY_SHARES)
        self._since = time.monotonic()

    def load(self) -> OnlineEstimator | None:
        """The saved estimator, if any. One that cannot be read is set aside, and the error says where."""
        try:
            with self._path.open("rb") as file:
                estimator = OnlineEstimator.load(file)
        except FileNotFoundError:
            return None
        except (EdgewiseError, OSError) as error:
            log.warning("Cannot use %s: %s", self._path, error)
            names = (self._path.with_name(f"{FILE_NAME}.damaged-{number}") for number in itertools.count(1))
            aside = self._path.rename(next(name for name in names if not name.exists()))
            raise EdgewiseError(f"the checkpoint could not be read, and is kept as {aside.name}") from error
        self._saved_samples, self._size, self._shares = estimator.samples, self._path.stat().st_size, []
        return estimator

    def due(self, estimator: OnlineEstimator) -> bool:
        interval = 60 * self._minutes if self._minutes else default_interval(self._size or estimator.memory_bytes)
        wait = interval * self._shares[0] if self._shares else interval
        return estimator.samples != self._saved_samples and time.monotonic() - self._since >= wait

    def save(self, estimator: OnlineEstimator) -> None:
        """Write it, unless it has taken in nothing since the last time. A failure leaves the last one in place."""
        if estimator.samples == self._saved_samples:
            return
        try:
            with replacing(self._path) as file:
                estimator.save(file)
            self._saved_samples, self._size = estimator.samples, self._path.stat().st_size
        except OSError as error:
            log.warning("Cannot write %s: %s. The model lives on in memory.", self._path, error.strerror)
        self._since = time.monotonic()
        del self._shares[:1]
