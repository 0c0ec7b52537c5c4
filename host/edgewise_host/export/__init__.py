"""Graphs, events and incidents, in the formats that other programs read."""
