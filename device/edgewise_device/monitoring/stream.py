"""The two ways into compiled code: the live samples, and a model's run over the past. Python does what is rare."""

import math

import numpy as np
from numpy.typing import NDArray

from edgewise_device.compiled import lean_kernel
from edgewise_device.monitoring.model import predict
from edgewise_device.monitoring.readings import LEAP, LOOKAHEAD, SPIKES, read
from edgewise_device.monitoring.watches import RENEWAL, SUSPICION, add_jitter, prolong, weigh
from edgewise_shared.arrays import Floats, Ints

JUDGED, KNOWN, NEWS = range(3)
"""The clock: the samples that are judged, how many had to be seen for that, and whether the last one brought news."""


@lean_kernel
def judge(
    sensors: NDArray[np.void],
    models: NDArray[np.void],
    watches: NDArray[np.void],
    steps: Floats,
    clock: Ints,
    rows: Floats,
    wanted: int,
) -> int:
    """Take up to `wanted` rows, and return how many. It stops after a row that sets a sensor's or a watch's `news`.

    It also stops before a row with a leap, until the rows after it show whether that was a spike.
    `steps` holds the last two steps of each level, as [level, parity, channel].
    """
    channels, sample = len(sensors), clock[JUDGED]
    for row in range(wanted):
        leaps = news = False
        for channel in range(channels):
            leaps |= abs(rows[row, channel] - sensors[channel]["value"]) > LEAP * sensors[channel]["move"]
        if leaps and row + LOOKAHEAD >= len(rows):
            return row
        clock[JUDGED] = sample = sample + 1
        clock[KNOWN] = max(clock[KNOWN], sample + LOOKAHEAD * leaps)
        for channel in range(channels):
            sensor, value = sensors[channel], rows[row, channel]
            move = abs(value - sensor["value"])
            if leaps and move > LEAP * sensor["move"] and sensor["spacing"]:
                for ahead in range(row + 1, row + 1 + LOOKAHEAD):
                    if abs(rows[ahead, channel] - sensor["value"]) < move / 2:
                        value, watches[channel]["despiked"] = math.nan, True
                if math.isnan(value) and not abs(rows[row + 1, channel] - sensor["value"]) < move / 2:
                    sensor["spiked_at"][sensor["spikes"] % SPIKES] = sample - 1
                    sensor["spikes"] += 1
            steps[0, sample & 1, channel] = value = read(sensor, sample, value)
            news |= sensor["news"] > 0
            if models[channel]["level"]:
                add_jitter(watches[channel], value)
        top = 0
        while not sample >> top & 1 and top + 1 < len(steps):
            for channel in range(channels):
                older, newer = steps[top, 1, channel], steps[top, 0, channel]
                mean = newer if math.isnan(older) else older if math.isnan(newer) else (older + newer) / 2
                steps[top + 1, sample >> top + 1 & 1, channel] = mean
            top += 1
        excess, greatest, suspect = 0.0, 0.0, 0
        for channel in range(channels):
            model, state, level = models[channel], watches[channel], models[channel]["level"]
            if level <= top and model["inputs"]:
                for place in range(model["inputs"]):
                    model["offered"][place] = steps[level, sample >> level & 1, model["input"][place]]
                error, push = predict(model)
                share = weigh(model, state, error, push, sensors[channel]["grain"])
                if state["deviating"]:
                    state["news"] = prolong(model, state, share > RENEWAL)
                else:
                    state["news"], excess = share > 1, excess + share - SUSPICION
                    if share > greatest:
                        greatest, suspect = share, channel
                news |= state["news"]
        if excess > 1 - SUSPICION:
            watches[suspect]["news"] = news = True
        if news:
            clock[NEWS] = 1
            return row + 1
    return wanted


@lean_kernel
def rehearse(models: NDArray[np.void], watches: NDArray[np.void], steps: Floats, grain: float, result: Floats) -> None:
    """Run the first model and watch over `steps`, as [input, step]. That fills their past and raises the bars.

    `result` gets two rows, both scaled: the errors, and the course that the model took the channel to have.
    """
    model = models[0]
    for column in range(steps.shape[1]):
        for place in range(len(steps)):
            model["offered"][place] = steps[place, column]
        error, push = predict(model)
        weigh(model, watches[0], error, push, grain)
        result[0, column], result[1, column] = error, model["held"][0]
