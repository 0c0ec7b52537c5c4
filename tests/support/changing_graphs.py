"""Graphs that change over time, and signals that are smooth on them. Graphs are windows x nodes x nodes."""

import numpy as np


def waypoint_graphs(nodes, windows, seed, speed=0.02, degree=4):
    """Nodes walk towards random waypoints in the unit square, and the closest pairs are joined."""
    random = np.random.default_rng(seed)
    places, goals = random.random((2, nodes, 2))
    graphs = np.empty((windows, nodes, nodes))
    for graph in graphs:
        apart = np.linalg.norm(places[:, None] - places, axis=2) + np.diag(np.full(nodes, np.inf))
        reach = np.partition(apart.ravel(), nodes * degree)[nodes * degree]
        graph[:] = np.exp(-((apart / reach) ** 2)) * (apart < reach)
        left = np.linalg.norm(goals - places, axis=1, keepdims=True)
        places += (goals - places) * np.minimum(speed / left, 1)
        goals = np.where(left <= speed, random.random((nodes, 2)), goals)
    return graphs


def switching_graphs(nodes, windows, seed, regimes=4, degree=4):
    """Unrelated random graphs, each lasting an equal share of the windows."""
    random = np.random.default_rng(seed)
    upper = np.triu(random.random((regimes, nodes, nodes)) < degree / (nodes - 1), 1)
    upper = upper * random.uniform(0.5, 1, upper.shape)
    return (upper + upper.transpose(0, 2, 1))[np.arange(windows) * regimes // windows]


def precision(graph, floor=0.1):
    """The graph's Laplacian plus `floor` on the diagonal."""
    return np.diag(graph.sum(1) + floor) - graph


def smooth_signals(graphs, window, seed, floor=0.1):
    """`window` independent Gaussian samples for each graph, with its `precision`."""
    random = np.random.default_rng(seed)
    factors = (np.linalg.cholesky(precision(graph, floor)) for graph in graphs)
    return np.vstack([np.linalg.solve(factor.T, random.normal(size=(len(factor), window))).T for factor in factors])


def average_precision(scores, graphs):
    """The mean over windows, for scores as windows x all pairs. Ties count against the scores."""
    truths = graphs[:, *np.triu_indices(graphs.shape[1], 1)] > 0
    hits = np.take_along_axis(truths, np.lexsort((truths, -scores)), 1)
    return float(np.mean((hits.cumsum(1) / np.arange(1, hits.shape[1] + 1) * hits).sum(1) / hits.sum(1)))
