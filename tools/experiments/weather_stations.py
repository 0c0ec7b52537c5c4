"""Do near weather stations link? Hourly temperatures, one graph a day, and no coordinates given to the solver.

    python tools/experiments/weather_stations.py TEMPERATURES.csv STATIONS.csv --figure weather-stations.png

STATIONS.csv has the columns channel, lat and lon. Pairs count as near where one station is among the other's four
nearest.
"""

from pathlib import Path

import click
import numpy as np
import pandas as pd
from poster_common import changing_graphs, figure_option, print_table, subplots

from edgewise_host import solve

DAY, NEAR = 24, 4
KILOMETRES_PER_DEGREE = 111.2
GRAPHS = {"Independent graphs": 0, "Static graph": np.inf, "Coupled graphs": None}


@click.command(help=__doc__)
@click.argument("temperatures", type=click.Path(exists=True, path_type=Path))
@click.argument("stations", type=click.Path(exists=True, path_type=Path))
@figure_option
def main(temperatures: Path, stations: Path, figure: Path) -> None:
    solutions = {name: solve(temperatures, window=DAY, gamma=gamma) for name, gamma in GRAPHS.items()}
    coupled = solutions["Coupled graphs"]
    channels, pairs = list(coupled.channels), coupled.pairs.T
    latitude, longitude = pd.read_csv(stations, index_col="channel").loc[channels, ["lat", "lon"]].to_numpy().T
    places = KILOMETRES_PER_DEGREE * np.column_stack([longitude * np.cos(np.radians(latitude.mean())), latitude])
    places -= places.min(0)
    apart = np.linalg.norm(places[:, None] - places, axis=2)
    near = apart.argsort(1).argsort(1) <= NEAR
    truth, lengths = np.broadcast_to(near | near.T, (len(coupled.weights), *near.shape)), apart[*pairs]

    readings = pd.read_csv(temperatures)[channels].to_numpy()
    correlations = np.array([np.corrcoef(day.T)[*pairs] for day in np.split(readings, coupled.window_start[1:])])
    rows = [["Any pair", f"{truth[0][*pairs].mean():.2f}", f"{lengths.mean():.0f} km"]]
    for name, scores in {"Daily correlation": correlations, **{n: s.weights for n, s in solutions.items()}}.items():
        strongest = np.argsort(-scores)[:, : len(channels)]
        precision = changing_graphs.average_precision(scores, truth)
        rows.append([name, f"{precision:.2f}", f"{lengths[strongest].mean():.0f} km"])
    print_table(["", "Average precision for near pairs", f"Mean length of the {len(channels)} strongest edges"], rows)

    drawing, (chart, spread) = subplots(2, 10, 4)
    means = coupled.weights.mean(0)
    for ends, share in zip(coupled.pairs, means / means.max(), strict=True):
        chart.plot(*places[ends].T, color="C0", linewidth=4 * share, alpha=share**0.5)
    chart.plot(*places.T, "ko", markersize=4)
    chart.set(aspect="equal", xlabel="km east", ylabel="km north")
    spread.plot(lengths, means, ".")
    spread.set(xlabel="distance, km", ylabel="mean weight")
    drawing.savefig(figure)


if __name__ == "__main__":
    main()
