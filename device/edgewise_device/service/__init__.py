"""The long-running service: sensor -> backlog -> estimator -> snapshots -> store. Importing it does not load Numba."""
