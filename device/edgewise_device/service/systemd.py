"""Telling systemd that the service is ready, alive or stopping. Without systemd this does nothing."""

import contextlib
import os
import socket


def notify(message: str) -> None:
    """Send one line of the sd_notify protocol."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.setblocking(False)
            manager.sendto(message.encode(), "\0" + address[1:] if address.startswith("@") else address)
