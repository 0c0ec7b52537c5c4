"""The whole path, from an emulated sensor to a report, with no hardware."""
