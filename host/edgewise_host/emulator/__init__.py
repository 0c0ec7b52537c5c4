"""A stand-in for a sensor: simulated or recorded samples, printed as real boards print them, faults included."""
