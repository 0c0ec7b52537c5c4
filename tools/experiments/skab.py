"""Change points on the SKAB pump rig: edgewise's events beside Hotelling's T-squared chart.

    python tools/experiments/skab.py FOLDER

FOLDER holds SKAB's CSV files (Skoltech, github.com/waico/SKAB), in any subfolders. Scoring is SKAB's form of NAB's
standard profile. Each labelled change opens a window of 60 s, which starts late if the one before is still open. The
first alert in a window earns from 1 down to -0.11 along a tanh, an empty window costs 1, and each alert outside all
windows costs 0.11. No alerts score 0 and perfect ones 100. SKAB leaves the first 400 samples of each run unscored,
for training; "whole" counts the alerts in them too.

The chart is set up as in SKAB's notebook: fitted to those samples, a median over 5 samples, twice the 99.9%
limit, and an alert at each crossing in either direction.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd
from scipy import stats

from edgewise_device import OnlineEstimator

WINDOW_SECONDS = 60
FALSE_ALERT = -0.11
TRAINING_SAMPLES = 400
LABELS = ["anomaly", "changepoint"]


def event_rows(sensors: pd.DataFrame, memory: int, prefix: str = "") -> list[int]:
    estimator = OnlineEstimator(list(sensors), memory=memory)
    estimator.update(sensors)
    return [event.sample - 1 for event in estimator.take_events() if event.type.startswith(prefix)]


def t_squared_rows(sensors: pd.DataFrame) -> list[int]:
    training = sensors[:TRAINING_SAMPLES]
    standard = ((sensors - training.mean()) / training.std()).to_numpy()
    distance = (standard @ np.linalg.inv(training.corr()) * standard).sum(axis=1)
    n, p = training.shape
    limit = p * (n - 1) * (n + 1) / (n * (n - p)) * stats.f.ppf(0.999, p, n - p)
    outside = pd.Series(distance).rolling(5).median().to_numpy() > 2 * limit
    return np.flatnonzero(np.diff(outside, prepend=False)).tolist()


def judge(changes: np.ndarray, alerts: np.ndarray) -> tuple[float, int, int]:
    """Of one run, given in seconds: the points above those of silence, the windows hit, and the false alerts."""
    alerts, ends = np.unique(alerts), changes + WINDOW_SECONDS
    starts = np.maximum(changes, np.append(-np.inf, ends[:-1]))
    inside = (starts[:, None] <= alerts) & (alerts <= ends[:, None])
    false = int((~inside.any(axis=0)).sum())
    windows = zip(starts, ends, inside, strict=True)
    lateness = np.array([(alerts[hit][0] - start) / (end - start) for start, end, hit in windows if hit.any()])
    earliness = (1 - np.tanh(np.pi * (lateness - 0.5)) / np.tanh(np.pi / 2)) / 2
    return float((1 + FALSE_ALERT + (1 - FALSE_ALERT) * earliness).sum() + FALSE_ALERT * false), len(lateness), false


def summary(runs: list[pd.DataFrame], detect: Callable[[pd.DataFrame], list[int]]) -> dict[str, float]:
    scored, whole, changes, fault_free = np.zeros(3), np.zeros(3), np.zeros(2), 0
    for run in runs:
        rows = np.array(detect(run.drop(columns=LABELS, errors="ignore")), int)
        if "changepoint" in run:
            seconds = (run.index - run.index[0]).total_seconds().to_numpy()
            labelled = seconds[run["changepoint"] == 1]
            scored += judge(labelled[labelled >= seconds[TRAINING_SAMPLES]], seconds[rows[rows >= TRAINING_SAMPLES]])
            whole += judge(labelled, seconds[rows])
            changes += (run["changepoint"][TRAINING_SAMPLES:].sum(), len(labelled))
        else:
            fault_free += np.count_nonzero(rows >= TRAINING_SAMPLES)
    return {
        "NAB": round(100 * scored[0] / (2 * changes[0]), 1),
        "NAB, whole": round(100 * whole[0] / (2 * changes[1]), 1),
        "changes": int(changes[0]),
        "found": int(scored[1]),
        "false alerts": int(scored[2]),
        "alerts on the fault-free run": fault_free,
    }


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    runs = [
        pd.read_csv(path, sep="[;,]", engine="python", index_col=0, parse_dates=True)
        for path in sorted(folder.rglob("*.csv"))
    ]
    if not any("changepoint" in run for run in runs):
        raise click.UsageError(f"{folder} holds no CSV file with a changepoint column.")
    detectors = {
        "device, all events": partial(event_rows, memory=None),
        "device, channel events": partial(event_rows, memory=None, prefix="channel"),
        "infer, all events": partial(event_rows, memory=0),
        "infer, channel events": partial(event_rows, memory=0, prefix="channel"),
        "T-squared": t_squared_rows,
    }
    table = pd.DataFrame.from_dict({name: summary(runs, detect) for name, detect in detectors.items()}, orient="index")
    click.echo(table.to_string())


if __name__ == "__main__":
    main()
