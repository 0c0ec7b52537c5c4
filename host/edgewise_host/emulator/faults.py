"""What each fault does to values and to bytes. `stream` decides when."""

import functools
from collections.abc import Collection

import numpy as np

from edgewise_shared.arrays import Floats

DROPPED = 5
BANNER = (
    b"\xfe\x80\x00\xe0ets Jun  8 2016 00:22:57\r\n\r\n"
    b"rst:0x1 (POWERON_RESET),boot:0x13 (SPI_FAST_FLASH_BOOT)\r\n"
    b"load:0x3fff0018,len:4\r\nload:0x3fff001c,len:1216\r\nentry 0x400806b4\r\n"
)
_CHATTER = (b"Calibrating, please wait", b"AT+GCAP", b"[warn] retry 3 of 5", b"Relay open")


def spoil_values(sample: Floats, due: Collection[str], rng: np.random.Generator) -> None:
    if "spike" in due:
        sample[rng.integers(len(sample))] += 1000
    if "failure-code" in due:
        sample[-1] = -127
    if "missing" in due:
        sample[rng.integers(len(sample))] = np.nan


def spoil_bytes(line: bytes, boundary: bytes, due: Collection[str], rng: np.random.Generator) -> bytes:
    """`line` is one sample's line, or its frame."""
    middle = len(line) // 2
    if "garble" in due:
        line = line[:middle] + bytes([line[middle] ^ 0x80 or 0xFF, 0xFE]) + line[middle + 1 :]
    if "cut" in due:
        line = line[:middle] + boundary
    if "chatter" in due:
        line = _CHATTER[rng.integers(len(_CHATTER))] + boundary + line
    if "flood" in due:
        line = b"7" * 2**20 + boundary + line
    return line


def leak(samples: Floats) -> None:
    """A multiplexed ADC keeps some of the charge of the channel that it read before."""
    samples[:, 1:] += 0.1 * np.nan_to_num(samples[:, :-1])


def at_wrong_baud(data: bytes) -> bytes:
    return b"".join(map(_misheard, data))


@functools.cache
def _misheard(byte: int) -> bytes:
    """What a UART makes of one byte, when it samples the line three times too fast."""
    bits = [0, *(byte >> n & 1 for n in range(8)), 1, 1, 1, 1]
    line = [bit for bit in bits for _ in range(3)]
    heard, at = [], 0
    while 0 in line[at:]:
        start = line.index(0, at)
        heard.append(sum(bit << n for n, bit in enumerate(line[start + 1 : start + 9])))
        at = start + 10
    return bytes(heard)
