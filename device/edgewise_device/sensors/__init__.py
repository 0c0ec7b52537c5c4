"""From the bytes of a sensor to blocks of samples."""
