"""The kernel, its dictionary, and the columns that a model is built from."""
