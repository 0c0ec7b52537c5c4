"""Time-varying graphs learned from smooth signals: which channels move together, window by window."""
