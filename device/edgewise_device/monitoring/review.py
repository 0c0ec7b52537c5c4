"""A look back at an incident: did the plant follow the cause's reading, and what did the channels do meanwhile?

The cause's model, run on without its readings, gives the course that it should have taken. Each of its targets is then
predicted twice, from that course and from the readings. If the readings predict better, the change was real and the
target followed it. If the course does, only the sensor moved.
"""

import numpy as np
from numpy.typing import NDArray

from edgewise_device.estimator.signal.pyramid import Pyramid
from edgewise_device.monitoring.casebook import PLANT, SENSOR, TRACE_LENGTH, TRACES, UNKNOWN, moved
from edgewise_device.monitoring.model import OWN_TAPS, sources_of, targets_of
from edgewise_device.monitoring.past import recent
from edgewise_device.monitoring.signs import ABSENCES, DRIFTED, NEVER, NOISIER, SHIFTED, WOKE
from edgewise_device.monitoring.stream import rehearse
from edgewise_device.monitoring.watches import WATCH
from edgewise_shared.arrays import Floats

LONGEST = 512  # Steps of an incident that are looked at.
MOST_TARGETS = 12
STILL_FITS = 1.5  # Of the mean squared error, beside the usual one.
CONVINCING = 6.0  # A log-likelihood ratio.


def review(case: np.void, models: NDArray[np.void], hold: int, pyramid: Pyramid, now: int) -> None:
    """Fill in the case's origin, followers and traces, and say when to look again. `hold` is the cause's, in steps."""
    cause, level = int(case["cause"]), int(models["level"][case["cause"]])
    open_ = case["active"].any()
    ripe = case["sample"] + (max(hold, TRACE_LENGTH) << level)
    case["review_at"] = ripe if now < ripe else NEVER
    if case["kind"] not in (*ABSENCES, WOKE) and models["inputs"][cause]:
        _trace_effects(case, models, pyramid, now if open_ else case["end"])
    _keep_traces(case, pyramid, level)


class _Stretch:
    """A model's inputs from shortly before `since` up to `until`."""

    def __init__(self, model: NDArray[np.void], pyramid: Pyramid, since: int, until: int) -> None:
        self._model, level = model, int(model["level"][0])
        total, onset = pyramid.steps(level), since >> level
        steps = recent(pyramid, level, max(total - onset + 2 * OWN_TAPS, 1), model["input"][0, : model["inputs"][0]])
        first = total - steps.shape[1]
        self.lead = onset - first
        self.steps = np.ascontiguousarray(steps[:, : max(min((until >> level) + 1, onset + LONGEST) - first, 0)])
        self.times = (first + 0.5 + np.arange(self.steps.shape[1])) * 2.0**level
        self.whole = OWN_TAPS <= self.lead < self.steps.shape[1]

    def errors(self, steps: Floats) -> Floats:
        """In standard deviations."""
        return self._replay(steps)[0, self.lead :] / float(self._model["spread"][0])

    def course(self, steps: Floats) -> Floats:
        """In the sensor's units, without the channel's own readings from the onset on."""
        blind = steps.copy()
        blind[0, self.lead :] = np.nan
        course: Floats = self._replay(blind)[1]
        return course / float(self._model["per_unit"][0, 0]) + float(self._model["centre"][0, 0])

    def without(self, source: int, times: Floats, change: Floats) -> Floats:
        """The steps as they would be if that source had not had this change."""
        steps = self.steps.copy()
        steps[1 + sources_of(self._model[0]).tolist().index(source)] -= np.interp(self.times, times, change)
        return steps

    def _replay(self, steps: Floats) -> Floats:
        model, result = self._model.copy(), np.empty((2, steps.shape[1]))
        model["patience"][0, 0] = NEVER
        rehearse(model, np.zeros(1, WATCH), steps, 0.0, result)
        return result


def _trace_effects(case: np.void, models: NDArray[np.void], pyramid: Pyramid, until: int) -> None:
    cause = int(case["cause"])
    own = _Stretch(models[cause : cause + 1], pyramid, case["since"], until)
    if not own.whole:
        return
    astray = np.nan_to_num(own.steps[0] - own.course(own.steps))
    if case["kind"] in (SHIFTED, DRIFTED):
        _measure(case, own.steps[0, own.lead :], astray[own.lead :])
    part = _faulty_part(astray, own.lead, case["kind"])
    effects, seen, verdict = [(cause, own.times, astray)], {cause}, 0.0
    followed, fits = np.zeros(len(models), bool), True
    for source, times, change in effects:
        for target in targets_of(models, source).tolist():
            if target in seen or len(seen) > MOST_TARGETS:
                continue
            seen.add(target)
            stretch = _Stretch(models[target : target + 1], pyramid, case["since"], until)
            if not stretch.whole:
                continue
            read, spared = stretch.steps, stretch.without(source, times, change)
            if_false, if_real = stretch.errors(spared) ** 2, stretch.errors(read) ** 2
            if source == cause:
                if_false = min(if_false, stretch.errors(stretch.without(source, times, part)) ** 2, key=np.nansum)
            real = float(np.nansum(if_false - if_real)) / 2
            fits &= source != cause or float(np.nansum(if_false)) < STILL_FITS * len(if_false)
            verdict += real * (source == cause)
            if real > CONVINCING:
                followed[target] = True
                effects.append((target, stretch.times, np.nan_to_num(stretch.course(read) - stretch.course(spared))))
    if case["sources"][targets_of(models, cause)].any():  # A controller follows a wrong reading, and hides a real load.
        verdict = 0
    case["origin"] = PLANT if verdict > CONVINCING else SENSOR if verdict < -CONVINCING and fits else UNKNOWN
    case["followed"] = followed & (case["origin"] != SENSOR)


def _faulty_part(astray: Floats, onset: int, kind: int) -> Floats:
    """The course also lacks the plant's own upsets, which targets do follow. A sensor adds only jitter, or a line."""
    part, steps = np.zeros_like(astray), np.arange(len(astray) - onset)
    if kind == NOISIER:
        part[1:-1] = -np.diff(astray, 2) / 3
    elif len(steps) > 1:
        part[onset:] = np.polyval(np.polyfit(steps, astray[onset:], 1), steps)
    return part


def _measure(case: np.void, readings: Floats, astray: Floats) -> None:
    """An incident is raised early in a change, so its size is better known now."""
    late = slice(len(readings) // 2, None)
    if not np.isfinite(readings[late]).any():
        return
    reading, direction = np.nanmean(readings[late]), np.sign(case["after"] - case["before"])
    if case["kind"] == DRIFTED and astray[late].mean() * direction > 0:
        case["before"], case["after"] = reading - astray[late].mean(), reading
    elif case["kind"] == SHIFTED and (reading - case["after"]) * direction > 0:
        case["after"] = reading


def _keep_traces(case: np.void, pyramid: Pyramid, level: int) -> None:
    """From a third of a trace before the onset, in steps long enough to reach the moment at which it was raised."""
    level = max(level, (int(case["sample"] - case["since"]) // (TRACE_LENGTH // 2)).bit_length())
    level = min(level, pyramid.levels - 1)
    total = pyramid.steps(level)
    wanted = max((case["since"] >> level) - TRACE_LENGTH // 3, 0)
    channels = list(dict.fromkeys(moved(case)[: TRACES - 1] + np.flatnonzero(case["sources"]).tolist() + moved(case)))
    steps = recent(pyramid, level, max(total - wanted, 1), np.array(channels[:TRACES]))
    if total - steps.shape[1] > wanted:  # The ring has moved on: what was kept before stays.
        return
    traces = steps[:, :TRACE_LENGTH]
    case["trace_first"], case["trace_step"], case["trace_length"] = wanted << level, 1 << level, traces.shape[1]
    case["traced"] = (channels + [-1] * TRACES)[:TRACES]
    case["traces"][: len(traces), : traces.shape[1]] = traces
