"""Health in Prometheus's text format, for the textfile collector of node_exporter."""

from edgewise_shared.graph import Graph
from edgewise_shared.snapshot import Status


def metrics(status: Status, graph: Graph | None) -> str:
    """No label is used: Prometheus adds the instance, and no text from outside can reach the file."""
    values = {
        "running": ("Whether the service was running when this was written.", status.running),
        "written_timestamp_seconds": ("The device's clock when this was written.", status.time),
        "sensor_connected": ("Whether the sensor's port is open.", status.sensor_connected),
        "problems": ("Things that are wrong now. 'edgewise status' names them.", len(status.problems)),
        "channels": ("Channels in the model.", len(status.channels)),
        "sample_rate_hertz": ("Samples a second, lately.", status.rate),
        "graph_ready": ("Whether there is enough data for a graph.", bool(graph and graph.ready)),
        "links": ("Links in the latest graph.", len(graph.links) if graph else 0),
        "samples_total": ("Samples taken in.", status.samples),
        "lost_samples_total": ("Samples known to be lost.", status.lost_samples),
        "rejected_lines_total": ("Lines and frames that could not be read.", status.rejected_lines),
        "reconnects_total": ("Times that the sensor's port was opened again.", status.reconnects),
        "snapshots_total": ("Snapshots stored.", status.snapshots),
    }
    return "".join(
        f"# HELP edgewise_{name} {meaning}\n"
        f"# TYPE edgewise_{name} {'counter' if name.endswith('_total') else 'gauge'}\n"
        f"edgewise_{name} {value:.15g}\n"
        for name, (meaning, value) in values.items()
    )
