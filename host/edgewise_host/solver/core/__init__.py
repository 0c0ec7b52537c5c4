"""The optimisation problem and its two solvers. Nothing here knows of channels, samples or files."""
