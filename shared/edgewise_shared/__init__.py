"""What the device and the host agree on: types, messages, the store and errors."""
