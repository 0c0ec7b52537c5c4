"""The function behind `edgewise report`."""

from pathlib import Path
from typing import Any

from edgewise_host.output import progress
from edgewise_host.period import ALWAYS, Period
from edgewise_host.recordings import RecordingOptions, open_recording
from edgewise_host.report.archive import read_archive
from edgewise_host.report.recording import read_recording
from edgewise_host.report.stretch import Stretch
from edgewise_shared.errors import EdgewiseError, SettingError
from edgewise_shared.store.reader import is_store, open_store

_AS_SAVED = RecordingOptions()


def make_report(
    source: Path,
    *,
    device: str | None = None,
    period: Period = ALWAYS,
    recording: RecordingOptions = _AS_SAVED,
    **estimator: Any,
) -> bytes:
    """The page for an archive, a state folder or a recording.

    `device` and `period` choose within an archive. `recording` and the estimator's settings apply to a recording.
    """
    notes: list[str] = []
    if is_store(source):
        if estimator or recording != _AS_SAVED:
            raise SettingError(f"{source} already holds graphs. Leave out the options for learning from a file.")
        stretches = _from_archive(source, device, period, notes)
    else:
        if device is not None or period != ALWAYS:
            raise SettingError(f"{source} is no archive. Leave out --device, --since and --until.")
        with open_recording(source, recording) as opened:
            stretches = [read_recording(opened, **estimator)]

    from edgewise_host.report.page import render_page  # It loads the solver, which a bad request need not wait for.

    return render_page("standard input" if str(source) == "-" else source.resolve().name, stretches, notes)


def _from_archive(archive: Path, device: str | None, period: Period, notes: list[str]) -> list[Stretch]:
    with open_store(archive) as store, progress(f"Reading {archive}"):
        stretches, left_out = read_archive(store.histories() if device is None else [store.history(device)], period)
    if not stretches:
        raise EdgewiseError(f"{archive} has no snapshot to report on. {period.advice}")
    if left_out:
        notes.append(
            f"{left_out:,} more devices or lists of channels did not fit. Choose with --device, --since and --until."
        )
    return stretches
