"""Write the checkpoint that tests/device/service/test_old_checkpoints.py resumes.

Run it as `python tools/make_checkpoint_fixture.py NAME` when the checkpoint's format changes. Once a format has been
released its fixture stays for good, so give a new format a new NAME.
"""

import io
import json
import lzma
import sys
from pathlib import Path

from edgewise_device import OnlineEstimator
from edgewise_host.emulator.scenarios import scenario

FOLDER = Path(__file__).parents[1] / "tests/device/service/checkpoints"


def main(name):
    system = scenario("linear", channels=4)
    estimator = OnlineEstimator(system.channels)
    estimator.update(system.samples(1200).round(2))
    estimator.save(saved := io.BytesIO())
    graph = estimator.graph()
    links = [[link.source, link.target, link.lag] for link in graph.links]
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{name}.xz").write_bytes(lzma.compress(saved.getvalue()))
    facts = {"channels": graph.channels, "samples": graph.samples, "links": links}
    (FOLDER / f"{name}.json").write_text(json.dumps(facts) + "\n")


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
