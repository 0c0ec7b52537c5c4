"""The poster's denoising of a moving point cloud, with one static, 12 independent and 12 coupled graphs.

    python tools/experiments/point_cloud.py MARKERS.csv --figure point-cloud.png

MARKERS.csv has a header, then x, y and z of each point in each frame. White noise is added to give the poster's
14.03 dB, and less of it for a second row. Signal power is counted from the cloud's centre. Graphs are learned from the
noisy points alone, and every setting but gamma and the window is automatic.
"""

from pathlib import Path

import click
import numpy as np
from poster_common import figure_option, print_table, subplots

from edgewise_host import denoise

WINDOWS, SEEDS = 12, range(3)
LEVELS = (14.03, 30.0)
GRAPHS = {"Static": np.inf, "Independent": 0, "Coupled": None}


@click.command(help=__doc__)
@click.argument("markers", type=click.Path(exists=True, path_type=Path))
@figure_option
def main(markers: Path, figure: Path) -> None:
    clean = np.genfromtxt(markers, delimiter=",", skip_header=1)
    clean = clean.reshape(len(clean), -1, 3)
    power = np.nanmean((clean - np.nanmean(clean, (0, 1))) ** 2)

    def versions(level: float, scaling: bool, seed: int) -> dict[str, np.ndarray]:
        noisy = clean + np.random.default_rng(seed).normal(0, (power / 10 ** (level / 10)) ** 0.5, clean.shape)
        settings = {"window": len(clean) // WINDOWS, "scaling": scaling}
        return {"Noisy": noisy} | {name: denoise(noisy, gamma=g, **settings).samples for name, g in GRAPHS.items()}

    def decibels(points: np.ndarray) -> float:
        return 10 * np.log10(power / np.nanmean((points - clean) ** 2))

    rows = []
    for level in LEVELS:
        for scaling, basis in ((False, "positions (`--no-scaling`)"), (True, "movements (default)")):
            scores = np.mean([list(map(decibels, versions(level, scaling, seed).values())) for seed in SEEDS], 0)
            rows.append([basis, *(f"{score:.2f}" for score in scores)])
    print_table(["Graphs learned from", "Noisy", *GRAPHS], rows)

    drawing, panels = subplots(4, 10, 3.4)
    frame = len(clean) // 3
    across, up = np.argsort(np.nanstd(clean[frame], 0))[-2:]
    for axes, (name, points) in zip(panels, versions(LEVELS[0], True, 0).items(), strict=True):
        ends = np.stack([clean[frame], points[frame]])
        axes.plot(ends[..., across], ends[..., up], color="0.7", linewidth=0.8)
        axes.plot(clean[frame, :, across], clean[frame, :, up], "k.", markersize=3, label="true")
        axes.plot(points[frame, :, across], points[frame, :, up], ".", label="estimate")
        axes.set(title=f"{name}: {decibels(points):.1f} dB", aspect="equal")
        axes.set(xlim=panels[0].get_xlim(), ylim=panels[0].get_ylim())
        axes.axis("off")
    drawing.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    drawing.savefig(figure)


if __name__ == "__main__":
    main()
