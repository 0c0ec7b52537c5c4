"""Incidents and channel events, from each channel's readings and from its errors given its sources."""
