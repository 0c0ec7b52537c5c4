"""A device's end of the link as a process of its own, and lines that misbehave."""

import contextlib
import random
import subprocess
import sys
import time

_SERVER = """
import pathlib, sys
from edgewise_device.link.server import LinkServer
LinkServer(sys.argv[1], pathlib.Path(sys.argv[2])).start()
print(flush=True)
sys.stdin.read()
"""


@contextlib.contextmanager
def serving(port, folder):
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", _SERVER, port, folder], stdin=pipe, stdout=pipe) as process:
        try:
            process.stdout.readline()
            yield process
        finally:
            process.kill()


class Noise:
    """Does one of `faults` about once in `every` bytes."""

    def __init__(self, faults, every, seed=0):
        self._faults, self._every, self._random = faults, every, random.Random(seed)
        self._clean = every // 2
        self.count = 0

    def __call__(self, data):
        out = b""
        while self._clean < len(data):
            byte = data[self._clean : self._clean + 1]
            spoiled = {
                "dropped": b"",
                "flipped": bytes([byte[0] ^ 1 << self._random.randrange(8)]),
                "foreign": byte + self._random.choice([b"AT\r\n", b"login: \0", self._random.randbytes(200)]),
            }[self._random.choice(self._faults)]
            out, data = out + data[: self._clean] + spoiled, data[self._clean + 1 :]
            self._clean = int(self._random.expovariate(1 / self._every))
            self.count += 1
        self._clean -= len(data)
        return out + data


def paced(bytes_a_second):
    """For `cable`: each piece of traffic takes its time."""

    def delay(data):
        time.sleep(len(data) / bytes_a_second)
        return data

    return delay
