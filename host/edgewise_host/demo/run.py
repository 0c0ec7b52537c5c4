"""The function behind `edgewise demo`."""

from collections.abc import Callable
from pathlib import Path

from edgewise_host.demo.cable import SocketEnd, cable, has_ptys
from edgewise_host.demo.processes import Processes
from edgewise_host.link.client import Client, connect
from edgewise_host.link.pull import pull_from
from edgewise_host.output import HTML_ENDINGS, output_file, progress
from edgewise_shared.errors import EdgewiseError
from edgewise_shared.store.reader import open_store

SCENARIO, SEED = "plant", 1
SAMPLES = 4000
RATE = 2000
FAULT = "load:flow=-10@3600..3800"
FAULT_IN_WORDS = "blocked the flow for 200 samples"
_PATIENCE_SECONDS = 1800
"""A small board compiles for minutes."""


def run_demo(out: Path, say: Callable[[str], None]) -> None:
    """Run emulator, device, pull, solver and report, and `say` how each step went. Call it from the main thread."""
    with Processes() as processes, output_file(out, endings=HTML_ENDINGS) as page:
        archive = processes.folder / "demo.db"
        _record(processes, archive, say)

        from edgewise_host.demo.comparison import comparison, solution_summary
        from edgewise_host.emulator.scenarios import scenario
        from edgewise_host.findings import incidents_text
        from edgewise_host.reporting import make_report
        from edgewise_host.solver.learn import solve

        with progress("Compiling the solver (on the first run only)"):
            processes.wait(lambda: processes.has_ended("compiler"), _PATIENCE_SECONDS)
        say(f"5. Solver    {solution_summary(solve(archive))}")
        with open_store(archive) as store:
            history = store.history()
            graph, incidents = history.latest_graph(), list(history.incidents())
        if graph is None:
            raise EdgewiseError("The demo's device sent no graph. Run it again.")
        say(f"\n{comparison(graph, scenario(SCENARIO).links)}\n")
        say(f"Without telling the device, the demo also {FAULT_IN_WORDS}.\n")
        say(f"{incidents_text(incidents, None, None) or 'It raised no incident.'}\n")
        page.write(make_report(archive))


def _record(processes: Processes, archive: Path, say: Callable[[str], None]) -> None:
    sensor = _sensor_port(processes.folder)
    state = processes.folder / "state"
    with cable() as (device_end, host_end):
        run = ("run", "--sensor", sensor, "--state", state, "--link", device_end, "--window", 100)
        processes.start("device", "edgewise_device", *run)
        processes.start("compiler", "edgewise_host.demo.warm_up")
        with progress("Starting the device (the first run compiles its estimator, for about a minute)"):
            processes.wait(
                lambda: any(line.startswith("Ready") for line in processes.printed("device")), _PATIENCE_SECONDS
            )
        say(f"1. Device    started, and answers on the serial link {host_end}")

        # After its last sample the emulator stays plugged in, so that the device has no lost sensor to report.
        pace = ("--rate", RATE, "--fault", f"silence:{SAMPLES}", "--outage", _PATIENCE_SECONDS)
        plant = (SCENARIO, "--seed", SEED, "--inject", FAULT)
        processes.start("emulator", "edgewise_host", "emulate", *plant, "--port", sensor, *pace)
        say(f"2. Sensor    an emulated heating plant, sending {RATE:,} samples a second")
        with connect(host_end) as client:
            _await_samples(processes, client)
            status = client.status()
            say(f"3. Learning  {status.samples:,} samples, {len(status.channels)} channels, {status.lost_samples} lost")
            with progress("Pulling"):
                pulled = pull_from(client, archive)
        processes.stop("device", "emulator")
    say(f"4. Pull      {pulled.added['snapshots']} snapshots and {pulled.added['events']} events over the serial link")


def _sensor_port(folder: Path) -> str:
    if has_ptys():
        return str(folder / "sensor")
    free = SocketEnd()
    free.close()
    return free.address


def _await_samples(processes: Processes, client: Client) -> None:
    with progress("Learning from the sensor", SAMPLES) as advance:

        def all_are_in() -> bool:
            status = client.status()
            advance(status.samples)
            return status.samples + status.lost_samples + status.rejected_lines >= SAMPLES

        processes.wait(all_are_in, _PATIENCE_SECONDS)
