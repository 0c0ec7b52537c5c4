"""The host side: recordings, pulling, the time-varying solver, the emulator and reports."""
