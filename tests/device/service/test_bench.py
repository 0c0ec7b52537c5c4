import json

import msgspec

from edgewise_device import OnlineEstimator
from edgewise_device.service.capacity import Capacity
from support.programs import EDGEWISE_DEVICE, edgewise


def test_bench_measures_the_given_channels_and_advises_from_the_costliest_signal():
    done = edgewise("bench", "--channels", 5, "--seconds", 0.2, "--json", program=EDGEWISE_DEVICE)
    capacity = msgspec.convert(json.loads(done.stdout), Capacity)
    assert 0 < capacity.advised_rate <= capacity.highest_rate / 2
    assert capacity.highest_rate == min(capacity.rates.values()) < max(capacity.rates.values())
    assert {"fast signals", "slow signals", "on/off signals"} <= capacity.rates.keys()
    assert capacity.estimator_bytes == OnlineEstimator(5).memory_bytes
    assert f"at most {capacity.highest_rate:,.0f} samples a second" in str(capacity)


def test_too_many_channels_are_refused():
    assert "512" in edgewise("bench", "--channels", 100_000, program=EDGEWISE_DEVICE, status=2).stderr
