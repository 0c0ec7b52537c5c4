"""The function behind `edgewise report`."""

from typing import Any

from edgewise_host.inference import follow
from edgewise_host.output import progress
from edgewise_host.period import ALWAYS, Period
from edgewise_host.recordings import Recording, RecordingOptions
from edgewise_host.report.archive import read_archive
from edgewise_host.sources import AS_SAVED, Sources, listed, open_source
from edgewise_shared.errors import EdgewiseError


def make_report(
    sources: Sources,
    *,
    device: str | None = None,
    period: Period = ALWAYS,
    recording: RecordingOptions = AS_SAVED,
    **estimator: Any,
) -> bytes:
    """The page for an archive, a state folder or recordings.

    `device` chooses within an archive. `recording` and the estimator's settings apply to a recording.
    """
    title = ", ".join("standard input" if str(path) == "-" else path.resolve().name for path in listed(sources))
    with open_source(sources, device, period, recording, estimator) as opened:
        if isinstance(opened, Recording):
            stretches, left_out = [follow(opened, **estimator)], 0
        else:
            with progress(f"Reading {title}"):
                stretches, left_out = read_archive(
                    opened.histories() if device is None else [opened.history(device)], period
                )
    if not stretches:
        raise EdgewiseError(f"{title} has no snapshot to report on. {period.advice}")
    note = f"{left_out:,} more devices or lists of channels did not fit. Choose with --device, --since and --until."

    from edgewise_host.report.page import render_page  # It loads the solver, which a bad request need not wait for.

    return render_page(title, stretches, [note] * bool(left_out))
