"""From the user's false-link rate to the scores, all of the form -log p, that a term or a link must reach."""

import math
from typing import NamedTuple

TESTS_PER_LAG = 14.0
"""How many independent tests the shapes tried for one input are worth, over the looks that it gets. Set by
simulation, with room for tails that are a little heavier than the tests assume."""
PATIENCE = 6.0
"""What a score needs on top when it is looked at again and again."""


class Thresholds(NamedTuple):
    appear: float
    """For a link to be reported."""
    announce: float
    """For its appearance to be an event. Events are judged at every look, and a graph only at the last."""
    vanish: float
    """Below this a reported link is dropped."""
    enter: float
    """For a new source to join a model, on probation if it is not yet reported."""
    refine: float
    """For a further term of sources that the model has."""
    pairing: float
    """What a product of two new sources needs on top."""
    grip: float
    """Scales the bar of the test for indirect links, for a link that is already reported."""


def thresholds(channels: int, max_lag: int, false_link_rate: float, looks: float) -> Thresholds:
    """`looks` counts the independent stretches that a forgetting estimator has judged; 0 if it never forgets."""
    appear = math.log(max(channels * (channels - 1), 1) * (max_lag + 1) * TESTS_PER_LAG / false_link_rate)
    # Each new stretch is a new chance for a false link, so the bar rises until one is rare.
    patience = min(3 * math.log1p(2 * looks), PATIENCE)
    return Thresholds(
        appear=appear + patience,
        announce=appear + PATIENCE,
        vanish=max(appear - 1 - 2 * patience, 3.0),
        enter=appear + patience - 2,
        refine=math.log(max_lag) + 4,
        pairing=math.log(channels * max_lag),
        grip=0.8 - patience / 20,
    )
