"""From the user's settings to how much each level holds, how far it looks back, and when it is looked at."""

import math

from edgewise_device.estimator.settings import EstimatorSettings

LEVELS = 12  # Of the pyramid.
GLANCE = 512  # The steps between two glances at a target.
FEWEST_STEPS = 64  # That a fit needs.
READY_STEPS = 192  # That a search needs.
STEPS_PER_SOURCE = 16  # Between two reviews. With more sources to rule out, fewer steps add little.
PACE_STEPS = 768  # That a level must have before a target moves to it.
MEMORIES = 3  # With `memory` given, a fit takes in this many times as many samples.
REST = 8  # Otherwise a steady model is reviewed once in this many windows, unless a glance asks for it.
RING = (4096, 8192, 32768)  # The shortest, the longest on a device, and the longest for a recording ...
RING_VALUES = 2**19  # ... and in between, about this many values for all channels.


class Plan:
    def __init__(self, settings: EstimatorSettings, channels: int) -> None:
        self.false_link_rate, self._max_lag, self._memory = settings.false_link_rate, settings.max_lag, settings.memory
        self.never_forgets = settings.memory == 0
        wanted = RING[1] if settings.memory is None else MEMORIES * settings.memory or RING[2]
        longest = min(2 ** math.ceil(math.log2(wanted)), 2 ** int(math.log2(RING_VALUES / channels)), RING[2])
        self.ring: int = max(longest, RING[0])
        self.first_wait = max(FEWEST_STEPS, STEPS_PER_SOURCE * channels)
        # A step is no longer than the longest delay, and the memory holds enough of them.
        step = min(settings.max_lag or math.inf, MEMORIES * (settings.memory or math.inf) / (2 * PACE_STEPS))
        self.levels = 1 if settings.average else int(math.log2(min(max(step, 1), 2 ** (LEVELS - 1)))) + 1

    def window(self, level: int) -> int:
        """The most steps in a fit."""
        return min(MEMORIES * self._memory >> level, self.ring) if self._memory else self.ring

    def forgetting(self, level: int) -> float:
        return (1 << level) / self._memory if self._memory else 0.0

    def reach(self, level: int) -> int | None:
        """`max_lag` in steps."""
        return self._max_lag and self._max_lag >> level

    def next_review(self, level: int, now: int, start: int, steady: bool) -> int:
        """For a target that believes the samples from `start` on. Rounding lets targets share a stretch."""
        longest = self.window(level) * (REST if steady and not self._memory else 1)
        wait = min(max(now - start >> level, self.first_wait), longest)
        if steady and wait >= self.window(level) // 2:
            wait = min(3 * wait, longest)
        grid = 1 << wait.bit_length() - 2 + level
        return (now + (wait << level) + grid // 2) // grid * grid


def beat(samples: int) -> int:
    """The monitor hears of the graph when the count of samples is a multiple of this: often at first, then less."""
    return min(max(1 << max(samples.bit_length() - 3, 0), FEWEST_STEPS), GLANCE)
