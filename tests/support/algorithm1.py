"""Equations (12) to (21) of Moscu, Borsoi and Richard (EUSIPCO 2020), transcribed plainly for one node."""

import numpy as np


def kappa(a, b, sigma):
    return np.exp(-np.sum((a - b) ** 2, axis=-1) / (2 * sigma**2))


def features(y, dictionary, sigma):
    """s, and t_m for each m. Both are ordered as in the paper, and every derivative is with respect to the atom."""
    inputs = range(len(y))
    k = kappa(y, dictionary, sigma)  # (15)
    d = y - dictionary
    z = [k * d[:, m] / sigma**2 for m in inputs]  # (16)
    ell = [[k * (d[:, m1] * d[:, m2] / sigma**4 - (m1 == m2) / sigma**2) for m1 in inputs] for m2 in inputs]  # (17)
    return np.concatenate([*z, k]), [np.concatenate([*ell[m], z[m]]) for m in inputs]


def algorithm1(inputs, target, mu, eta, sigma, xi, most_atoms):
    """The last Lambda of each input, and the dictionary."""
    n = inputs.shape[1]
    dictionary, gamma, t_bar = np.empty((0, n)), np.empty(0), np.empty((n, 0, 0))
    for i, (y, y_n) in enumerate(zip(inputs, target, strict=True), 1):
        size = len(dictionary)
        if size < most_atoms and np.all(kappa(y, dictionary, sigma) <= xi):  # (12)
            dictionary, ends = np.vstack([dictionary, y]), size * np.arange(1, n + 2)
            gamma, t_bar = np.insert(gamma, ends, 0), np.insert(np.insert(t_bar, ends, 0, axis=1), ends, 0, axis=2)
        s, t = features(y, dictionary, sigma)
        for m in range(n):
            t_bar[m] = np.outer(t[m], t[m]) / i + (i - 1) / i * t_bar[m]  # (19)
        lambdas = [np.sqrt(gamma @ t_bar[m] @ gamma) for m in range(n)]
        penalty = sum(t_bar[m] @ gamma / lambdas[m] for m in range(n) if lambdas[m] > 0)
        gamma = gamma + mu * s * (y_n - s @ gamma) - mu * eta * penalty  # (21)
    return np.array(lambdas), dictionary
