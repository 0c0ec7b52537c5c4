"""The service's hold on its store, through a full disk and through damage."""

import contextlib
import logging
from pathlib import Path

import msgspec

from edgewise_shared.atomic import replacing
from edgewise_shared.graph import Graph
from edgewise_shared.snapshot import Status
from edgewise_shared.store.database import DamagedStore, StoreError
from edgewise_shared.store.folder import set_store_aside
from edgewise_shared.store.writer import StoreWriter

log = logging.getLogger("edgewise.service")

_SPARE_STATUS = "totals.json"


class Journal:
    """Add records to `writer`, and commit them here."""

    def __init__(self, folder: Path, disk_mb: int) -> None:
        self._folder = folder
        self._budget = disk_mb * 1_000_000
        self.problem: str | None = None
        self._stored_graph: Graph | None = None
        self._aside: Path | None = None
        try:
            self.writer = self._open()
        except DamagedStore:
            self._start_afresh()
        self.earlier = self.writer.status
        """The totals of the runs before this one."""
        with contextlib.suppress(OSError, ValueError, msgspec.DecodeError):
            spare = msgspec.json.decode((folder / _SPARE_STATUS).read_bytes(), type=Status)
            self.earlier = max(self.earlier, spare, key=lambda status: status.samples)

    def _open(self) -> StoreWriter:
        return StoreWriter(self._folder, budget_bytes=self._budget)

    def _start_afresh(self) -> None:
        self._aside = self._aside or set_store_aside(self._folder)  # Only once, however often the disk then refuses.
        self.writer, self._stored_graph = self._open(), None
        log.warning("The store was damaged. It is kept as %s, and a new one has begun.", self._aside)
        self._aside = None

    def commit(self, status: Status, graph: Graph | None) -> None:
        """If the disk refuses, the records wait in the writer and `problem` says why."""
        try:
            try:
                self._hand_over(status, graph)
            except DamagedStore:
                old = self.writer
                old.close()
                self._start_afresh()
                self.writer.take_over(old)
                self._hand_over(status, graph)
        except StoreError as error:
            if self.problem is None:
                log.warning("%s The estimator goes on, and the newest records wait in memory.", error)
            self.problem = str(error)
        else:
            if self.problem is not None:
                log.info("The store can be written again.")
            self.problem = None

    def _hand_over(self, status: Status, graph: Graph | None) -> None:
        self.writer.commit(status, None if graph is self._stored_graph else graph)
        self._stored_graph = graph

    def back_up_totals(self) -> None:
        """Copy them out of the store, so that its loss does not set the count of samples back to zero."""
        with contextlib.suppress(OSError), replacing(self._folder / _SPARE_STATUS) as file:
            file.write(msgspec.json.encode(self.writer.status))

    def close(self) -> None:
        self.writer.close()
