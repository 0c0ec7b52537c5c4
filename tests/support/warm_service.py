"""Loaded once by the process from which tests fork their services, so that a start costs milliseconds, not seconds."""

from edgewise_device.service.board import prepare_process

prepare_process()

import support.services  # noqa: E402, F401
from edgewise_device.estimator.settings import EstimatorSettings  # noqa: E402
from edgewise_device.online import warm_up  # noqa: E402
from edgewise_device.sensors import decoder  # noqa: E402
from edgewise_device.service import running  # noqa: E402, F401

decoder.warm_up()
warm_up(EstimatorSettings())
