"""From raw samples to standardised stretches at each pace."""
