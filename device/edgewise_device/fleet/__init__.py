"""Reporting to the systems that watch many devices: an MQTT broker and Prometheus."""
