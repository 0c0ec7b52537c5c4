"""Has a channel's prediction error grown? Page's CUSUM of the squared error, tuned to a doubling.

For Gaussian errors this is the likelihood ratio test. Other channels get their own slack and limit, from how their
squared errors scatter and how high their evidence tends to run, so that heavy tails cost time and not false alerts.
"""

import math

import numpy as np

from edgewise_device.compiled import kernel
from edgewise_device.monitoring.habits import EPISODE, TRUST_SAMPLES, close, grows_into_news

LIMIT = 11.0  # The log likelihood ratio at which to alert.
CAP = 16.0  # No sample counts as more than this many usual squared errors.
HEADROOM = 5.0  # Evidence can gain this much at once ...
RISE = 0.3  # ... and then this much a sample, so a few wild errors are no change.
FIRST_SAMPLES = 192  # These only teach.
MEMORY = 4096
TAIL_MEMORY = 32768
TAIL_DOUBT = 2000.0  # Added to the sum of evidence, so that a short record cannot raise the limit by chance.
STRETCH_GROWTH = 1.02  # The limit rises no faster than this, or a near miss would hide the change behind it.
BIAS_SAMPLES = 64  # Errors count from their mean over this many, which drift moves.
LATELY_SAMPLES = 256
QUIETER = 0.6  # Errors that have lately been this share of the usual start a new normal ...
LONGEST_EPISODE = 768  # ... as do larger ones that have lasted this long.

_NORMAL = np.dtype([(name, np.float64) for name in ("count", "square", "doubling", "scatter")])
"""The mean squared error, and in that unit: what a doubling would add to the capped square, and its variance."""
ERRORS = np.dtype(
    [("learned", _NORMAL), ("trusted", _NORMAL), ("episode", EPISODE)]
    + [
        (name, np.float64) for name in ("usual", "slack", "weight", "stretch", "limit")
    ]  # The test, as `trusted` sets it.
    + [(name, np.float64) for name in ("evidence", "ceiling", "evidence_sum", "evidence_squares")]
    + [(name, np.float64) for name in ("bias", "lately", "run", "run_squares")]  # The run is since evidence was 0.
)


@kernel
def errors_grew(watch: np.void, sample: int, error: float, floor: float) -> bool:
    """Take one error. The usual squared error counts as at least `floor`."""
    learned, episode = watch["learned"], watch["episode"]
    error -= watch["bias"]
    square, largest = error * error, CAP * max(watch["usual"], watch["lately"])
    watch["run"] += 1
    watch["run_squares"] += square
    if square > largest > 0:
        square, error = largest, math.copysign(math.sqrt(largest), error)
    watch["bias"] += error / BIAS_SAMPLES
    watch["lately"] += (square - watch["lately"]) / LATELY_SAMPLES
    ratio = min(square / (watch["usual"] + 1e-300), CAP)

    watch["ceiling"] = min(watch["ceiling"] + RISE, watch["evidence"] + HEADROOM)
    evidence = watch["evidence"] + watch["weight"] * (ratio - 1 - watch["slack"])
    evidence = watch["evidence"] = min(max(evidence, 0.0), watch["ceiling"])
    if evidence > watch["limit"] or episode["size"] > 0:
        news = grows_into_news(episode, sample, evidence)
        lasting = sample - episode["start"] > LONGEST_EPISODE
        if lasting or evidence < episode["size"] - LIMIT:
            close(episode, sample)
            watch["learned"], watch["evidence"] = watch["trusted"], 0
            if lasting:
                learned["square"], learned["count"] = watch["lately"], LATELY_SAMPLES
            watch["lately"] = learned["square"]
            _trust(watch, floor)
            return False
        return news

    watch["evidence_sum"] += evidence - watch["evidence_sum"] / TAIL_MEMORY
    watch["evidence_squares"] += evidence * evidence - watch["evidence_squares"] / TAIL_MEMORY
    learned["count"] += 1
    rate = max(3 / (learned["count"] + 2), 1 / MEMORY)  # Weighs by age squared, which drops the first rough models.
    learned["square"] += (square - learned["square"]) * rate
    learned["doubling"] += (min(2 * ratio, CAP) - ratio - learned["doubling"]) * rate
    learned["scatter"] += ((ratio - 1) ** 2 - learned["scatter"]) * rate
    if learned["count"] <= LATELY_SAMPLES:
        watch["lately"] = learned["square"]
    elif watch["lately"] < QUIETER * learned["square"]:
        learned["square"], learned["count"] = watch["lately"], LATELY_SAMPLES
    watch["run"] *= evidence > 0
    watch["run_squares"] *= evidence > 0
    if int(learned["count"]) % TRUST_SAMPLES == 0 and evidence < 1:
        _trust(watch, floor)
    return False


@kernel
def _trust(watch: np.void, floor: float) -> None:
    """Set the test by what has been learned. Evidence puts this off, so a change cannot raise its own bar."""
    learned = watch["learned"]
    watch["trusted"] = learned
    watch["usual"] = max(learned["square"], floor)
    youth = FIRST_SAMPLES / learned["count"]  # A young estimate may be far too low.
    # Gaussian errors have a doubling of 1 and a scatter of 2, which gives their ratio: (square - 2 ln 2) / 4.
    watch["slack"] = (2 * math.log(2) - 1) * max(learned["doubling"], 0.5)
    scatter = max(0.93 * learned["scatter"], 2.0)  # Less one standard error.
    scatter += min(2 * (scatter - 2), 0.5)  # Rare spikes add up more often than their variance suggests.
    watch["weight"] = 1.26 * watch["slack"] / scatter if youth <= 1 else 0.0
    watch["slack"] += 2 * youth * youth
    # Independent errors give the evidence an exponential tail of scale 1. Clustered ones stretch it, and fatten it too.
    tail = watch["evidence_squares"] / (watch["evidence_sum"] + TAIL_DOUBT) / 2
    watch["stretch"] = max(min(tail * min(tail, 2.0), watch["stretch"] * STRETCH_GROWTH), 1.0)
    watch["limit"] = LIMIT * watch["stretch"] * (1 + youth)
