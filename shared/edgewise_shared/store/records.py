"""Snapshots and raw samples as the parts of a record."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from edgewise_shared.arrays import Flags, Floats, Singles
from edgewise_shared.graph import Evidence, Graph
from edgewise_shared.incidents import Incident
from edgewise_shared.packing import pack, unpack
from edgewise_shared.snapshot import RawSamples, Span

_POWERS_OF_TEN = np.array([10**decimals for decimals in range(10)], np.float64)
_TRIAL_ROWS = 32


def keeps_curves(span: Span) -> bool:
    """About one snapshot in 64 does. A reader can tell which from the span alone."""
    return span.end_sample // max(1, span.samples) % 64 == 0


def pack_past_graph(graph: Graph, *, curves: bool = False) -> bytes:
    """A past graph keeps its evidence to 0.4%, and mostly not its links' curves. The latest is stored apart, whole."""
    evidence = Evidence(_coarse(graph.evidence.lagged), _coarse(graph.evidence.instant))
    return pack(msgspec.structs.replace(graph, evidence=evidence) if curves else without_shapes(graph, evidence))


def without_shapes(graph: Graph, evidence: Evidence) -> Graph:
    links = tuple(msgspec.structs.replace(link, response=None, step_response=None) for link in graph.links)
    return msgspec.structs.replace(graph, links=links, evidence=evidence)


def without_traces(incident: Incident) -> Incident:
    return msgspec.structs.replace(incident, traces=())


def _coarse(scores: Singles) -> Singles:
    bits = np.ascontiguousarray(scores, np.float32).view(np.uint32)
    return ((bits + np.uint32(0x8000)) & np.uint32(0xFFFF0000)).view(np.float32)


class _RawRecord(msgspec.Struct, array_like=True):
    """Sensors print a few decimals, so samples are mostly small whole steps, which take a quarter of the space."""

    channels: tuple[str, ...]
    first_sample: int
    gap: bool
    values: NDArray[np.generic]
    """Channels x samples: the values themselves, or with `scales` the zigzag-coded steps of value x scale."""
    scales: Floats | None = None
    missing: Flags | None = None


def pack_raw(raw: RawSamples) -> bytes:
    """Every value comes back equal."""
    values = np.ascontiguousarray(raw.samples.T)
    record = _RawRecord(raw.channels, raw.first_sample, raw.gap, values)
    missing = np.isnan(values)
    known = np.where(missing, 0.0, values)
    with np.errstate(over="ignore"):
        trial = known[:, None, :_TRIAL_ROWS]
        fits = (np.rint(trial * _POWERS_OF_TEN[:, None]) / _POWERS_OF_TEN[:, None] == trial).all(axis=2)
        scales = _POWERS_OF_TEN[fits.argmax(axis=1), None]
        whole = np.rint(known * scales)
        if np.abs(whole).max() < 2**30 and np.array_equal(whole / scales, known):
            steps = np.diff(whole, prepend=0).astype(np.int32)
            zigzag = ((steps << 1) ^ (steps >> 31)).view(np.uint32)
            record.values, record.scales = zigzag.astype(np.min_scalar_type(zigzag.max())), scales
            record.missing = missing if missing.any() else None
        elif np.array_equal(known.astype(np.float32), known):
            record.values = values.astype(np.float32)
    return pack(record, numeric=True)


def unpack_raw(packed: bytes) -> RawSamples:
    record = unpack(packed, _RawRecord)
    if record.scales is None:
        values = record.values.astype(np.float64)
    else:
        zigzag = record.values.astype(np.int64)
        values = ((zigzag >> 1) ^ -(zigzag & 1)).cumsum(axis=1) / record.scales
    if record.missing is not None:
        values[record.missing] = np.nan
    return RawSamples(record.channels, record.first_sample, np.ascontiguousarray(values.T), record.gap)
