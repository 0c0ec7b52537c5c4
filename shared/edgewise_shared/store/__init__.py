"""The device's store and the host's archive: SQLite files with one schema."""
