"""A heated room, read every 5 seconds: four switches, and channels that answer in seconds, minutes or hours."""

import dataclasses
from collections.abc import Collection
from statistics import NormalDist

import numpy as np

from edgewise_host.emulator.dynamics import BILINEAR, LINEAR, advance_switches
from edgewise_host.emulator.system import LONGEST_LAG, Scenario, Term, coupled
from edgewise_shared.arrays import Floats

_PERIOD_S = 5.0
_MINUTE = 60 / _PERIOD_S

_SWITCHES = {  # Mean minutes off, and on.
    "heater_on": (25, 20),
    "window_open": (50, 10),
    "occupied": (35, 35),
    "lamp_on": (12, 8),
}
_SENSORS = {  # The level with all switches off, the plant's own noise in one sample, and the sensor's noise.
    "outdoor_C": (8.0, 0.06, 0.1),
    "radiator_C": (22.0, 0.03, 0.15),
    "air_C": (16.4, 0.003, 0.03),
    "co2_ppm": (420.0, 0.6, 6.0),
    "light_lux": (40.0, 1.5, 2.0),
}


def room(seed: int) -> Scenario:
    """The path holds each channel's distance from its level. A weight is one over a time constant in samples."""
    names = (*_SWITCHES, *_SENSORS)
    heater, window, occupied, lamp, outdoor, radiator, air, co2, light = range(len(names))
    level, noise, sensor_noise = np.array([(0.0, 1.0, 0.0)] * len(_SWITCHES) + list(_SENSORS.values())).T
    weather, water, emission, walls, draught, leaks, airing = 1 / (_MINUTE * np.array([240, 3, 40, 60, 30, 20, 5]))
    terms = [
        Term(outdoor, LINEAR, 1 - weather, [(outdoor, 1)]),
        Term(radiator, LINEAR, 1 - water, [(radiator, 1)]),
        Term(radiator, LINEAR, 20 * water, [(heater, 7)]),  # Hot water takes half a minute to arrive.
        Term(air, LINEAR, 1 - emission - walls, [(air, 1)]),
        Term(air, LINEAR, emission, [(radiator, 1)]),
        Term(air, LINEAR, walls, [(outdoor, 1)]),
        # An open window pulls the air towards the outdoor temperature, and the CO2 towards its level.
        Term(air, LINEAR, draught * (level[outdoor] - level[air]), [(window, 1)]),
        Term(air, BILINEAR, draught, [(window, 1), (outdoor, 1)]),
        Term(air, BILINEAR, -draught, [(window, 1), (air, 1)]),
        Term(co2, LINEAR, 1 - leaks, [(co2, 1)]),
        Term(co2, LINEAR, 700 * leaks, [(occupied, 4)]),
        Term(co2, BILINEAR, -airing, [(window, 1), (co2, 1)]),
        Term(light, LINEAR, 0.2, [(light, 1)]),
        Term(light, LINEAR, 0.8 * 380, [(lamp, 1)]),
    ]
    plant = coupled(names, terms, seed, noise)
    flips = np.array([[NormalDist().inv_cdf(1 / (_MINUTE * m)) for m in minutes] for minutes in _SWITCHES.values()])

    def advance(path: Floats, start: int, cuts: Collection[tuple[int, int]]) -> None:
        if start < 0:
            path[:LONGEST_LAG, : len(_SWITCHES)] = 0
        advance_switches(path, LONGEST_LAG, flips)
        plant.advance(path, start, cuts)

    two_days = round(48 * 60 * _MINUTE)
    return dataclasses.replace(
        plant, advance=advance, offset=level, sensor_noise=sensor_noise, decimals=2, period_s=_PERIOD_S, length=two_days
    )
