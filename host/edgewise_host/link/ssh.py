"""A line to `edgewise-device serve`, through the user's own SSH client and settings."""

import contextlib
import os
import queue
import re
import shlex
import subprocess
import sys
import tempfile
import threading
from urllib.parse import unquote, urlsplit

from edgewise_host import terminal
from edgewise_shared.errors import SettingError
from edgewise_shared.ports import PortError

DEFAULT_REMOTE = 'PATH="$PATH:$HOME/.local/bin:/opt/edgewise/bin" edgewise-device'
_COMMAND_NOT_FOUND = 127


def ssh_command(address: str) -> list[str]:
    """No part of the address can become an option of ssh, or a word for the remote shell to act on."""
    wrong = SettingError(f"Cannot read {address}. Write it as ssh://[user@]host[:port]/state-folder.")
    try:
        url = urlsplit(address.replace("?", "%3F").replace("#", "%23"))
        port = ["-p", str(url.port)] if url.port else []
    except ValueError as error:
        raise wrong from error
    host = re.sub(r":\d*$", "", url.netloc).replace("[", "").replace("]", "")
    folder = unquote(url.path[1:] if url.path.startswith("/~") else url.path)
    if (
        not re.fullmatch(r"(\w[\w.@-]*@)?[\w:][\w.:%-]*", host)
        or url.password
        or not folder.strip("/")
        or "\0" in folder
    ):
        raise wrong
    remote = f"{os.environ.get('EDGEWISE_REMOTE') or DEFAULT_REMOTE} serve {shlex.quote(folder)}"
    try:
        program = _words(os.environ.get("EDGEWISE_SSH", "")) or ["ssh"]
    except ValueError as error:
        raise SettingError(f"EDGEWISE_SSH is not a command line ({error}). Correct its quotes.") from error
    return [*program, "-T", "-o", "ConnectTimeout=15", *port, "--", host, remote]


def _words(command: str) -> list[str]:
    """On Windows a backslash and an apostrophe are parts of a path."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if sys.platform == "win32":
        words.escape, words.quotes = "", '"'
    return list(words)


class SshLine:
    """A thread does the reading, since not every system can wait on a pipe with a time limit."""

    def __init__(self, address: str) -> None:
        command = ssh_command(address)
        self._address = address
        self._complaints = tempfile.TemporaryFile()  # noqa: SIM115
        self._login = contextlib.ExitStack()
        self._login.enter_context(terminal.lent())  # Until the first answer, SSH may ask about a key or a password.
        pipe = subprocess.PIPE
        try:
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self._complaints, bufsize=0)
        except OSError as error:
            self._complaints.close()
            self._login.close()
            raise PortError(f"Cannot run {command[0]}: {error.strerror}. Install an OpenSSH client.") from error
        self._arrived: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._room = threading.Semaphore(64)
        threading.Thread(target=self._pump, daemon=True).start()

    def _pump(self) -> None:
        assert self._process.stdout
        with self._process.stdout as output:
            while self._room.acquire() and self._process.returncode is None and (data := output.read(1 << 16)):
                self._arrived.put(data)
        self._arrived.put(b"")

    def read(self, seconds: float) -> bytes:
        try:
            data = self._arrived.get(timeout=seconds)
        except queue.Empty:
            return b""
        self._room.release()
        self._login.close()
        if not data:
            raise self._ended()
        return data

    def write(self, data: bytes) -> None:
        assert self._process.stdin
        try:
            self._process.stdin.write(data)
        except OSError as error:
            raise self._ended() from error

    def _ended(self) -> PortError:
        if self._stop() == _COMMAND_NOT_FOUND:
            return PortError(
                f"{self._address} has no edgewise-device on its PATH. Set EDGEWISE_REMOTE to its full path there."
            )
        self._complaints.seek(0)
        lines = self._complaints.read().decode(errors="replace").strip().splitlines() or ["the connection ended"]
        return PortError(f"{self._address}: {lines[-1].rstrip('.')}. Check that plain ssh can log in there.")

    def _stop(self) -> int:
        assert self._process.stdin
        self._process.stdin.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self._process.wait(2)
        self._process.kill()
        return self._process.wait()

    def close(self) -> None:
        self._stop()
        self._room.release()
        self._complaints.close()
        self._login.close()
