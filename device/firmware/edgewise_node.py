"""A MicroPython sensor node: samples ADC pins at a fixed rate and sends them as edgewise's binary frames.

The loop allocates nothing, so the garbage collector never delays a sample. On a 32-bit board that includes integers
of over 30 bits, which is why the CRC is kept in two halves and `binascii.crc32` is not used.
"""

import json
import os
import select
import sys
import time
from array import array

from machine import ADC, Pin
from micropython import const

_DESCRIPTION = const(0x10)  # Version 1 in the high half, the kind in the low.
_SAMPLES = const(0x11)
_MARK = const(0xC0)
_ESCAPE = const(0xC1)
_HEAD_BYTES = const(8)
_SEQUENCE_MASK = const(0xFFFFFF)
_LONGEST_SLEEP_US = const(2000)  # sleep_us() may spin without looking for Ctrl-C.
_LONGEST_NAP_MS = const(20)


def _crc_table(shift: int) -> array:
    table = array("H")
    for value in range(256):
        for _ in range(8):
            value = value >> 1 ^ (0xEDB88320 if value & 1 else 0)
        table.append(value >> shift & 0xFFFF)
    return table


_CRC_LOW, _CRC_HIGH = _crc_table(0), _crc_table(16)


class _Frame:
    """A frame whose buffers are made once. Its payload is in `body`, after the head."""

    def __init__(self, kind: int, boot: bytes, payload: bytes) -> None:
        self.body = bytearray(bytes((kind, 0, 0, 0)) + boot + payload + bytes(4))
        self._wire = bytearray(2 * len(self.body) + 2)

    def send(self, sequence: int) -> None:
        body, wire = self.body, self._wire
        body[1], body[2], body[3] = sequence & 0xFF, sequence >> 8 & 0xFF, sequence >> 16
        low = high = 0xFFFF
        for at in range(len(body) - 4):
            index = (low ^ body[at]) & 0xFF
            low = _CRC_LOW[index] ^ (low >> 8 | (high & 0xFF) << 8)
            high = _CRC_HIGH[index] ^ high >> 8
        body[-4], body[-3] = ~low & 0xFF, ~low >> 8 & 0xFF
        body[-2], body[-1] = ~high & 0xFF, ~high >> 8 & 0xFF
        wire[0] = _MARK
        size = 1
        for byte in body:
            if byte in (_MARK, _ESCAPE, 0x0A, 0x0D, 0x03):
                wire[size] = _ESCAPE
                size += 1
                byte ^= 0x20
            wire[size] = byte
            size += 1
        wire[size] = 0x0A
        # With no host reading, this stalls and sends only a part, which the host drops.
        sys.stdout.buffer.write(wire, size + 1)


class _Input:
    """Over USB, a board whose input buffer has filled no longer hears Ctrl-C. So all that comes is read and dropped."""

    def __init__(self) -> None:
        self._poll, self._byte = select.poll(), bytearray(1)
        self._poll.register(sys.stdin, select.POLLIN)
        self.drop_byte()  # The first poll allocates.

    def drop_byte(self) -> bool:
        for _ in self._poll.ipoll(0):
            return bool(sys.stdin.buffer.readinto(self._byte))
        return False


def run(pins: "tuple[tuple[str, int], ...]", rate: float) -> None:
    """Sample `pins`, pairs of a name and a GPIO number, `rate` times a second until Ctrl-C."""
    if not pins or not 0.01 <= rate <= 20000:
        raise ValueError("give at least one pin, and a rate from 0.01 to 20000")
    inputs = [ADC(Pin(number)) for _, number in pins]
    boot = os.urandom(4)
    described = json.dumps({"channels": [name for name, _ in pins], "type": "u16"})
    description = _Frame(_DESCRIPTION, boot, described.encode())
    samples = _Frame(_SAMPLES, boot, bytes(2 * len(pins)))
    period, samples_a_second = round(1000000 / rate), max(1, round(rate))
    unwanted = _Input()
    sequence = until_description = 0
    due = time.ticks_add(time.ticks_us(), period)
    while True:
        heard = unwanted.drop_byte()
        wait = time.ticks_diff(due, time.ticks_us())
        if wait > period:  # A stall outlasted half the range of the ticks, so its length is unknown.
            due = time.ticks_us()
            sequence += 1
        elif wait > _LONGEST_SLEEP_US:
            if not heard:
                time.sleep_ms(min(wait // 1000 - 1, _LONGEST_NAP_MS))
            continue
        elif wait > 0:
            time.sleep_us(wait)
        elif -wait > period // 2:  # Too late for this slot. Skip to the nearest, so that samples stay evenly spaced.
            missed = (period // 2 - wait) // period
            due = time.ticks_add(due, missed * period)
            sequence = (sequence + missed) & _SEQUENCE_MASK
            continue
        at = _HEAD_BYTES
        for adc in inputs:
            adc.read_u16()  # The first reading after switching inputs holds some charge from the one before.
            value = adc.read_u16()
            samples.body[at], samples.body[at + 1] = value & 0xFF, value >> 8
            at += 2
        sequence &= _SEQUENCE_MASK
        if not until_description:
            description.send(sequence)
            until_description = samples_a_second
        samples.send(sequence)
        until_description -= 1
        sequence += 1
        due = time.ticks_add(due, period)
