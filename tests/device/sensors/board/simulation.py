"""Runs the firmware's main.py under the Unix port of MicroPython, on a simulated board.

    micropython simulation.py FIRMWARE_FOLDER SLOTS STALL_SLOT STALL_MICROSECONDS

Time is simulated too. Its ticks wrap at 2**30 as on a board, a quarter of a second after the start. Pin 26 reads the
number of the 10 ms slot, pin 27 noise, and pin 28 the noise of the slot before. From the first reading on the heap is
locked, so any allocation raises MemoryError. At the last slot comes Ctrl-C.
"""

import sys

import micropython

folder = sys.argv[1]
slots, stall_slot, stall = map(int, sys.argv[2:])
WRAP = 1 << 30
START = WRAP - 250000
CTRL_C = KeyboardInterrupt()
elapsed = 0
locked = False


def noise(slot):
    mixed = (slot * 40503 + 12345) & 0xFFFFFF
    for _ in range(3):
        mixed = ((mixed ^ mixed >> 11) * 0x9E3779) & 0xFFFFFF
    return mixed >> 8


class Time:
    def ticks_us(self):
        return (START + elapsed) % WRAP

    def ticks_add(self, ticks, delta):
        assert -WRAP // 2 < delta < WRAP // 2
        return (ticks + delta) % WRAP

    def ticks_diff(self, end, start):
        return (end - start + WRAP // 2) % WRAP - WRAP // 2

    def sleep_us(self, microseconds):
        global elapsed
        elapsed += microseconds

    def sleep_ms(self, milliseconds):
        self.sleep_us(1000 * milliseconds + 300)


class Machine:
    Pin = int

    class ADC:
        def __init__(self, pin):
            self.pin, self.reads = pin, 0

        def read_u16(self):
            global elapsed, locked
            if not locked:
                locked = True
                micropython.heap_lock()
            slot = (elapsed + 5000) // 10000 - 1
            if slot >= slots + stall_slots:
                micropython.heap_unlock()
                raise CTRL_C
            elapsed += 2
            if self.pin == 26:
                return slot & 0xFFFF
            if self.pin == 27:
                return noise(slot)
            self.reads += 1
            if self.reads == 2 * stall_slot:  # As if the write that follows found no host reading.
                elapsed += stall
            return noise(slot - 1) // 2 + noise(slot + 99991) // 8


stall_slots = stall // 10000
sys.modules["time"], sys.modules["machine"] = Time(), Machine
sys.path.insert(0, folder)
try:
    __import__("main")
except KeyboardInterrupt:
    sys.stderr.write("back at the prompt\n")
