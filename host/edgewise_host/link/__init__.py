"""The host's end of the link: asking a device, and pulling its records into an archive."""
