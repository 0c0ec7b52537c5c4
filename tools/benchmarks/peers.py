"""edgewise beside tigramite's PCMCI and Causal-TS, in time and in F1 of the lagged links, on the emulator's scenarios.

F1 is over ordered pairs of different channels, whatever the lag. edgewise runs on its defaults for a recording, so it
searches long lags and same-instant links too. Where a choice is open, it goes the peer's way:

- PCMCI is told the true longest lag, 3, and looks for no same-instant link. Its time grows with both.
- Its time is that of `run_pcmci` alone. That of `edgewise infer` is the whole process, reading the CSV file included.
- Its F1 is given at the best final threshold, picked with the true graph, which no user has.

ParCorr selects conditions at pc_alpha 0.01, and its F1 is also given at a false discovery rate of 0.05. Both sides may
use all cores; PCMCI does so only through BLAS. CMIknn has 10% of the samples as neighbours, and selects conditions at a
fixed threshold of 0.01 in place of its far slower shuffle test. There both sides have one core. Times are wall times,
with a warm Numba cache.

Causal-TS runs on its defaults, and both sides are timed in CPU time on one thread. It needs PyTorch, so it is no
part of the bench extra: its rows appear after `.venv/bin/pip install causalts`.
"""

import importlib.util
import json
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score, precision_recall_curve
from threadpoolctl import threadpool_limits

from benchmarks import Row
from benchmarks._plants import first_order
from benchmarks._systems import found_links
from edgewise_device import OnlineEstimator
from edgewise_device.estimator.settings import EstimatorSettings
from edgewise_device.online import warm_up
from edgewise_host.emulator.scenarios import Scenario, scenario

with warnings.catch_warnings(action="ignore"):  # tigramite warns of each optional package that is absent.
    from tigramite.data_processing import DataFrame
    from tigramite.independence_tests.cmiknn import CMIknn
    from tigramite.independence_tests.parcorr import ParCorr
    from tigramite.pcmci import PCMCI

SEED = 11


def pairs(matrix: np.ndarray) -> np.ndarray:
    return matrix[~np.eye(len(matrix), dtype=bool)]


def marked(system: Scenario, links: Iterable[tuple[str, str]]) -> np.ndarray:
    found = set(links)
    return pairs(np.array([[(source, target) in found for target in system.channels] for source in system.channels]))


def truth(system: Scenario) -> np.ndarray:
    return marked(system, ((link.source, link.target) for link in system.links))


def best_f1(system: Scenario, scores: np.ndarray) -> float:
    """`scores` is [source][target][lag]."""
    precision, recall, _ = precision_recall_curve(truth(system), pairs(scores[:, :, 1:].max(axis=2)))
    return float(np.max(2 * precision * recall / np.maximum(precision + recall, 1e-12)))


def run_pcmci(system: Scenario, samples: np.ndarray, test: object, **options: object) -> tuple[dict, float]:
    pcmci, started = PCMCI(DataFrame(samples.copy()), test), time.perf_counter()
    result = pcmci.run_pcmci(tau_min=1, tau_max=max(link.lag for link in system.links), pc_alpha=0.01, **options)
    return result, time.perf_counter() - started


def against_parcorr(name: str, channels: int = 76, length: int = 3000) -> Iterator[Row]:
    system = scenario(name, channels, SEED)
    samples, times = system.samples(length), []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "recording.csv")
        np.savetxt(file, samples, fmt="%.5f", delimiter=",", header=",".join(system.channels), comments="")
        for _ in range(3):
            started = time.perf_counter()
            output = subprocess.check_output([sys.executable, "-m", "edgewise_host", "infer", file, "--json"])
            times.append(time.perf_counter() - started)
    links = [(link["source"], link["target"]) for link in json.loads(output)["links"] if link["kind"] == "lagged"]
    ours, (result, theirs) = np.median(times), run_pcmci(system, samples, ParCorr(), fdr_method="fdr_bh")
    decided = pairs((result["graph"] == "-->").any(axis=2))
    yield Row(
        f"`edgewise infer`, {channels} x {length}, {name}",
        f"{ours:.1f} s, {theirs / ours:.1f}x PCMCI with ParCorr ({theirs:.0f} s)",
        "60x",
    )
    yield Row(
        "... F1",
        f"{f1_score(truth(system), marked(system, links)):.2f} against {f1_score(truth(system), decided):.2f}, "
        f"or {best_f1(system, np.abs(result['val_matrix'])):.2f} at its best threshold",
        "higher",
    )


def against_cmiknn(channels: int = 8, length: int = 2000) -> Iterator[Row]:
    system = scenario("interacting", channels, SEED)
    samples, times = system.samples(length), []
    with threadpool_limits(1):
        for _ in range(3):
            started = time.perf_counter()
            estimator = OnlineEstimator(system.channels, memory=0)
            estimator.update(samples)
            estimator.conclude()
            links = [(link.source, link.target) for link in estimator.graph().links if link.kind == "lagged"]
            times.append(time.perf_counter() - started)
        result, theirs = run_pcmci(system, samples, CMIknn(knn=0.1, significance="fixed_thres", workers=1))
    ours = np.median(times)
    yield Row(
        f"`OnlineEstimator`, {channels} x {length}, interacting",
        f"{ours:.2f} s, {theirs / ours:.0f}x PCMCI with CMIknn ({theirs:.0f} s)",
        "100x",
    )
    yield Row(
        "... F1",
        f"{f1_score(truth(system), marked(system, links)):.2f} against "
        f"{best_f1(system, result['val_matrix']):.2f} at its best threshold",
        "higher",
    )


def against_causal_ts(what: str, samples: np.ndarray, links: set[tuple[int, int]], target: str) -> Row:
    import causalts
    import pandas

    true = np.zeros((samples.shape[1],) * 2, bool)
    true[tuple(np.transpose(list(links)))] = True
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        causalts.discover_df(pandas.DataFrame(samples[:300, :3], columns=list("abc")))
        started = time.process_time()
        found, ours = found_links(samples, memory=0), time.process_time() - started
        graph = causalts.discover_df(pandas.DataFrame(samples).add_prefix("ch")).cg_tig
        theirs = time.process_time() - started - ours
    f1 = 2 * len(found & links) / (len(found) + len(links)), f1_score(pairs(true), pairs(graph[..., 1:].any(axis=2)))
    measured = f"{ours:.2f} s, {theirs / ours:.1f}x Causal-TS ({theirs:.1f} s); F1 {f1[0]:.2f} against {f1[1]:.2f}"
    return Row(f"`OnlineEstimator`, {what}", measured, target)


def measure() -> Iterator[Row]:
    warm_up(EstimatorSettings(memory=0))
    yield from against_parcorr("additive")
    yield from against_parcorr("linear")
    yield from against_cmiknn()
    if importlib.util.find_spec("causalts"):
        wide, rng = scenario("additive", 76, SEED), np.random.default_rng(SEED)
        links = {(wide.channels.index(link.source), wide.channels.index(link.target)) for link in wide.links}
        yield against_causal_ts("76 x 3000", wide.samples(3000), links, "30x")
        slow = np.hstack([first_order(rng, 250)[0] for _ in range(3)])[:, [0, 1, 2, 4, 5, 6, 8, 9, 10, 11]]
        rows = {(start + stage, start + stage + 1) for start in (0, 3, 6) for stage in (0, 1)}
        yield against_causal_ts("a slow plant, 10 x 200,000", slow, rows, "2x")
