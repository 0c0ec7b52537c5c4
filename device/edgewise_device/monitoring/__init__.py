"""Alerts on single channels, from their values and prediction errors."""
