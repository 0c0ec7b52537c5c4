"""Ranks all pairs by how they move together at the same instant, given all other channels."""

import numpy as np

from edgewise_shared.arrays import Floats, Singles

VALUE_STEPS = 300
"""Where sensor noise swamps what is new, the values still move together. They count for at most this many steps."""


def relatedness(values: Singles, news: Singles) -> Floats:
    """A log-likelihood ratio for each pair, from the channels' values and from what is new in them."""
    steps = values.shape[1]
    values = values - values.mean(axis=1, keepdims=True)
    news = np.tanh(news / (np.abs(news).mean(axis=1, keepdims=True) + 1e-30))  # No few leaps decide.
    related: Floats = (steps * partial(news) ** 2 + min(steps, VALUE_STEPS) * partial(values) ** 2) / 2
    np.fill_diagonal(related, 0)
    return related


def correlations(rows: Singles) -> Floats:
    products = (rows @ rows.T).astype(float)
    norms = np.sqrt(products.diagonal()) + 1e-30
    related: Floats = products / np.outer(norms, norms)
    return related


def partial(rows: Singles) -> Floats:
    precision = np.linalg.inv(correlations(rows) + 1e-3 * np.eye(len(rows)))
    given_all: Floats = -precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    return given_all
