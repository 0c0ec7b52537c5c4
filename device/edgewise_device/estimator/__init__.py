"""The online estimators. Importing this package does not import Numba."""
