"""A ranking of all pairs for same-instant dependence, linked or not.

A node tests only its few likeliest partners. Partial correlation given all other channels ranks every pair alike.
"""

import numpy as np

from edgewise_device.estimator.history import LINEAR, STREAMS
from edgewise_device.estimator.nodes import INSTANT, Nodes
from edgewise_device.estimator.stream import Stream
from edgewise_shared.arrays import Floats, Singles

PIECE = 1024
LEVEL_SAMPLES = 300
"""Where sensor noise swamps the one-step errors, the values still move together. Being slow, they count for at most
this many samples."""
LINK_SHARE = 0.25
"""A decided link ranks by at least this share of its score, since correlation misses a nonlinear one."""


def instant_evidence(stream: Stream, nodes: Nodes) -> Singles:
    history, channels, end = stream.history, len(nodes.state), stream.position("learned")
    errors, values, count = np.zeros((channels, channels)), np.zeros((channels, channels)), 0.0
    for start in range(stream.window_begin(), end, PIECE):
        piece = slice(start, min(start + PIECE, end))
        weighted = history.errors[:, piece] * np.sqrt(history.weights[:, piece])
        linear = history.streams[LINEAR:-1:STREAMS, piece].astype(float)
        weight = np.exp(-stream.forgetting * (end - piece.stop))
        errors += weight * (weighted @ weighted.T)
        values += weight * (linear @ linear.T)
        count += weight * (piece.stop - start)
    evidence = (count * _partial(errors) ** 2 + min(count, LEVEL_SAMPLES) * _partial(values) ** 2) / 2
    decided = LINK_SHARE * nodes.pairs["score"][:, INSTANT] * nodes.pairs["linked"][:, INSTANT]
    evidence = np.maximum(evidence, np.maximum(decided, decided.T)) * nodes.allowed[:, INSTANT]
    ranked: Singles = evidence.astype(np.float32)
    return ranked


def _partial(products: Floats) -> Floats:
    norms = np.sqrt(products.diagonal()) + 1e-150
    precision = np.linalg.inv(products / np.outer(norms, norms) + 1e-3 * np.eye(len(norms)))
    partial: Floats = precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    return partial
