"""Runs when the board starts. Set the channels and the rate here."""

import edgewise_node

PINS = (("a0", 26), ("a1", 27), ("a2", 28))  # The name and GPIO number of each channel. These are a Pico's ADC pins.
RATE = 100  # Samples a second.

edgewise_node.run(PINS, RATE)
