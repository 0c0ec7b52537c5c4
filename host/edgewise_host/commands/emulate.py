"""`edgewise emulate`"""

import contextlib
import dataclasses
import signal
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
import msgspec

from edgewise_host.emulator import catalogue
from edgewise_host.output import TEXT_ENDINGS, output_file, progress
from edgewise_host.recordings.options import RecordingOptions, recording_options
from edgewise_shared.cli import PATH_TEXT
from edgewise_shared.errors import SettingError
from edgewise_shared.text import printable, table


def _listing(title: str, entries: Mapping[str, str]) -> str:
    return f"\b\n{title}:\n" + table([("  " + name, text) for name, text in entries.items()])


def _parse_faults(_: click.Context, __: click.Parameter, faults: tuple[str, ...]) -> dict[str, int]:
    try:
        parts = (fault.partition(":") for fault in faults)
        return {name: int(every or catalogue.DEFAULT_EVERY) for name, _, every in parts}
    except ValueError:
        raise click.BadParameter("write it as NAME or NAME:SAMPLES, such as cut:500.") from None


_LISTS = {
    "Scenarios": catalogue.SCENARIOS,
    "Forms": catalogue.FORMS,
    "Faults": catalogue.FAULTS,
    "To inject": catalogue.INJECTIONS,
}


@click.command("emulate", epilog="\n\n".join(_listing(*item) for item in _LISTS.items()))
@click.argument("name", metavar="[SCENARIO]", required=False, type=click.Choice(list(catalogue.SCENARIOS)))
@click.option("--replay", type=PATH_TEXT, metavar="FILE", help="Send a recording instead of a scenario.")
@click.option(
    "--port",
    "ports",
    type=PATH_TEXT,
    multiple=True,
    metavar="PATH",
    help="Send to this serial port, or offer one at this path or at socket://127.0.0.1:PORT. Repeatable.",
)
@click.option("--out", type=click.Path(path_type=Path), help="Write a file instead; - is standard output.")
@click.option("--truth", type=click.Path(path_type=Path), help="Write the scenario's true graph here, as JSON.")
@click.option("--channels", type=int, help="How many channels the scenario has.  [default: 8]")
@click.option(
    "--samples",
    type=click.IntRange(min=1),
    help=f"Stop after this many.  [default: {catalogue.FILE_SAMPLES} to a file, or two days of room; no end on a port]",
)
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="Picks the graph and noise.")
@click.option(
    "--rate",
    "rates",
    default=[100.0],
    multiple=True,
    show_default=True,
    help="Samples a second, for all ports or once for each; 0 is as fast as they are read.",
)
@click.option(
    "--form",
    type=click.Choice(list(catalogue.FORMS)),
    metavar="FORM",
    help="See below.  [default: csv; tabs for a .tsv file]",
)
@click.option("--line-end", type=click.Choice(list(catalogue.LINE_ENDS)), default="lf", help="What ends a line.")
@click.option("--header/--no-header", default=True, help="Name the columns at each boot.")
@click.option("--clock", type=click.Choice(catalogue.CLOCKS), help="Put a time or counter column first.")
@click.option(
    "--fault",
    "faults",
    multiple=True,
    metavar="NAME[:N]",
    callback=_parse_faults,
    help=f"Suffer a fault every N samples. Repeatable.  [default N: {catalogue.DEFAULT_EVERY}]",
)
@click.option(
    "--inject",
    multiple=True,
    metavar="WHAT@WHEN",
    help="Break the simulated plant or a sensor at a sample or a time; see below. Repeatable.",
)
@click.option("--outage", default=2.0, show_default=True, help="Seconds that silence, unplug and late last.")
@recording_options
def command(
    name: str | None,
    replay: str | None,
    ports: tuple[str, ...],
    rates: tuple[float, ...],
    out: Path | None,
    truth: Path | None,
    channels: int | None,
    inject: tuple[str, ...],
    recording: RecordingOptions,
    **settings: Any,
) -> None:
    """Stand in for a sensor, on a serial port or in a file.

    Sends a simulated system whose true graph is known (plant, unless another is named), or a recording.
    On a port of its own it waits for a reader, and ends only once all has been read.

    \b
    Example:
      edgewise emulate plant --out plant.csv --truth plant.json
      edgewise emulate additive --port /tmp/sensor --rate 400 --fault unplug:5000
      edgewise emulate plant --port /tmp/boiler --port /tmp/room --rate 100 --rate 70
    """
    from edgewise_host.emulator.boards import emulate_boards
    from edgewise_host.emulator.outlets import FileOutlet, Outlet, SerialOutlet, live_outlet
    from edgewise_host.emulator.stream import emulate

    if ports and out:
        raise SettingError("Give --port or --out, not both.")
    if len(ports) > 1 and (replay or len(set(ports)) < len(ports)):
        raise SettingError("Several boards need a scenario, and a different --port for each.")
    rates = rates[-1:] if len(ports) < 2 else rates * len(ports) if len(rates) == 1 else rates
    if len(rates) != max(1, len(ports)):
        raise SettingError(f"There are {len(ports)} ports. Give --rate once, or once for each.")
    if replay and (name or truth or channels or inject):
        raise SettingError("--replay replaces a scenario. Leave out SCENARIO, --truth, --channels and --inject.")
    if not replay and recording != RecordingOptions():
        raise SettingError("Options for reading a recording need --replay FILE.")
    if out and truth and out.resolve() == truth.resolve():
        raise SettingError("--out and --truth name the same file. Choose another name for one.")
    settings["form"] = settings["form"] or ("tabs" if out and out.suffix.lower() == ".tsv" else "csv")
    chosen = catalogue.EmulatorSettings(rate=rates[0], **settings)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the port's symlink is removed.

    with contextlib.ExitStack() as stack:
        outlets: list[Outlet]
        if out is None:
            outlets = [live_outlet(port) for port in ports or [None]]
        elif str(out) == "-":
            outlets = [FileOutlet(sys.stdout.buffer)]
        else:
            endings = (*TEXT_ENDINGS, ".json") if chosen.form == "json" else TEXT_ENDINGS
            outlets = [FileOutlet(stack.enter_context(output_file(out, [replay] if replay else [], endings)))]
        if replay:
            from edgewise_host.recordings import open_recording

            source = stack.enter_context(open_recording(replay, recording))
            click.echo(source.summary(), err=True)
            blocks = source.blocks()
        else:
            from edgewise_host.emulator.scenarios import scenario

            system = scenario(name or "plant", channels, chosen.seed, inject=inject)
            length = chosen.samples or (system.length if out else None)
            chosen = dataclasses.replace(chosen, samples=length).with_period(system.period_s)
            if length and any(fault.start >= length for fault in system.injections):
                raise SettingError(f"A fault would start after the last of {length:,} samples. Raise --samples.")
            if truth:
                with output_file(truth, endings=[".json"]) as file:
                    file.write(msgspec.json.format(msgspec.json.encode(system.truth())) + b"\n")
            blocks = system.blocks()

        def announce(outlet: Outlet) -> None:
            if out is None:
                state = "sending" if isinstance(outlet, SerialOutlet) else "waiting for a reader"
                click.echo(f"Sensor on {printable(outlet.address)}, {state}. Ctrl-C stops it.", err=True)

        try:
            if len(outlets) > 1:
                count = emulate_boards(system, outlets, rates, chosen, announce)
            else:
                with progress("Sending", chosen.samples) as advance:
                    count = emulate(blocks, outlets[0], chosen, lambda _: announce(outlets[0]), advance)
        except KeyboardInterrupt:
            if out:
                raise
            return
    click.echo(f"Wrote {count:,} samples to {printable(str(out))}." if out else f"Sent {count:,} samples.", err=True)
