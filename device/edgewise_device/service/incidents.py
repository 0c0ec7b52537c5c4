"""The estimator's incidents as the store keeps them: by the device's count of samples, and with its clock.

The two counts differ by an offset that changes when a crash sets the model back. So each open incident remembers the
number under which it was stored.
"""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from edgewise_device.service.journal import Journal
from edgewise_shared.incidents import Incident


class IncidentLog:
    def __init__(self, journal: Journal, time_of: Callable[[int], float]) -> None:
        """`time_of` gives the time at which so many samples had come."""
        self._journal, self._time_of = journal, time_of
        self._stored = journal.writer
        self.numbers: dict[int, int] = {}
        """For each incident that the model has open, from its `sample` there to that in the store."""

    def record(self, incidents: Iterable[Incident], offset: int, channels: int) -> None:
        """`offset` is the device's count of samples less the model's."""
        for incident in incidents:
            known = incident.sample in self.numbers
            sample = self.numbers.setdefault(incident.sample, incident.sample + offset)
            if incident.end is not None:
                del self.numbers[incident.sample]
            earlier = self._stored.open_incidents.get(sample)
            if not known:
                self._journal.raw.keep_around(sample, channels)
            elif not earlier:  # It had ended before a crash set the model back.
                continue
            shift = sample - incident.sample
            traces = incident.traces if self._journal.traces.share > 0 else ()
            stamped = replace(
                incident,
                sample=sample,
                time=earlier.time if earlier else self._time_of(sample),
                traces=tuple(replace(trace, first_sample=trace.first_sample + shift) for trace in traces),
            )
            if incident.end is not None:
                end = max(sample, incident.end + offset)
                stamped = replace(stamped, end=end, end_time=self._time_of(end))
            self._stored.add_incidents([stamped])

    def resume(self, numbers: dict[int, int], replayed: Iterable[Incident], offset: int, sample: int) -> list[Incident]:
        """Go on with a saved model, which has raised some incidents again in a replay. Returns those to `record`."""
        self.numbers = dict(numbers)
        news = []
        for incident in {each.sample: each for each in replayed}.values():
            if incident.sample not in self.numbers:
                if incident.end is not None:
                    continue
                spare = self._stored.open_incidents.keys() - self.numbers.values()
                if spare:
                    self.numbers[incident.sample] = min(spare, key=lambda n: abs(n - incident.sample - offset))
            news.append(incident)
        self._close_unknown(sample, "the service was interrupted")
        return news

    def begin_model(self, sample: int) -> None:
        self.numbers = {}
        self._close_unknown(sample, "the model began anew")

    def _close_unknown(self, sample: int, why: str) -> None:
        for number in sorted(self._stored.open_incidents.keys() - self.numbers.values()):
            incident = self._stored.open_incidents[number]
            detail = f"{incident.detail.removesuffix('.')} (its end was not seen: {why})"
            self._stored.add_incidents([replace(incident, detail=detail, end=sample, end_time=self._time_of(sample))])
