"""Several recordings as trials of one system."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from edgewise_host.recordings.options import RecordingOptions, period_text
from edgewise_host.recordings.recording import ON_CHANGE, Recording
from edgewise_shared.samples import Block


def join_trials(
    sources: Sequence[Any], options: RecordingOptions, open_one: Callable[[Any, RecordingOptions], Recording]
) -> Recording:
    """One after the other, with a gap at each joint. All are checked first, and only one is open at a time."""
    first = open_one(sources[0], options)
    if len(sources) == 1:
        return first
    if set(first.filled.values()) == {ON_CHANGE}:  # Each trial would choose a grid of its own.
        options = dataclasses.replace(options, period_s=first.period_s)
    with contextlib.ExitStack() as resources:
        kept = {0: resources.enter_context(first)}
        for number, source in enumerate(sources[1:], 1):
            trial = resources.enter_context(open_one(source, options))
            _check_alike(first, trial)
            if trial.share_read is None:  # A pipe cannot be opened again.
                kept[number] = trial
            else:
                trial.resources.close()
                trial.source = iter(())
        joined = dataclasses.replace(first, notes={}, set_aside=dict(first.set_aside), resources=resources.pop_all())
    joined.name, joined.form = f"{first.name} and {len(sources) - 1} more", f"{len(sources)} trials, {first.form}"
    joined.clock = type(first.clock)()

    def blocks() -> Iterator[Block]:
        for number, source in enumerate(sources):
            trial = kept.get(number) or joined.resources.enter_context(open_one(source, options))
            order, joint = [trial.channels.index(name) for name in joined.channels], joined.samples > 0
            joined.calendar, trial.if_empty = trial.calendar, None
            joined.share_read = lambda done=number, share=trial.share_read: (done + (share or float)()) / len(sources)
            for block in trial.blocks():
                samples = block.samples.take(order, axis=1)
                yield Block(joined.channels, samples, block.gap or joint, block.lost, block.times)
                joint = False
            joined.notes |= {f"{number} {topic}": f"{trial.name}: {note}" for topic, note in trial.notes.items()}
            joined.set_aside |= trial.set_aside
            joined.period_s = first.period_s if trial.period_s and joined.period_s else None

    joined.source, joined.share_read = blocks(), lambda: 0.0
    return joined


def _check_alike(first: Recording, trial: Recording) -> None:
    if odd := set(first.channels) ^ set(trial.channels):
        raise trial.refusal(
            f"has other channels than {first.name}: only one of them has {min(odd)!r}. "
            "Several files are trials, and need the same. Choose them with --pick or --names, or export one file."
        )
    if first.period_s and trial.period_s and abs(trial.period_s / first.period_s - 1) > 0.1:
        raise trial.refusal(
            f"has a sample every {period_text(trial.period_s)}, but {first.name} every {period_text(first.period_s)}. "
            "Give --period to put both on one grid."
        )
