"""Episodes, and when one is news: a channel that keeps doing the same thing is reported three times, not for ever."""

import math

import numpy as np

from edgewise_device.compiled import kernel

TRUST_SAMPLES = 16  # How often a watch takes what it has learned as its normal.
HABIT_SAMPLES = 32768  # The age at which an episode counts 1/e.
HABITUAL = 2.5  # This many recent episodes make a habit ...
MOST_EPISODES = 16.0
UNUSUAL = 2.0  # ... after which one must be this many times the largest of them.

EPISODE = np.dtype(
    [(name, np.float64) for name in ("start", "size", "told", "last_end", "recent_count", "recent_size")]
)
"""`size` is 0 between episodes."""


@kernel
def grows_into_news(episode: np.void, sample: int, size: float) -> bool:
    """Begin or continue an episode. True at most once in each."""
    if episode["size"] == 0:
        kept = math.exp((episode["last_end"] - sample) / HABIT_SAMPLES)
        episode["start"] = sample
        episode["recent_count"] *= kept
        episode["recent_size"] *= math.sqrt(kept)
    episode["size"] = max(episode["size"], size)
    if episode["told"] or (episode["recent_count"] > HABITUAL and size < UNUSUAL * episode["recent_size"]):
        return False
    episode["told"] = 1
    return True


@kernel
def close(episode: np.void, sample: int) -> None:
    episode["recent_count"] = min(episode["recent_count"] + 1, MOST_EPISODES)
    episode["recent_size"] = max(episode["recent_size"], episode["size"])
    episode["last_end"], episode["size"], episode["told"] = sample, 0, 0
