"""Fuzz the line or the frame parser with atheris (`pip install atheris`).

    python tools/fuzz_sensors.py lines -max_total_time=120
    python tools/fuzz_sensors.py frames -max_total_time=120

An input fails if the decoder raises, gives a malformed block, or answers differently when the bytes come in other
pieces. Random bytes would never settle on a layout or pass a CRC, so each input is a recipe for a stream: lines with
a number of repeats, or frame bodies, most of which get a right CRC.
"""

import sys
import warnings

import atheris
import numpy as np

from edgewise_shared.samples import Block

# Compiled modules must stay as they are, or Numba could not compile them.
COMPILED = ("sensors.scanner", "readings.numbers", "readings.dates", "readings.grid")
with atheris.instrument_imports(include=["edgewise_device"], exclude=[f"edgewise_device.{name}" for name in COMPILED]):
    from edgewise_device.sensors import frames
    from edgewise_device.sensors.decoder import StreamDecoder, warm_up

SEEDS = (
    b"21.50,48.00,-3.10",
    b"temp,rh,p",
    b"2026-03-01 10:00:0@;4@,8;",
    b"@ 1.5  2e-3 nan",
    b"(@, 2.5)",
    b"A1: 5@ Level 1=3.2 V, S:0.49W",
    b'{"a": nan, "b": {"c": [@, 2]}}',
    b">temp:@:21.5|g",
    b">rh:4@",
    b"031@,FFFFFE64",
    b"X@ Y-2",
    b"rst:0x1",
    b"2026-05-04-10:00:0@;on;0x1@;1,234.5",
    b"a:@ b:2\nambient:9.@",
)


def line_stream(recipe):
    """Each line starts with two bytes: a seed line to put before or after it, and its repeats. @ counts them."""
    stream = []
    for line in recipe.split(b"\xff"):
        if len(line) >= 2:
            seed = (*SEEDS, b"", b"")[line[0] % (len(SEEDS) + 2)]
            text = seed + line[2:] if line[0] < 128 else line[2:] + seed
            stream += [text.replace(b"@", b"%d" % n) + b"\n" for n in range((1, 1, 3, 9, 70)[line[1] % 5])]
    return b"".join(stream)


def frame_stream(recipe):
    stream = []
    for body in recipe.split(b"\xff"):
        if len(body) < 3 or body[0] >= 224:
            stream.append(body)
            continue
        kind, boot, payload = body[0] % 3, body[1] % 2, body[3:]
        if kind == frames.DESCRIPTION and body[1] >= 64:
            value_type = list(frames.DTYPES)[body[2] % len(frames.DTYPES)].encode()
            payload = b'{"channels": ["%s"], "type": "%s"}' % (payload.replace(b",", b'","'), value_type)
        sequence = (body[2] - 128) % frames.SEQUENCE_WRAP
        stream.append(frames.Frame(1 + (body[0] >= 216), kind, sequence, boot, payload).pack())
    return b"".join(stream)


def outcome(stream, chunk):
    decoder = StreamDecoder()
    items = [item for at in range(0, len(stream), chunk) for item in decoder.feed(stream[at : at + chunk])]
    result = []
    for item in items + decoder.finish():
        if isinstance(item, Block):
            assert item.samples.shape[1] == len(set(item.channels)) and not np.isinf(item.samples).any()
            result += [("gap", item.lost)] * item.gap + [(item.channels, repr(row)) for row in item.samples.tolist()]
        else:
            result.append(item)
    return result


def main():
    parsers = {"lines": line_stream, "frames": frame_stream}
    if len(sys.argv) < 2 or sys.argv[1] not in parsers:
        sys.exit(__doc__)
    build = parsers[sys.argv.pop(1)]

    def check(recipe):
        stream = build(recipe)
        assert outcome(stream, 1 << 20) == outcome(stream, 5 + len(recipe) % 90)

    warm_up()
    warnings.simplefilter("error")
    atheris.Setup([*sys.argv, "-max_len=120", "-len_control=0", "-timeout=20"], check)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
