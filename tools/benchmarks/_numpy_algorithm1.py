"""The yardstick: Algorithm 1 of Moscu, Borsoi and Richard (2020) in NumPy, vectorised over nodes, inputs and atoms."""

import numpy as np


def derivative_norms(samples, settings):
    """Lambda as [node][input] after the last sample. The only Python loop is the one over the samples."""
    nodes, inputs, width = samples.shape[1], samples.shape[1] - 1, settings.kernel_width
    size, identity = nodes * settings.atoms, np.eye(inputs)[:, :, None]
    others = np.array([np.delete(np.arange(nodes), node) for node in range(nodes)])
    atoms, counts = np.full((nodes, inputs, settings.atoms), 1e9), np.zeros(nodes, int)  # Unused atoms are far away.
    coefficients = np.zeros((nodes, size))
    gram_sums, products = np.zeros((2, nodes, inputs, size, size))  # A sum saves (19) a pass over the matrices.

    def kernel(points):
        offsets = (points[:, :, None] - atoms) / width
        return offsets, np.exp(-0.5 * (offsets**2).sum(axis=1, keepdims=True))

    for count, sample in enumerate(samples, 1):
        points = sample[others]
        offsets, k = kernel(points)
        admitted = (counts < settings.atoms) & (k.max(axis=(1, 2)) <= settings.coherence)
        if admitted.any():
            atoms[admitted, :, counts[admitted]] = points[admitted]
            counts += admitted
            offsets, k = kernel(points)
        z = k * offsets / width
        ell = k[:, None] * (offsets[:, :, None] * offsets[:, None] - identity) / width**2
        s = np.concatenate([z, k], axis=1).reshape(nodes, size)
        t = np.concatenate([ell, z[:, :, None]], axis=2).reshape(nodes, inputs, size)
        gram_sums += np.einsum("nmi,nmj->nmij", t, t, out=products)
        pulls = (gram_sums.reshape(nodes, -1, size) @ coefficients[:, :, None]).reshape(t.shape) / count
        norms = np.sqrt(np.maximum(np.einsum("nmi,ni->nm", pulls, coefficients), 0))
        penalty = (pulls / np.where(norms > 0, norms, np.inf)[:, :, None]).sum(axis=1)
        errors = sample - np.einsum("ni,ni->n", s, coefficients)
        coefficients += settings.step_size * (errors[:, None] * s - settings.sparsity * penalty)
    return norms
