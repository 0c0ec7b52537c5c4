"""The link between device and host: messages, and the frames that carry them."""
