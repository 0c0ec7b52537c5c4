"""An archive's graphs and events, in the formats that other programs read."""
