"""Hidden common causes, such as a sagging supply: something that is not measured moves three or more channels at once.

It shows as one factor in what is new in those channels. The factor's news, passed through the first-order lag that
leaves the channels smoothest, estimates the cause itself. Each member's model may then use the cause's past, so that it
has no need of the other members as stand-ins.
"""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from edgewise_device.compiled import kernel
from edgewise_device.estimator.signal.relations import correlations
from edgewise_shared.arrays import Flags, Floats, Singles

MAX_CAUSES = 4  # At one level.
SHARED = 0.07  # The correlation that each two of three channels must keep, given the third. A chain keeps none.
GRIP = 0.6  # The share of that which is enough for a cause that is known already.
LOADING = 0.2  # The correlation with the factor that makes a channel a member.
_POLES = np.r_[0, np.exp(-(0.5 ** np.arange(-1, 8, 0.25)))]


def cause_type(channels: int) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("loadings", np.float32, (channels,)),  # in standard units; 0 for all but its members
            ("weights", np.float32, (2, channels)),  # that give its news, from this step and the one before
            ("pole", np.float32),
            ("seeds", np.int32, (3,)),  # the members that show it best
        ]
    )


def triangles(linked: Flags) -> list[tuple[int, int, int]]:
    """A triangle for each edge of an undirected graph that lies in one."""
    edges = np.argwhere(np.triu(linked & (linked.astype(np.float32) @ linked > 0))).tolist()
    return [(one, other, int(np.argmax(linked[one] & linked[other]))) for one, other in edges]


def find_causes(standard: Singles, moving: Flags, suspects: Iterable[Sequence[int]], causes: NDArray[np.void]) -> None:
    """Estimate anew the known `causes` that still show, and add those that the trios of `suspects` show."""
    values = standard.astype(float)
    values -= values.mean(axis=1, keepdims=True)
    past, present = values[:, :-1], values[:, 1:]
    carried = np.linalg.solve(past @ past.T + 1e-6 * past.shape[1] * np.eye(len(past)), past @ present.T).T
    news = present - carried @ past
    spread = 1.25 * np.abs(news).mean(axis=1) + 1e-12
    related = correlations(((news / spread[:, None]).clip(-5, 5) * moving[:, None]).astype(np.float32))
    chance = 4 / np.sqrt(news.shape[1])
    trios = [(seeds, GRIP) for seeds in causes["seeds"][causes["loadings"].any(axis=1)].tolist()]
    trios += [(seeds, 1.0) for seeds in suspects]
    found: list[Floats] = []
    while trios and len(found) < MAX_CAUSES:
        sizes = [_shared(related, seeds) / share for seeds, share in trios]
        if max(sizes) < max(SHARED, chance):
            break
        found.append(_loadings(related, trios.pop(int(np.argmax(sizes)))[0], max(LOADING, chance)))
        related -= np.outer(found[-1], found[-1])
    causes[:] = 0
    if found:
        loadings = np.array(found)
        weighted = loadings / np.maximum(1 - (loadings**2).sum(axis=0), 0.01)
        weights = np.linalg.solve(weighted @ loadings.T + 1e-9 * np.eye(len(found)), weighted) / spread
        for cause, loading, weight in zip(causes, loadings, weights, strict=False):
            cause["loadings"], cause["weights"] = loading * spread, (weight, -weight @ carried)
            cause["seeds"] = np.argsort(-np.abs(loading))[:3]
            cause["pole"] = _best_pole(np.diff(present[loading != 0]), weight @ news, (loading * spread)[loading != 0])


def shared_parts(standard: Singles, breaks: Flags, causes: NDArray[np.void]) -> Singles | float:
    """What the causes add to each channel. `breaks` marks the steps that do not follow the one before."""
    causes = causes[causes["loadings"].any(axis=1)]
    if len(causes):
        news = causes["weights"][:, 0] @ standard
        news[:, 1:] += causes["weights"][:, 1] @ standard[:, :-1]
        news = (news - news[:, 1:].mean(axis=1, keepdims=True)) * ~breaks
        news[:, 0] = 0
        sizes = [_lagged(line.astype(float), float(pole)) for line, pole in zip(news, causes["pole"], strict=True)]
        parts: Singles = causes["loadings"].T @ np.array(sizes, np.float32)
        return parts
    return 0.0


def groups(causes: NDArray[np.void]) -> list[list[int]]:
    """The members of each cause. Causes that share most of their members, as at two levels, count as one."""
    merged: list[set[int]] = []
    for loadings in causes["loadings"].reshape(causes.size, -1):
        if members := set(np.flatnonzero(loadings).tolist()):
            same = [group for group in merged if 2 * len(group & members) > min(len(group), len(members))]
            merged = [*(group for group in merged if group not in same), members.union(*same)]
    return sorted(map(sorted, merged))


def _shared(related: Floats, trio: Sequence[int]) -> float:
    """The least partial correlation in a trio, or 0 if one factor cannot explain it."""
    opposite = np.array([related[pair] for pair in itertools.combinations(trio, 2)])
    sizes = np.abs(opposite).clip(0, 0.999)
    second, third = np.roll(sizes, 1), np.roll(sizes, 2)
    return float(((sizes - second * third) / np.sqrt((1 - second**2) * (1 - third**2))).min() * (opposite.prod() > 0))


def _loadings(related: Floats, seeds: Sequence[int], least: float) -> Floats:
    """Fit the correlations between different channels, starting from three."""
    between, loadings = related - np.diag(related.diagonal()), np.zeros(len(related))
    for one, other, third in itertools.permutations(seeds):
        loadings[one] = np.sqrt(between[one, other] * between[one, third] / between[other, third])
    loadings *= np.sign(between[seeds[0]] + (np.arange(len(related)) == seeds[0]))
    for _ in range(20):
        weighted = loadings / np.maximum(1 - loadings**2, 0.05)
        fitted = (between @ weighted / (weighted @ loadings - weighted * loadings + 1e-12)).clip(-1, 1)
        loadings = (loadings + fitted) / 2 * (np.abs(fitted) > least)
    return loadings


def _best_pole(changes: Floats, news: Floats, loadings: Floats) -> float:
    taken = np.diff([_lagged(news, pole) for pole in _POLES])
    left = (changes**2).sum(axis=1) - 2 * taken @ changes.T * loadings + np.outer((taken**2).sum(axis=1), loadings**2)
    return float(_POLES[np.log(np.maximum(left, 1e-30)).sum(axis=1).argmin()])


@kernel
def _lagged(news: Floats, pole: float) -> Floats:
    out, value = np.empty(len(news)), 0.0
    for step in range(len(news)):
        out[step] = value = pole * value + news[step]
    return out
