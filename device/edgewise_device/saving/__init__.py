"""An estimator's state as a file, in the present format and the one before."""
